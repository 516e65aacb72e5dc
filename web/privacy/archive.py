"""Writes a ZIP archive as it is sent, holding one batch of rows or one chunk of a file at a time."""

import io
import zipfile
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse
from django.utils import timezone

from privacy.export.contents import Entry


class _Written(io.RawIOBase):
    """It cannot seek, so `zipfile` puts each entry's size after its content."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, piece: Any) -> int:
        self._pieces.append(bytes(piece))
        return len(piece)

    def take(self) -> bytes:
        taken, self._pieces = b"".join(self._pieces), []
        return taken


def _zipped(entries: Iterable[Entry]) -> Iterator[bytes]:
    """After a failure the archive's directory is never sent, so a part cannot pass for the whole."""
    written, now = _Written(), timezone.now().timetuple()[:6]
    with zipfile.ZipFile(written, "w") as archive:
        for path, chunks in entries:
            about = zipfile.ZipInfo(path, now)
            about.compress_type, about.external_attr = zipfile.ZIP_DEFLATED, 0o600 << 16
            with archive.open(about, "w", force_zip64=True) as entry:
                for chunk in chunks:
                    entry.write(chunk)
                    yield written.take()
    yield written.take()


def stream_archive(entries: Iterable[Entry], name: str) -> StreamingHttpResponse:
    pieces = filter(None, _zipped(entries))

    # Under ASGI, Django would read an ordinary iterator to its end before sending any of it.
    async def stream() -> AsyncIterator[bytes]:
        while piece := await sync_to_async(lambda: next(pieces, b""))():
            yield piece

    headers = {"Content-Disposition": f'attachment; filename="{name}.zip"'}
    return StreamingHttpResponse(stream(), "application/zip", headers=headers)
