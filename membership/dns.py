"""TXT lookups, through the resolver that SWITCHBOARD_DNS_RESOLVER names or else the system's."""

from django.conf import settings

_SECONDS = 4


class NoAnswer(Exception):
    """The lookup failed, which says nothing of whether the record is there."""


def txt_records(name: str) -> list[str]:
    import dns.exception  # few servers ever look one up
    import dns.resolver

    try:
        resolver = dns.resolver.Resolver(configure=settings.DNS_RESOLVER is None)
        if settings.DNS_RESOLVER:
            address, resolver.port = settings.DNS_RESOLVER
            resolver.nameservers = [address]
        answer = resolver.resolve(f"{name}.", "TXT", lifetime=_SECONDS)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
        return []
    except (dns.exception.DNSException, OSError):
        raise NoAnswer from None
    return [b"".join(record.strings).decode(errors="replace").strip() for record in answer]
