"""Says so when the server runs out of file descriptors. Twisted then drops new connections, and goes on."""

import logging
import resource

from twisted.logger import LogEvent, globalLogPublisher

from core.logs import log_rarely

logger = logging.getLogger(__name__)


def log_when_exhausted() -> None:
    globalLogPublisher.addObserver(_observe)  # type: ignore[arg-type]


def _observe(event: LogEvent) -> None:
    """daphne discards Twisted's log, which is the only place where a failed `accept` shows."""
    cause = event.get("acceptError")
    if cause == "EMFILE" or str(event.get("log_format")).startswith("EMFILE"):
        limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        advice = f"Raise this process's limit of {limit} open files (ulimit -n, or LimitNOFILE under systemd)."
    elif cause == "ENFILE":
        advice = "Raise the whole system's limit on open files (sysctl fs.file-max, or kern.maxfiles on macOS)."
    else:
        return
    log_rarely(logger, "open files", f"Out of file descriptors, so new connections are being refused. {advice}")
