"""Opens zip, tar, gzip, bzip2 and xz files, which are known by their bytes, within limits on what that may cost."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

MOST_BYTES = 100 * 2**20  # unpacked, in all
MOST_MEMBERS = 5_000
MOST_LAYERS = 5  # a .tar.gz has two
# Inspecting costs far more than unpacking, so a small upload may not unpack to the most.
_GROWTH = 200
_ALWAYS_ALLOWED = 16 * 2**20
_CHUNK = 2**20

Member = tuple[str, IO[bytes]]


class _PastLimits(Exception):
    pass


class Unpacking:
    """One pass through an archive and those inside it."""

    def __init__(self, size: int, *, share: float = 1) -> None:
        self._bytes_left = share * min(MOST_BYTES, max(_ALWAYS_ALLOWED, _GROWTH * size))
        self._members_left = share * MOST_MEMBERS
        self._seconds_left = share * 0.3  # and more for each byte and member, so only endless headers use it up
        self._since = time.thread_time()
        self.is_damaged = False  # or encrypted, or packed by a method that is not read here
        self.is_past_limits = False

    def members(self, stream: IO[bytes], path: str = "", layer: int = 1) -> Iterator[Member]:
        """Each member that can be read, to any depth, and each archive's names and comments as one more."""
        open_members = _opener_of(stream)
        if open_members is None:
            self._check_time()
            yield path, stream
            self._since = time.thread_time()  # the reader's time does not count
            return
        try:
            if layer > MOST_LAYERS:
                raise _PastLimits
            if open_members is _tar:  # its members are in bytes that were counted already
                self._bytes_left += stream.seek(0, io.SEEK_END)
            stream.seek(0)
            for name, open_member in open_members(_Watched(stream, self._check_time)):
                with tempfile.SpooledTemporaryFile(_CHUNK) as member:
                    self._unpack(open_member, member)
                    yield from self.members(member, f"{path}/{name}".strip("/"), layer + 1)
                if self.is_past_limits:
                    return
        except Exception as error:
            self._note(error)

    def _unpack(self, open_member: Callable[[], Any], into: IO[bytes]) -> None:
        """As much as can be read, since half a file may hold a whole key."""
        self._members_left -= 1
        self._seconds_left += 0.001
        try:
            member = open_member()
            while chunk := member.read1(_CHUNK // 4):
                self._bytes_left -= into.write(chunk)
                self._seconds_left += len(chunk) / 5e6
                if self._bytes_left < 0:
                    raise _PastLimits
            if self._members_left < 0:
                raise _PastLimits
        except Exception as error:
            self._note(error)

    def _note(self, error: Exception) -> None:
        # On bad input the standard library raises errors of a dozen kinds.
        self.is_past_limits |= isinstance(error, _PastLimits) or self._members_left < 0
        self.is_damaged |= not isinstance(error, _PastLimits)

    def _check_time(self) -> None:
        now = time.thread_time()
        self._seconds_left, self._since = self._seconds_left - (now - self._since), now
        if self._seconds_left < 0:
            raise _PastLimits


class _Watched:
    """A stream for a parser, which would otherwise read an index or a header of any size into memory."""

    def __init__(self, stream: IO[bytes], check_time: Callable[[], None]) -> None:
        self._stream, self._check_time = stream, check_time
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable

    def read(self, size: int = -1) -> bytes:
        self._check_time()
        if size > _CHUNK:
            raise _PastLimits
        return self._stream.read(size if size >= 0 else _CHUNK)


_Entries = Iterator[tuple[str, Callable[[], Any]]]


def _zip(stream: Any) -> _Entries:
    with zipfile.ZipFile(stream) as archive:
        entries = archive.infolist()
        yield "", lambda: _listing([*(each.orig_filename for each in entries), archive.comment.decode("latin-1")])
        for entry in entries:
            yield entry.filename, partial(_open_in_zip, archive, entry)


def _open_in_zip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise NotImplementedError  # zipfile puts no bound on what one read of the other methods unpacks
    return archive.open(entry)


def _tar(stream: Any) -> _Entries:
    names = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for entry in archive:
            names.write(_listing([entry.name, entry.linkname, *entry.pax_headers.values()]).read())
            if names.tell() > _CHUNK:
                raise _PastLimits
            yield entry.name, partial(archive.extractfile, entry) if entry.isfile() else io.BytesIO
    yield "", lambda: io.BytesIO(names.getvalue())
    stream.seek(archive.offset)  # a reader stops at the end marker or a damaged header, but more may follow
    while rest := stream.read(_CHUNK):
        yield "", partial(io.BytesIO, rest)


def _listing(names: list[str]) -> io.BytesIO:
    return io.BytesIO("".join(f"{name}\n" for name in names).encode(errors="replace"))


def _compressed(open_stream: Callable[[Any], Any]) -> Callable[[Any], _Entries]:
    return lambda stream: iter([("", partial(open_stream, stream))])


_OPENERS = [
    (re.compile(rb".{257}ustar(?:\x0000|  \0)", re.DOTALL), _tar),
    (re.compile(rb"PK\x03\x04"), _zip),
    (re.compile(rb"\x1f\x8b\x08"), _compressed(lambda stream: gzip.GzipFile(fileobj=stream, mode="rb"))),
    (re.compile(rb"BZh[1-9]1AY&SY"), _compressed(bz2.BZ2File)),
    (re.compile(rb"\xfd7zXZ\0"), _compressed(lzma.LZMAFile)),
]


def _opener_of(stream: IO[bytes]) -> Callable[[Any], _Entries] | None:
    stream.seek(0)
    head = stream.read(512)
    known = next((opener for start, opener in _OPENERS if start.match(head)), None)
    return known or (_zip if zipfile.is_zipfile(stream) else None)  # a program may come before a zip


def is_archive(stream: IO[bytes]) -> bool:
    return _opener_of(stream) is not None


def is_tar(stream: IO[bytes]) -> bool:
    return _opener_of(stream) is _tar
