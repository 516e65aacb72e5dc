"""Inspecting one file, as a job for `core.workers`."""

from typing import IO

from core.inspection import Finding, Patterns, inspect
from core.inspection.files import Report, inspect_file
from core.inspection.readings import readings_of
from core.tokens import TOKEN


class _HoldsToken(Exception):
    pass


def inspect_unless_it_holds_a_token(patterns: Patterns, encoding: str, stream: IO[bytes]) -> Report | None:
    def find(text: str, is_binary: bool) -> list[Finding]:
        if any(TOKEN.search(reading.text) for reading in readings_of(text, is_binary=is_binary)):
            raise _HoldsToken
        return inspect(text, patterns, is_binary=is_binary)

    try:
        return inspect_file(stream, find, encoding)
    except _HoldsToken:
        return None
