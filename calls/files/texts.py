"""Shows text files. Inspection and redaction read bytes, so a wrong encoding here can neither hide nor change any."""

import contextlib
import io
from collections.abc import Iterator
from typing import IO

from bs4 import UnicodeDammit
from django.core.files.storage import default_storage

from calls.models import File
from core.inspection.streams import PIECE, count_controls, wide_codec

_CONTINUATIONS = bytes(range(0x80, 0xC0))  # the later bytes of a character in UTF-8


def encoding_of(stream: IO[bytes]) -> str:
    """Empty if it is not text."""
    stream.seek(0)
    piece = stream.read(PIECE)
    if codec := wide_codec(piece):
        return codec[:6]  # with no byte order in its name, a codec reads the mark and leaves it out
    if count_controls(piece) + piece.count(0) > len(piece) // 20:
        return ""
    # ASCII says nothing, so the first piece with more decides, up to the end of its last character.
    while piece.isascii() and (following := stream.read(PIECE)):
        piece = following
    rest = stream.read(3)
    piece += rest.removesuffix(rest.lstrip(_CONTINUATIONS))
    return str(UnicodeDammit(piece or b" ", user_encodings=["utf-8", "windows-1252", "latin-1"]).original_encoding)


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
