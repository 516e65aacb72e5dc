"""Finds other services' credentials, card numbers and IBANs in text. docs/inspection.md says what is held."""

import itertools
from collections.abc import Iterable

from django.db import connection
from django.utils.translation import gettext as _

from core import limits
from core.inspection import kingfisher
from core.inspection.context import find_named
from core.inspection.findings import NOT_CHECKED, REDACTED, Finding
from core.inspection.patterns import Patterns, find_matches
from core.inspection.payments import find_payment_details
from core.inspection.shapes import find_shapes
from core.refusals import Refusal
from core.text import check_text

__all__ = ["NOT_CHECKED", "REDACTED", "Finding", "Patterns", "check_label", "inspect", "redacted"]

_SOUGHT_AGAIN = 50  # different secrets in one text; each costs a pass over it


def inspect(text: str, patterns: Patterns = None) -> list[Finding]:
    """In order, and never overlapping. Just after a start it waits for Kingfisher, so call it before taking a lock."""
    return _inspect(text, patterns, with_kingfisher=True)


def _inspect(text: str, patterns: Patterns, *, with_kingfisher: bool) -> list[Finding]:
    if not text:
        return []
    try:
        vendors_keys = list(kingfisher.find_vendors_keys(text)) if with_kingfisher else []
        matches = list(find_matches(text, patterns)) if patterns else []
    except TimeoutError:
        return [Finding(NOT_CHECKED, 0, len(text))]
    found = [*find_shapes(text), *vendors_keys, *find_named(text), *find_payment_details(text)]
    return _merged([*found, *_repeats(text, found), *matches]) if found or matches else []


def _repeats(text: str, found: list[Finding]) -> Iterable[Finding]:
    """A secret that is named in one place may stand alone in another, where redacting must not leave it."""
    kinds = {text[each.start : each.end]: each.kind for each in found if each.end - each.start >= 7}
    for secret, kind in itertools.islice(kinds.items(), _SOUGHT_AGAIN):
        end = 0
        while (start := text.find(secret, end)) >= 0:
            yield Finding(kind, start, end := start + len(secret))


def _merged(found: list[Finding]) -> list[Finding]:
    """Of findings that start together, the earliest in `found` gives the kind."""
    findings: list[Finding] = []
    for each in sorted(found, key=lambda each: each.start):
        if findings and each.start < findings[-1].end:
            findings[-1] = findings[-1]._replace(end=max(each.end, findings[-1].end))
        else:
            findings.append(each)
    return findings


def redacted(text: str, findings: list[Finding]) -> str:
    if any(each.kind == NOT_CHECKED for each in findings):
        raise Refusal("unavailable", _("This could not be inspected in time, so it cannot be redacted. Try again."))
    starts, ends = [*(each.start for each in findings), len(text)], [0, *(each.end for each in findings)]
    return REDACTED.join(text[end:start] for end, start in zip(ends, starts, strict=True))


def check_label(argument: str, text: str, patterns: Patterns = None) -> None:
    """A title or purpose passes no gate, so any credential in one is refused."""
    check_text(argument, text, most=limits.LABEL)
    # A transaction holds locks, so it must not wait for Kingfisher in a server's first seconds.
    found = _inspect(text, patterns, with_kingfisher=kingfisher.is_warm() or not connection.in_atomic_block)
    if found and found[0].kind == NOT_CHECKED:
        problem = _("could not be inspected in time, so nothing was stored. Try again.")
        raise Refusal("unavailable", f"`{argument}` {problem}")
    if found:
        problem = _("seems to hold %(kind)s, so nothing was stored. Take it out and try again.") % {
            "kind": _(found[0].kind)
        }
        raise Refusal("secret_in_line", f"`{argument}` {problem}", argument=argument)
