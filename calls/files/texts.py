"""Shows text files. Inspection and redaction read bytes, so a wrong encoding here can neither hide nor change any."""

import codecs
import contextlib
import io
from collections.abc import Iterator
from typing import IO

from django.core.files.storage import default_storage

from calls.models import File
from core.inspection.streams import PIECE, count_controls, wide_codec


def encoding_of(stream: IO[bytes]) -> str:
    """What a byte order mark says, else UTF-8 if it is valid, else Windows-1252. Empty if it is not text."""
    stream.seek(0)
    piece = stream.read(PIECE)
    if codec := wide_codec(piece):
        return codec[:6]  # with no byte order in its name, a codec reads the mark and leaves it out
    if count_controls(piece) + piece.count(0) > len(piece) // 20:
        return ""
    stream.seek(0)
    try:
        for _text in codecs.iterdecode(iter(lambda: stream.read(PIECE), b""), "utf-8"):
            pass  # in pieces, since a file may be too large to hold
    except UnicodeDecodeError:
        return "windows-1252"
    return "utf-8"


@contextlib.contextmanager
def text_of(file: File) -> Iterator[IO[str]]:
    with default_storage.open(file.public_id) as stream:
        text = io.TextIOWrapper(stream, file.encoding, errors="replace", newline="")
        try:
            yield text
        finally:
            text.detach()  # the storage closes its own stream


def read_text(file: File, offset: int, most: int) -> str:
    """Up to `most` characters, from character `offset`."""
    with text_of(file) as text:
        while offset and (skipped := text.read(min(offset, PIECE))):
            offset -= len(skipped)
        return text.read(most)
