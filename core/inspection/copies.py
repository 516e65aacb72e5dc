"""A secret that is named in one place may stand alone in another, where no rule would know it."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import quote, unquote

from core.inspection.findings import PRIVATE_KEY, Finding
from core.inspection.readings import readings_of

_SHORTEST = 4
_DISTINCTIVE = 7  # characters. A shorter value is a copy only as a word of its own.
_MANY = 500  # values, past which it is quicker to sift them than to seek each
_LINE_OF_A_KEY = re.compile(r"[A-Za-z0-9+/]{40,}")


class FoundValues:
    def __init__(self) -> None:
        self._kinds: dict[str, str] = {}
        self._by_ending: dict[str, list[str]] = defaultdict(list)

    def add(self, value: str, kind: str) -> None:
        if value in self._kinds:
            return
        forms = [value, unquote(value)]
        if kind == PRIVATE_KEY:
            forms += _LINE_OF_A_KEY.findall(value)
        elif len(value) >= _DISTINCTIVE:
            data = value.encode(errors="replace")
            forms += [quote(data, safe=""), base64.b64encode(data).decode().rstrip("=")]
        for form in forms:
            if len(form) >= _SHORTEST and form not in self._kinds:
                self._kinds[form] = kind
                self._by_ending[form[-_DISTINCTIVE:]].append(form)

    def copies_in(self, text: str) -> Iterator[Finding]:
        for reading in readings_of(text):
            seen = reading.text
            for value in self._candidates(seen):
                end = 0
                while (start := seen.find(value, end)) >= 0:
                    end = start + len(value)
                    is_in_a_word = seen[start - 1 : start].isalnum() or seen[end : end + 1].isalnum()
                    if len(value) >= _DISTINCTIVE or not is_in_a_word:
                        yield Finding(self._kinds[value], *reading.original_span(start, end))

    def _candidates(self, text: str) -> list[str]:
        if len(self._kinds) < _MANY:
            return list(self._kinds)
        sizes = range(_SHORTEST, _DISTINCTIVE + 1)
        pieces = (text[at : at + size] for size in sizes for at in range(len(text)))
        return [value for ending in self._by_ending.keys() & pieces for value in self._by_ending[ending]]
