"""Logging for a fault that repeats every second, or for every request, until someone fixes it."""

import logging
import time

_QUIET_SECONDS = 300
_quiet_until: dict[str, float] = {}


def log_rarely(logger: logging.Logger, key: str, message: str, *, traceback: bool = False) -> None:
    """Logs an error, unless one with this key was logged in the last five minutes."""
    now = time.monotonic()
    if now >= _quiet_until.get(key, now):
        _quiet_until[key] = now + _QUIET_SECONDS
        logger.error(message, exc_info=traceback)
