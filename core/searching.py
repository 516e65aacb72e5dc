"""Matching the words of a search in text, in time that grows only with the length of the text.

Both databases index what `grams_of` gives, so they agree. That makes it, and `normalise`, a stored format: a change
needs a migration that empties the index.
"""

import bisect
import functools
import re
import unicodedata
import zlib

from core import limits
from core.text import fold

GRAM_BITS = 24
_CJK = "\u2e80-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff"
_RUNS = re.compile(rf"[{_CJK}]+|[^\W{_CJK}]+|\S")
_IS_CJK = re.compile(f"[{_CJK}]")
_BETWEEN_WORDS = re.compile("[\\s\x00\u3001\u3002\uff0c\uff1b]+")
_AROUND_WORDS = ".,;:!?¿¡'\"`()[]«»“”„「」『』"
_SNIPPET_BEFORE = 40
_SNIPPET = 160


class _Folded(dict[int, str]):
    """A table for `str.translate`, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        if _IS_CJK.match(letter):
            return letter  # folding would split Hangul syllables, and take the voicing marks off kana
        return self.setdefault(code, fold(letter))


_FOLDED = _Folded({0x2018: "'", 0x2019: "'"})


def normalise(text: str) -> str:
    """Without case, accents or differences of width."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).translate(_FOLDED)


def _gram_size(run: str) -> int:
    return 2 if _IS_CJK.match(run) else 4


def _grams(run: str, size: int) -> set[int]:
    pieces = {run[start : start + size] for start in range(len(run) - size + 1)}
    return {zlib.crc32(piece.encode(errors="replace")) % 2**GRAM_BITS for piece in pieces}


def _all_grams(run: str) -> tuple[int, ...]:
    return tuple(gram for size in range(_gram_size(run)) for gram in _grams(run, size + 1))


_all_grams_of_word = functools.lru_cache(10_000)(_all_grams)


def grams_of(text: str) -> set[int]:
    """Hashes of every piece of a word up to four characters, or two in CJK, so any part of a word can be looked up."""
    grams: set[int] = set()
    for run in set(_RUNS.findall(" ".join(set(normalise(text).split())))):
        grams.update(_all_grams_of_word(run) if len(run) <= 12 else _all_grams(run))
    return grams


def grams_needed(word: str) -> set[int]:
    """Those that any text holding this normalised word has. Text that has them all may still lack the word."""
    return {gram for run in _RUNS.findall(word) for gram in _grams(run, min(len(run), _gram_size(run)))}


class Words:
    """What someone searched for. Each word may be anywhere in a text, inside a longer word too."""

    def __init__(self, query: str) -> None:
        typed = [word for part in _BETWEEN_WORDS.split(query[: limits.LABEL]) for word in normalise(part).split()]
        self.all = frozenset(filter(None, (word.strip(_AROUND_WORDS) for word in typed))) or frozenset(typed)

    def __bool__(self) -> bool:
        return bool(self.all)

    def found_in(self, text: str) -> frozenset[str]:
        plain = normalise(text)
        return frozenset(word for word in self.all if word in plain)

    def snippet(self, text: str) -> str:
        """The text around the longest word that it holds, as it was written but on one line."""
        text = " ".join(text.split())
        if len(text) <= _SNIPPET:
            return text
        word = max(sorted(self.found_in(text)), key=len, default="")
        at = _place_in(text, normalise(text).find(word))
        start = max(0, min(at - _SNIPPET_BEFORE, len(text) - _SNIPPET))
        if start:
            start = text.find(" ", start - 1, min(at, start + 20)) + 1 or start
        end = start + _SNIPPET
        return "…" * (start > 0) + text[start:end].rstrip() + "…" * (end < len(text))

    def marked(self, snippet: str) -> list[tuple[str, bool]]:
        """The snippet in pieces, each with whether it is one of the words."""
        plain, pieces, done = normalise(snippet), [], 0
        longest_first = sorted(self.all, key=len, reverse=True)
        for found in re.finditer("|".join(map(re.escape, longest_first)), plain):
            start, end = (max(done, _place_in(snippet, edge)) for edge in found.span())
            pieces += [(snippet[done:start], False), (snippet[start:end], True)]
            done = end
        return [piece for piece in [*pieces, (snippet[done:], False)] if piece[0]]


def _place_in(text: str, place: int) -> int:
    """Where a place in the normalised text lies in the text itself."""
    if text.isascii():
        return place
    return bisect.bisect_right(range(len(text)), place, key=lambda last: len(normalise(text[: last + 1])))
