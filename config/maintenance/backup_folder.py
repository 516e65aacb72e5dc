"""A backup is written under another name and renamed once whole, so that a part is never taken for one."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from config import environment
from core.disk import sync

_DRAFT = ".incomplete-backup-"


@contextlib.contextmanager
def new_backup_folder(folder: Path) -> Iterator[Path]:
    """Gives the folder to write in. Backups of one installation take turns."""
    with _lock():
        _delete_draft()
        if folder.exists():
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(folder))
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=_DRAFT, dir=folder.parent.absolute()))
        try:
            _note().write_text(str(draft))
            yield draft
            for path in (*draft.iterdir(), draft):
                sync(path)
            draft.rename(folder)
            sync(folder.parent)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            _note().unlink(missing_ok=True)


def delete_unfinished_backup() -> None:
    """What a killed `backup` left, unless one is running now."""
    if _note().exists():
        with contextlib.suppress(Timeout, OSError), _lock().acquire(timeout=0):
            _delete_draft()


def _delete_draft() -> None:
    with contextlib.suppress(OSError):
        if (draft := Path(_note().read_text())).name.startswith(_DRAFT):
            shutil.rmtree(draft, ignore_errors=True)
        _note().unlink()


def _note() -> Path:
    return environment.data_path() / "unfinished_backup"


def _lock() -> FileLock:
    return FileLock(environment.data_path() / "backup.lock")
