"""Keeps requests and replies within their size limits."""

import json
from collections.abc import Iterable
from typing import Any, TypeAlias, TypeVar

from core import limits
from core.refusals import invalid
from core.text import quotable

Json: TypeAlias = dict[str, Any]
T = TypeVar("T")


def size_of(value: object) -> int:
    """In characters, with a space after each separator, the larger of the two usual spellings."""
    return len(json.dumps(value, ensure_ascii=False))


def bytes_of(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode())


def check_before_parsing(body: bytes) -> None:
    """A list takes 2 bytes of JSON and 90 of memory. No request that is within its other limits has so many."""
    if body.count(b"[") > limits.BODY_BYTES // 4:
        raise RecursionError  # as `json` does for lists within lists, so each door has an answer for it


def levels_of(value: object, most: int = limits.JSON_VALUES) -> int | None:
    """How deep parsed JSON nests, or None if it holds more than `most` values. It looks at no more than that."""
    level, depth = [value], 0
    while holders := [each for each in level if isinstance(each, dict | list)]:
        if (most := most - sum(map(len, holders))) < 0:
            return None
        level = [inner for each in holders for inner in (each.values() if isinstance(each, dict) else each)]
        depth += 1
    return depth


def check_values(name: str, value: object, most: int = limits.JSON_VALUES) -> None:
    """Call it before anything goes through the values one by one. It names the field at fault, if one is."""
    if levels_of(value, most) is None:
        fields = value.items() if isinstance(value, dict) and len(value) <= most else ()
        name = next((key for key, each in fields if levels_of(each, most) is None), name)
        raise invalid(quotable(name), f"holds too many values: a request may have {most:,} in all. Send fewer.")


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
