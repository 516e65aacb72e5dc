"""Which addresses this server may send to, so that a user cannot aim it at the network that it stands in."""

import ipaddress
import socket

import httpx2
from django.conf import settings
from django.http.request import validate_host
from django.utils.translation import gettext as _

from core.refusals import invalid
from outbox.failures import Cause, Failure

LONGEST_URL = 2000

_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
# Tunnels and reserved blocks that some versions of Python count as public.
_NOT_PUBLIC = [ipaddress.ip_network(each) for each in ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16")]


def parse_url(url: str) -> httpx2.URL | None:
    """None unless it is an HTTP or HTTPS address with a host."""
    try:
        parsed = httpx2.URL(url)
        is_usable = parsed.scheme in ("http", "https") and parsed.host and 0 < (parsed.port or 1) < 65536
    except (httpx2.InvalidURL, ValueError):
        return None
    return parsed if is_usable and url.isprintable() and not set(" \\") & set(url) else None


def is_listed(url: httpx2.URL) -> bool:
    host = f"[{url.host}]" if ":" in url.host else url.host
    return validate_host(url.host, settings.PRIVATE_HOSTS) or validate_host(host, settings.PRIVATE_HOSTS)


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if ip.version == 6 and ip not in _GLOBAL_UNICAST:  # this bars the IPv6 forms of IPv4 addresses too
        return False
    return ip.is_global and not ip.is_multicast and not any(ip in block for block in _NOT_PUBLIC)


def public_addresses(url: httpx2.URL) -> list[str]:
    """What its host resolves to now. Connect to one of these, since the next look-up could answer otherwise."""
    if url.scheme != "https":
        raise Failure(Cause.ADDRESS, permanent=True)
    try:
        found = socket.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    except OSError:
        raise Failure(Cause.NO_HOST) from None
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    if not all(map(is_public, addresses)):
        raise Failure(Cause.ADDRESS, permanent=True)
    return addresses


def check_url(url: str, argument: str = "url") -> None:
    """For where an address is typed. It may wait for DNS, so call it outside any transaction."""
    parsed = parse_url(url) if len(url) <= LONGEST_URL else None
    if parsed is None:
        problem = _("must be a whole address that starts with https://, of up to %(most)s characters.")
        raise invalid(argument, problem % {"most": LONGEST_URL})
    if parsed.userinfo:
        raise invalid(argument, _("must not hold a user name or password. Take out the part before the @."))
    if is_listed(parsed):
        return
    try:
        public_addresses(parsed)
    except Failure as failure:
        # A name that is not found may be new, and every connection checks again.
        if failure.cause == Cause.ADDRESS:
            problem = _(
                "must be a public HTTPS address. To use a private or plain HTTP one, ask whoever runs this server "
                "to allow its host (SWITCHBOARD_PRIVATE_HOSTS)."
            )
            raise invalid(argument, problem) from None
