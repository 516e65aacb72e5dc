"""Which hosts and origins are this server's own."""

from django.conf import settings
from django.http import HttpRequest
from django.http.request import split_domain_port, validate_host


def is_loopback(hostname: str | None) -> bool:
    return hostname in ("localhost", "127.0.0.1", "::1")


def is_our_host(host: str) -> bool:
    return validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)


def origin_for(host: str) -> str:
    """The public origin. Without one, whichever loopback name was typed: OAuth clients compare it to the letter."""
    return settings.SITE_URL if settings.SITE_URL_IS_SET else f"http://{host.lower()}"


def is_our_origin(origin: str, host: str) -> bool:
    """Whether a browser's request comes from one of this site's own pages."""
    return is_our_host(host) and origin.lower() in (settings.SITE_URL, f"http://{host.lower()}")


def client_address(request: HttpRequest) -> str:
    proxies, forwarded = settings.ALLAUTH_TRUSTED_PROXY_COUNT, request.headers.get("X-Forwarded-For", "").split(",")
    return forwarded[-proxies].strip() if 0 < proxies <= len(forwarded) else request.META.get("REMOTE_ADDR", "")
