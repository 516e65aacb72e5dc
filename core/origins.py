from django.conf import settings


def is_our_origin(origin: str, host: str) -> bool:
    """Whether a browser's request comes from one of this site's own pages. `host` has been checked already."""
    return origin.lower() in (settings.SITE_URL.lower(), f"http://{host.lower()}", f"https://{host.lower()}")
