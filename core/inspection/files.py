"""Inspects a file's bytes, and its members if it is an archive."""

import codecs
import html
import io
import re
import tempfile
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from core import limits
from core.inspection.archives import Member, Unpacking, is_archive, is_tar
from core.inspection.findings import NOT_CHECKED
from core.inspection.streams import PIECE, Finder, Span, deadline, find_spans, is_binary, wide_codec
from core.sizes import Json
from core.text import quotable

# Pictures and PDF, which are compressed in parts. Anything else that is compressed shows it by not shrinking.
_COMPRESSED = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|%PDF-\d|7z\xbc\xaf|Rar!\x1a|\(\xb5/\xfd", re.DOTALL
)
_OFFICE_PART = re.compile(r"(?:^|/)(?:(?:word|xl|ppt)/.*|content)\.xml$")
_OFFICE_BREAK = re.compile(rb"</(?:\w{1,5}:)?(?:p|si|c|row|h)>|<\w{1,5}:(?:br|cr|line-break)\b[^<>]*+>")
_OFFICE_SPACE = re.compile(rb"<\w{1,5}:(?:tab|s)\b[^<>]*+>")
_TAG = re.compile(rb"<[^<>]*+>")
# An archive that is past the limits still has its start inspected.
_SHARE_PAST_LIMITS = 0.02
_SECONDS_PAST_LIMITS = 0.1


@dataclass(frozen=True)
class Report:
    places: list[Json]  # `kind`, `line`, `start`, `end`, and in an archive `member`
    is_compressed: bool = False
    is_unopened: bool = False


def inspect_file(stream: IO[bytes], find: Finder, encoding: str = "") -> Report:
    """`encoding` is only for counting lines and characters as a page shows them."""
    if not is_archive(stream):
        return Report(_places(stream, find, deadline(), encoding, limits.FINDINGS), has_compressed_content(stream))

    # Unpacking alone is cheap, so a bomb is known before time is spent on inspecting it.
    size, is_compressed = stream.seek(0, io.SEEK_END), False
    trial = Unpacking(size)
    for _name, member in trial.members(stream):
        if trial.is_past_limits:
            break
        is_compressed = is_compressed or has_compressed_content(member)
    if trial.is_past_limits:
        start = Unpacking(size, share=_SHARE_PAST_LIMITS).members(stream)
        places = _in_members(start, find, time.thread_time() + _SECONDS_PAST_LIMITS)
        return Report([place for place in places if place["kind"] != NOT_CHECKED], is_unopened=True)

    unpacking, stop_at = Unpacking(size), deadline()
    places = _in_members(unpacking.members(stream), find, stop_at)
    if not places and not is_tar(stream):  # its headers, and what lies around it
        places = [place | {"member": ""} for place in _places(stream, find, stop_at, "", 1)]
    return Report(places, is_compressed, unpacking.is_damaged or unpacking.is_past_limits)


def _in_members(members: Iterator[Member], find: Finder, stop_at: float) -> list[Json]:
    places: list[Json] = []
    for name, member in _with_office_text(members):
        found = _places(member, find, stop_at, "", limits.FINDINGS - len(places))
        shown = quotable(name, limits.LABEL) if found and not find(name, False) else ""  # a name may be a secret too
        fresh = [place | {"member": shown, "start": 0, "end": 0} for place in found]
        places += [place for place in fresh if place not in places]
        if any(place["kind"] == NOT_CHECKED for place in found):
            break
    return places


def has_compressed_content(stream: IO[bytes]) -> bool:
    stream.seek(0)
    piece = stream.read(PIECE)
    if wide_codec(piece):
        return False
    if _COMPRESSED.match(piece):
        return True
    while piece:
        if is_binary(sample := piece[-4096:]) and len(zlib.compress(sample, 1)) > 0.95 * len(sample):
            return True
        piece = stream.read(PIECE)
    return False


def _with_office_text(members: Iterator[Member]) -> Iterator[Member]:
    """A document's markup falls inside words, wherever the style or the spelling check changes."""
    for name, member in members:
        if _OFFICE_PART.search(name):
            with tempfile.SpooledTemporaryFile(PIECE) as text:
                _write_without_markup(member, text)
                yield name, text
        yield name, member


def _write_without_markup(part: IO[bytes], into: IO[bytes]) -> None:
    part.seek(0)
    unfinished = b""
    while piece := part.read(PIECE):
        whole, bracket, rest = piece.rpartition(b">")
        markup, unfinished = (unfinished + whole + bracket, rest) if bracket else (unfinished + rest, b"")
        words = _TAG.sub(b"", _OFFICE_SPACE.sub(b" ", _OFFICE_BREAK.sub(b"\n", markup)))
        into.write(html.unescape(words.decode(errors="replace")).encode())
    into.write(unfinished)


def _places(stream: IO[bytes], find: Finder, stop_at: float, encoding: str, most: int) -> list[Json]:
    """It reads to the end even when it has enough, since a Switchboard token further on refuses the file."""
    spans: list[Span] = []
    for span in find_spans(stream, find, stop_at):
        if len(spans) < most and (not spans or span.start >= spans[-1].end):
            spans.append(span)
    decoder = codecs.getincrementaldecoder(encoding or "latin-1")("replace")
    places, line, characters = [], 1, 0

    def advance_to(offset: int) -> None:
        nonlocal line, characters
        while data := stream.read(min(PIECE, offset - stream.tell())):
            text = decoder.decode(data)
            line, characters = line + text.count("\n"), characters + len(text)

    stream.seek(0)
    for span in spans:
        advance_to(span.start)
        place = {"kind": span.kind, "line": line, "start": characters}
        advance_to(span.end)
        places.append(place | {"end": characters})
    return places
