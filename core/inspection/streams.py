"""Finds and replaces secrets in bytes, a window at a time. No guess at an encoding decides what is found or kept."""

import codecs
import io
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple

from core.inspection.findings import NOT_CHECKED, PRIVATE_KEY, REDACTED, Finding, too_slow_to_redact

Finder = Callable[[str, bool], list[Finding]]  # takes a text, and whether it is from binary data

CPU_SECONDS = 45  # for one file; ordinary text of the largest size takes a tenth of this

# In bytes, and multiples of four so that UTF-16 and UTF-32 stay aligned.
PIECE = 64 * 1024
_BEHIND = 2 * 1024  # read before a piece, for the name before a value
_AHEAD = 12 * 1024  # and after it, so that a finding that begins in it is seen whole
_LONGEST_WINDOW = 2 * 2**20

_PAUSE_SECONDS = 0.005  # after each piece: a rule holds the GIL for its whole pass, which would starve `talk`
_CONTROLS = bytes({*range(1, 32), 127} - set(b"\a\b\t\n\v\f\r\x1b"))
_WIDE = {"\ufeff".encode(codec): codec for codec in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")}
# A byte that is not UTF-8 is read as Windows-1252, so that a value is known again in either.
_NOT_UTF8 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or " " for byte in range(128, 256)}
_ESCAPED = re.compile("[\udc80-\udcff]")


class Span(NamedTuple):
    kind: str
    start: int
    end: int
    replacement: bytes = b""


def wide_codec(head: bytes) -> str:
    """UTF-16 or UTF-32, if a byte order mark says so."""
    return next((codec for mark, codec in _WIDE.items() if head.startswith(mark)), "")


def count_controls(data: bytes) -> int:
    """Bytes that text seldom has, apart from NUL. A tenth of random bytes are such."""
    return len(data) - len(data.translate(None, _CONTROLS))


def is_binary(data: bytes) -> bool:
    return count_controls(data) > 8 + len(data) // 50


def deadline() -> float:
    return time.thread_time() + CPU_SECONDS


def find_spans(stream: IO[bytes], find: Finder, stop_at: float) -> Iterator[Span]:
    """In order of their starts. If the last is NOT_CHECKED, the rest was not read."""
    size, position, length = stream.seek(0, io.SEEK_END), 0, PIECE
    codec = wide_codec(_read(stream, 0, 4))
    while position < size:
        if time.thread_time() > stop_at or length > _LONGEST_WINDOW:
            yield Span(NOT_CHECKED, position, size)
            return
        base = max(position - _BEHIND, 0)
        window = _read(stream, base, position + length + _AHEAD)
        is_last = base + len(window) == size
        piece = range(position - base, len(window) if is_last else len(window) - _AHEAD)
        spans = [each for each in _spans_in(window, codec, find) if each.start in piece or each.kind == NOT_CHECKED]
        if spans and not is_last and _may_run_on(spans[-1], window):
            length *= 2
            continue
        yield from (each._replace(start=base + each.start, end=base + each.end) for each in spans)
        position, length = base + piece.stop, PIECE
        if not is_last:
            time.sleep(_PAUSE_SECONDS)


def _read(stream: IO[bytes], start: int, end: int) -> bytes:
    stream.seek(start)
    return stream.read(end - start)


def _may_run_on(span: Span, window: bytes) -> bool:
    if span.kind == PRIVATE_KEY and span.start > len(window) - 2 * PIECE:  # its last line may be further on
        return not window[span.start : span.end].replace(b"\0", b"").endswith(b"-----")
    return span.kind != NOT_CHECKED and span.end > len(window) - _BEHIND


def _spans_in(window: bytes, codec: str, find: Finder) -> list[Span]:
    """Bytes are always read as they are. A byte order mark adds a reading, for letters beyond ASCII."""
    spans, rest = [], bytearray(window)
    if codec:
        text = window.decode(codec, "replace")
        for kind, start, end in _in_bytes(find(text, False), text, codec):
            spans.append(Span(kind, start, end, REDACTED.encode(codec)))
            rest[start:end] = b"*" * (end - start)
    text, binary = rest.decode("utf-8", "surrogateescape"), is_binary(window)
    legible = text.translate(_NOT_UTF8) if not binary and _ESCAPED.search(text) else text
    for kind, start, end in _in_bytes(find(legible, binary), text, "utf-8"):
        spans.append(Span(kind, start, end, _as_wide_as(window[start:end])))
    return sorted(spans, key=lambda each: each.start)


def _in_bytes(findings: list[Finding], text: str, codec: str) -> Iterator[Finding]:
    characters = size = 0
    for kind, start, end in findings:
        begin = size + len(codecs.encode(text[characters:start], codec, "surrogateescape"))
        characters, size = end, begin + len(codecs.encode(text[start:end], codec, "surrogateescape"))
        yield Finding(kind, begin, size)


def _as_wide_as(found: bytes) -> bytes:
    """In UTF-16 or UTF-32 of either byte order, NULs lie between the letters, and what follows must stay aligned."""
    width = 4 if found[1:4] == bytes(3) == found[5:8] else 2 if found[1:4:2] == bytes(2) else 1
    replacement = ("\0" * (width - 1)).join(REDACTED).encode()
    return replacement + bytes((len(found) - len(replacement)) % width)


def write_redacted(stream: IO[bytes], spans: Iterable[Span], into: IO[bytes]) -> bool:
    """Copies every byte outside the spans, and says whether there were any."""
    done = 0
    for span in spans:
        if span.kind == NOT_CHECKED:
            raise too_slow_to_redact()
        if span.start >= done:
            for start in range(done, span.start, PIECE):
                into.write(_read(stream, start, min(start + PIECE, span.start)))
            into.write(span.replacement)
        done = max(done, span.end)
    stream.seek(done)
    shutil.copyfileobj(stream, into)
    return done > 0
