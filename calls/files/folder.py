"""Files in a folder, which is the default."""

import os
from pathlib import Path

from django.core.files import File
from django.core.files.storage import FileSystemStorage

from core.disk import sync

_CHUNK_BYTES = 2**20


class FolderStorage(FileSystemStorage):
    """Private, and on the disk before it returns, like the commit that follows."""

    def __init__(self, location: Path) -> None:
        super().__init__(location)
        self.folder = location

    def _save(self, name: str, content: "File[bytes]") -> str:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self.path(name), "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            for chunk in content.chunks(_CHUNK_BYTES):
                file.write(chunk)
                file.flush()
                os.fsync(file.fileno())  # a little at a time, since a commit on the same disk waits for it
        sync(self.folder)
        return name
