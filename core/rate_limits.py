"""Counts a minute, kept in the cache."""

import math
import time

from django.conf import settings
from django.core.cache import cache
from django.utils.translation import gettext as _

from core.refusals import Refusal


def rate_limited(what: str, seconds: float) -> Refusal:
    retry_after = max(1, math.ceil(seconds))
    advice = _("Try again in %(seconds)d seconds.") % {"seconds": retry_after}
    return Refusal("rate_limited", f"{what} {advice}", retry_after=retry_after)


def count_against(key: str, *, most: int, what: str) -> None:
    """Counts one use in the minute that began with the first, and refuses those past `most`."""
    if not settings.RATE_LIMITS:
        return
    try:
        used = cache.incr(key)
    except ValueError:
        if cache.add(key, 1, 60):
            cache.set(f"{key}:ends", time.time() + 60, 60)
            return
        try:
            used = cache.incr(key)
        except ValueError:
            return  # between the two, the minute ended or Redis went down
    if used > most:
        raise rate_limited(what, cache.get_or_set(f"{key}:ends", time.time() + 60, 60) - time.time())  # type: ignore[operator]
