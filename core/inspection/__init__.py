"""Finds other services' credentials, card numbers and IBANs in text."""

import contextlib
from functools import partial

from django.db import connection
from django.utils.translation import gettext as _

from core import limits, workers
from core.database import leave_quick_thread
from core.inspection import kingfisher
from core.inspection.copies import FoundValues
from core.inspection.findings import NOT_CHECKED, REDACTED, Finding, too_slow_to_redact
from core.inspection.known_formats import find_shapes
from core.inspection.named_values import find_named
from core.inspection.patterns import Patterns, TooCostly, find_matches
from core.inspection.payments import find_payment_details
from core.inspection.readings import readings_of
from core.refusals import Refusal
from core.text import check_text

__all__ = [
    "NOT_CHECKED",
    "REDACTED",
    "Finding",
    "FoundValues",
    "Patterns",
    "check_label",
    "find_copies",
    "inspect",
    "redacted",
]


_SECONDS = 12  # within a tool call's time


def inspect(
    text: str, patterns: Patterns = None, values: FoundValues | None = None, *, is_binary: bool = False
) -> list[Finding]:
    """In order, and never overlapping. Just after a start it waits for Kingfisher, so call it before taking a lock.

    With `values`, it adds to them what it finds, and leaves copies to `find_copies`.
    """
    work = partial(_inspect, text, patterns, values, is_binary=is_binary, with_kingfisher=True)
    if values is not None:
        return work()
    if len(text) <= 2 * limits.TEXT:
        with contextlib.suppress(TooCostly):
            return work(is_brief=True)
    leave_quick_thread()
    try:
        return workers.run(work, seconds=_SECONDS)
    except workers.JobKilled:
        return [Finding(NOT_CHECKED, 0, len(text))]


def _inspect(
    text: str,
    patterns: Patterns,
    values: FoundValues | None,
    *,
    is_binary: bool,
    with_kingfisher: bool,
    is_brief: bool = False,
) -> list[Finding]:
    if not text:
        return []
    found, seen = [], values or FoundValues()
    for reading in readings_of(text, is_binary=is_binary):
        try:
            findings = _apply_rules(reading.text, patterns, with_kingfisher, is_brief)
        except TimeoutError:
            return [Finding(NOT_CHECKED, 0, len(text))]
        for kind, start, end in findings:
            seen.add(reading.text[start:end], kind)
            found.append(Finding(kind, *reading.original_span(start, end)))
    lists_copies = values is None and 0 < len(found) < limits.FINDINGS  # past that, no prompt has room for them
    return _merged([*found, *seen.copies_in(text)] if lists_copies else found)


def _apply_rules(text: str, patterns: Patterns, with_kingfisher: bool, is_brief: bool) -> list[Finding]:
    matches = list(find_matches(text, patterns, is_brief=is_brief)) if patterns else []
    vendors_keys = kingfisher.find_vendors_keys(text) if with_kingfisher else []
    return [*find_shapes(text), *vendors_keys, *find_named(text), *find_payment_details(text), *matches]


def find_copies(text: str, values: FoundValues) -> list[Finding]:
    return _merged(list(values.copies_in(text)))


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
        raise too_slow_to_redact()
    starts, ends = [*(each.start for each in findings), len(text)], [0, *(each.end for each in findings)]
    return REDACTED.join(text[end:start] for end, start in zip(ends, starts, strict=True))


def check_label(argument: str, text: str, patterns: Patterns = None) -> None:
    """A title or purpose passes no gate, so any credential in one is refused."""
    check_text(argument, text, most=limits.LABEL)
    # A transaction holds locks, so it must not wait for Kingfisher in a server's first seconds.
    with_kingfisher = kingfisher.is_warm() or not connection.in_atomic_block
    found = _inspect(text, patterns, None, is_binary=False, with_kingfisher=with_kingfisher)
    if found and found[0].kind == NOT_CHECKED:
        problem = _("could not be inspected in time, so nothing was stored. Try again.")
        raise Refusal("unavailable", f"`{argument}` {problem}")
    if found:
        problem = _("seems to hold %(kind)s, so nothing was stored. Take it out and try again.") % {
            "kind": kind_in_words(found[0].kind)
        }
        raise Refusal("secret_in_line", f"`{argument}` {problem}", argument=argument)


def kind_in_words(kind: str) -> str:
    """A kind is stored in English, and some name a vendor."""
    vendor = kind.removeprefix("a credential for ")
    return _(kind) if vendor == kind else _("a credential for %(vendor)s") % {"vendor": vendor}
