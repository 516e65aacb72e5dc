"""Keeps replies within their size limit."""

import json
from collections.abc import Iterable
from typing import Any, TypeAlias, TypeVar

Json: TypeAlias = dict[str, Any]
T = TypeVar("T")


def size_of(value: object) -> int:
    """In characters, with a space after each separator, the larger of the two usual spellings."""
    return len(json.dumps(value, ensure_ascii=False))


def bytes_of(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode())


def fitting(values: Iterable[T], room: int, *, at_least: int = 1) -> list[T]:
    """The leading values that fit in `room` bytes as a JSON list."""
    kept: list[T] = []
    for value in values:
        room -= bytes_of(value) + 2
        if room < 0 and len(kept) >= at_least:
            break
        kept.append(value)
    return kept


def start_that_fits(text: str, room: int) -> str:
    """As much of its start as takes `room` bytes in JSON."""
    text = text[:room]
    while (size := bytes_of(text)) > room:  # a character can take up to six bytes
        text = text[: len(text) * room // size]
    return text
