"""What every rule gives."""

from typing import NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from core.refusals import Refusal


class Finding(NamedTuple):
    kind: str  # such as "a GitHub token"
    start: int
    end: int


NOT_CHECKED = gettext_noop("text that could not be inspected in time")  # the kind of one that spans the whole text
UNINSPECTED = gettext_noop("a file that cannot be inspected")  # where policy holds those
UNOPENED = gettext_noop("an archive that cannot be inspected")
REDACTED = "[redacted]"

API_KEY = gettext_noop("an API key")
PASSWORD = gettext_noop("a password")
PRIVATE_KEY = gettext_noop("a private key")
SESSION = gettext_noop("a session id")
TOKEN = gettext_noop("a token")


def too_slow_to_redact() -> Refusal:
    return Refusal("unavailable", _("This could not be inspected in time, so it cannot be redacted. Try again."))
