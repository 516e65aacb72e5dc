"""An organisation's own patterns. RE2 matches them, so each search takes time in proportion to the text."""

import functools
import random
import time
from collections.abc import Iterator, Sequence
from typing import Any

import re2
from django.utils.translation import gettext as _

from core import limits
from core.inspection.findings import Finding
from core.refusals import invalid
from core.sizes import Json
from core.text import check_storable, quotable

Patterns = Sequence[Json] | None  # each {name, regex}

MOST_PATTERNS = 50
_LONGEST = 500
_LARGEST_PROGRAM = 5_000  # instructions; RE2's slowest case runs all of them for each character
_BRIEF_STEPS, _BRIEF_SECONDS = 200_000, 0.002  # what the serving process spends on a line's patterns
_TRIAL_SECONDS = 0.2
_SECONDS = 3


class TooCostly(Exception):
    """For the serving process. A worker must match it."""


@functools.lru_cache(maxsize=256)
def _compiled(regex: str) -> Any:
    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, 2**20
    return re2.compile(regex, options)


def check_patterns(patterns: Sequence[Json]) -> None:
    if len(patterns) > MOST_PATTERNS:
        raise invalid("patterns", _("may number %(most)d. Join some with |.") % {"most": MOST_PATTERNS})
    for pattern in patterns:
        check_storable("patterns", pattern["name"] + pattern["regex"])
        if problem := _problem_with(pattern["name"], pattern["regex"]):
            words = _("has “%(name)s”, which cannot be used: %(problem)s")
            raise invalid("patterns", words % {"name": quotable(pattern["name"]), "problem": problem})


def _problem_with(name: str, regex: str) -> str:
    if not name.strip() or len(name) > limits.NAME or not name.isprintable():
        return _("give it a name of up to %(most)d characters.") % {"most": limits.NAME}
    too_large = _("it is too large. Split it, or lower its repeat counts.")
    if len(regex) > _LONGEST:
        return too_large
    try:
        compiled = _compiled(regex)
    except re2.error as error:
        cause = quotable(error.args[0].decode(errors="replace"), 120)
        return _("%(cause)s. Use RE2's syntax, which has no look-around or back-references.") % {"cause": cause}
    if compiled.programsize > _LARGEST_PROGRAM:
        return too_large
    if compiled.fullmatch(""):
        return _("it matches empty text. Make it match at least one character.")
    return _("it is too slow on some lines. Bound its repeats, or split it at |.") if _is_slow(regex) else ""


def _is_slow(regex: str) -> bool:
    """On a line of its own characters, less one of them, which is what most nearly matches it."""
    alphabet, stop_at = sorted(set(filter(str.isalnum, regex))), time.thread_time() + _TRIAL_SECONDS
    letters = [each for each in alphabet if each.isalpha()] or alphabet
    for left_out in letters[-3:]:
        line = "".join(
            random.Random(0).choices([each for each in letters if each != left_out] or letters, k=limits.TEXT)
        )
        for _match in _compiled(regex).finditer(line):
            if time.thread_time() > stop_at:
                return True
    return False


def find_matches(text: str, patterns: Patterns, *, is_brief: bool = False) -> Iterator[Finding]:
    """A finding's kind is its pattern's name. Raises TimeoutError, since each match begins a search of its own."""
    compiled = [(each["name"], _compiled(each["regex"])) for each in patterns or []]
    if is_brief and len(text) * max(regex.programsize for _name, regex in compiled) > _BRIEF_STEPS:
        raise TooCostly
    stop_at = time.thread_time() + (_BRIEF_SECONDS if is_brief else _SECONDS)

    def check_time() -> None:
        if time.thread_time() > stop_at:
            raise TooCostly if is_brief else TimeoutError

    for name, regex in compiled:
        for match in regex.finditer(text):
            if match.end() > match.start():
                yield Finding(name, match.start(), match.end())
            check_time()
        check_time()
