"""Text files, which are read and inspected a piece at a time, so that none is ever in memory whole."""

import codecs
import contextlib
import io
import time
from collections.abc import Iterator
from typing import IO

from charset_normalizer import from_bytes
from django.core.files.storage import default_storage
from django.utils.translation import gettext as _

from calls.models import File
from core import limits
from core.inspection import NOT_CHECKED, Finding, Patterns, inspect, redacted
from core.inspection.places import locate
from core.refusals import Refusal
from core.sizes import Json
from core.tokens import TOKEN

_SAMPLE_BYTES = 256 * 1024
# Latin-1 keeps every byte, and shows the ASCII in any other older encoding, which is where a credential would be.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "latin_1"]
_CPU_SECONDS = 45  # for one file; ordinary text of the largest size takes a tenth of this
_PIECE = 64 * 1024  # characters
_OVERLAP = 8 * 1024  # read past a piece, so that a finding that begins in it is seen whole
_PAUSE_SECONDS = 0.005  # after each piece: a rule holds the GIL for its whole pass, which would starve `talk`
_CONTEXT = 512  # a value this close to a piece's end goes with it, since the name before it is there


def encoding_of(stream: IO[bytes]) -> str:
    """Empty if it is not text."""
    stream.seek(0)
    sample = bytearray(stream.read(_SAMPLE_BYTES))
    # Whole characters, four bytes at a time so that UTF-16 and UTF-32 stay aligned too.
    while sample[-1:] >= b"\x80" and len(sample) < 2 * _SAMPLE_BYTES and (more := stream.read(4)):
        sample += more
    match = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False).best()
    return match.encoding if match is not None and "\x00" not in str(match) else ""


@contextlib.contextmanager
def reading(stream: IO[bytes], encoding: str) -> Iterator[IO[str]]:
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding, errors="replace", newline="")
    try:
        yield text
    finally:
        text.detach()  # or it would close the stream


def _pieces(text: IO[str], patterns: Patterns) -> Iterator[tuple[str, list[Finding]]]:
    window, stop_at = "", time.thread_time() + _CPU_SECONDS
    while window := window + text.read(_PIECE + _OVERLAP - len(window)):
        end = len(window)
        findings = inspect(window, patterns) if time.thread_time() < stop_at else [Finding(NOT_CHECKED, 0, end)]
        if TOKEN.search(window):
            message = _("This file holds a Switchboard token, so it was not stored. Take it out and try again.")
            raise Refusal("secret_in_line", message)
        if end == _PIECE + _OVERLAP:
            end = window.rfind("\n", _PIECE // 2, _PIECE) + 1 or _PIECE
            findings = [each for each in findings if each.start < end + _CONTEXT]
            if findings and findings[-1].start > _CONTEXT and findings[-1].end > len(window) - _CONTEXT:
                # A long key that may go on past the window, so the next window begins before it.
                end = findings.pop().start - _CONTEXT
            end = max([end, *(each.end for each in findings)])
        yield window[:end], findings
        if window := window[end:]:
            time.sleep(_PAUSE_SECONDS)


def find_secrets(stream: IO[bytes], encoding: str, name: str, patterns: Patterns) -> list[Json]:
    places: list[Json] = []
    line, offset = 1, 0
    with reading(stream, encoding) as text:
        for piece, findings in _pieces(text, patterns):
            if len(places) < limits.FINDINGS:
                places += locate(piece, findings, name, first_line=line, offset=offset)
            line, offset = line + piece.count("\n"), offset + len(piece)
    return places[: limits.FINDINGS]


def write_redacted(file: File, into: IO[bytes]) -> None:
    with default_storage.open(file.public_id) as stream, reading(stream, file.encoding) as text:
        encoder = codecs.getincrementalencoder(file.encoding)("replace")
        for piece, findings in _pieces(text, file.organisation.patterns):
            into.write(encoder.encode(redacted(piece, findings)))


def read_text(file: File, offset: int, most: int) -> str:
    """Up to `most` characters, from character `offset`."""
    with default_storage.open(file.public_id) as stream, reading(stream, file.encoding) as text:
        while offset and (skipped := text.read(min(offset, _PIECE))):
            offset -= len(skipped)
        return text.read(most)
