"""A text as a person would see it, without its NULs and colour codes, and the way back to its own offsets."""

import bisect
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from core.text import COLOUR_CODE

_ALL = re.compile(".+", re.DOTALL)
_VISIBLE = re.compile(r"[^\0]+")
_LEGIBLE = re.compile(r"[\t\n\r -~]{12,}")  # in shorter runs, random bytes would often look like a password
_NUL_BESIDE_A_WORD = re.compile(r"\0(?:[!-~]{2}|(?<=[!-~]{2}\0)(?=[^\0]))")
_CODE_WITHIN_A_WORD = re.compile(r"\0(?<=\w\0)\0*+\w")


@dataclass(frozen=True)
class Reading:
    text: str
    source: "Reading | None" = None
    kept: re.Pattern[str] = _VISIBLE  # the runs of the source that make this text
    joiner: str = ""

    def keeping(self, kept: re.Pattern[str], joiner: str = "") -> "Reading":
        return Reading(joiner.join(kept.findall(self.text)), self, kept, joiner)

    def retyped(self, text: str) -> "Reading":
        """`text` is as long as this one."""
        return Reading(text, self, _ALL)

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        if self.source is None:
            return start, end
        return self.source.original_span(self._in_source(start), self._in_source(end - 1) + 1)

    def _in_source(self, offset: int) -> int:
        here, there = self._run_starts
        run = bisect.bisect(here, offset) - 1
        return there[run] + offset - here[run]

    @cached_property
    def _run_starts(self) -> tuple[list[int], list[int]]:
        assert self.source
        runs = [run.span() for run in self.kept.finditer(self.source.text)]
        lengths = (end - start + len(self.joiner) for start, end in runs)
        return list(itertools.accumulate(lengths, initial=0)), [start for start, _end in runs]


def readings_of(text: str, *, is_binary: bool = False) -> Iterator[Reading]:
    """A NUL or a code may fall inside a key, or be all that parts it from the next word, so both ways are read."""
    whole = Reading(text)
    bases = [whole.keeping(_VISIBLE) if "\0" in text else whole]
    if "\0" in text and _NUL_BESIDE_A_WORD.search(text):
        bases.append(whole.retyped(text.replace("\0", "\n")))
    for base in bases:
        for reading in _uncoloured(base):
            yield reading.keeping(_LEGIBLE, "\n") if is_binary else reading


def _uncoloured(base: Reading) -> Iterator[Reading]:
    blanked, count = COLOUR_CODE.subn(lambda code: "\0" * len(code[0]), base.text) if "[" in base.text else ("", 0)
    yield base.retyped(blanked).keeping(_VISIBLE) if count else base
    if count and _CODE_WITHIN_A_WORD.search(blanked):
        yield base.retyped(blanked.replace("\0", " "))
