"""A receiver's reply, why a message was not sent, and whether trying again can help."""

import email.utils
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

PERMANENT_STATUSES = frozenset(range(300, 500)) - {408, 429}  # the same request would get the same answer
_LONGEST_RETRY_AFTER = timedelta(days=1)


class Cause(models.TextChoices):
    ADDRESS = "address", _("It is not a public HTTPS address, and whoever runs this server has not allowed its host")
    NO_HOST = "no_host", _("Its host name was not found")
    CONNECTION = "connection", _("The connection failed")
    TLS = "tls", _("Its TLS certificate or settings were not accepted")
    TIMEOUT = "timeout", _("It did not answer in time")
    REDIRECT = "redirect", _("It answered with a redirect, which is never followed")
    BUSY = "busy", _("It asked for a pause")
    GONE = "gone", _("It says that the address is gone")
    REFUSED = "refused", _("It answered with an error")
    MALFORMED = "malformed", _("Its reply was not in the expected form")
    TOO_LARGE = "too_large", _("Its reply was too large")
    UNUSABLE = "unusable", _("Its answer could not be passed on")
    MAIL_REFUSED = "mail_refused", _("The mail server refused it")
    INTERNAL = "internal", _("Switchboard could not prepare it. The server's log has the cause")


class Failure(Exception):
    """`detail` is shown and logged, so it holds a code and never an address or a reply's text.

    A `permanent` failure ends this message. `gone` ends all that wait for the same destination too.
    """

    def __init__(
        self,
        cause: Cause,
        detail: str = "",
        *,
        permanent: bool = False,
        gone: bool = False,
        retry_after: timedelta | None = None,
    ) -> None:
        super().__init__(f"{cause.value}, {detail}" if detail else cause.value)
        self.cause, self.detail, self.retry_after = cause, detail, retry_after
        self.permanent, self.gone = permanent or gone, gone

    @property
    def explanation(self) -> str:
        return explain(self.cause, self.detail)


def explain(cause: str, detail: str) -> str:
    return f"{Cause(cause).label} ({detail})." if detail else f"{Cause(cause).label}."


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes
    is_whole: bool  # false if the body was cut off at the size limit or the deadline

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def json_object(self) -> dict[str, Any] | None:
        """None if the body is anything else."""
        try:
            parsed = json.loads(self.body)
        except (ValueError, RecursionError):
            return None
        return parsed if isinstance(parsed, dict) else None


def failure_for(reply: Reply, *, permanent: Collection[int] = (), gone: Collection[int] = (410,)) -> Failure:
    """For a reply that is not a success. Each transport names the statuses after which it must not try again."""
    status = reply.status
    if status in gone:
        return Failure(Cause.GONE, f"HTTP {status}", gone=True)
    cause = Cause.REDIRECT if 300 <= status < 400 else Cause.BUSY if status == 429 else Cause.REFUSED
    wait = _retry_after(reply.headers.get("retry-after", ""))
    return Failure(cause, f"HTTP {status}", permanent=status in permanent, retry_after=wait)


def _retry_after(header: str) -> timedelta | None:
    """The header is a number of seconds, or a date."""
    try:
        if header.strip().isdecimal():
            return timedelta(seconds=min(int(header), _LONGEST_RETRY_AFTER.total_seconds()))
        return min(email.utils.parsedate_to_datetime(header) - timezone.now(), _LONGEST_RETRY_AFTER)
    except (ValueError, TypeError, OverflowError):
        return None
