"""Copies SQLite's write-ahead log into the database, in place of SQLite's automatic checkpoints.

Before 3.51.3, SQLite can lose commits if a writer rewinds the log just as a checkpoint starts on another connection
(https://sqlite.org/wal.html#walresetbug). A writer rewinds only a log that has been copied to its end. So checkpoints
take turns here, and each first commits a write of its own: nobody can then rewind until that checkpoint has copied it.
"""

import logging
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from django.db import connection as default_connection
from filelock import FileLock, Timeout

logger = logging.getLogger(__name__)

LOG_BYTES = 16 * 2**20  # a log is checkpointed when it passes this size, and is cut back to it when next rewound

# For every connection. `secure_delete` overwrites an erased secret, where SQLite would only unlink it. Without
# `fullfsync`, macOS reports a commit while it is still in the drive's cache.
PRAGMAS = (
    "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON; "
    f"PRAGMA wal_autocheckpoint=0; PRAGMA journal_size_limit={LOG_BYTES}"
)

# In seconds.
_LOOK_EVERY = 0.25
_RETRY_AFTER = 2
_WAIT_FOR_TURN = 0.5
_WAIT_FOR_READERS = 0.1  # writers wait meanwhile

_watched: set[str] = set()
_to_scrub: set[str] = set()
_starting = threading.Lock()


def watch_log(connection: Any, **signal: Any) -> None:
    """Runs whenever a connection is opened. The first one to a SQLite file starts the thread that checkpoints it."""
    if connection.vendor == "sqlite":
        path = str(connection.settings_dict["NAME"])
        with _starting:
            if path not in _watched:
                _watched.add(path)
                threading.Thread(target=_watch, args=[path], name="checkpoints", daemon=True).start()


def scrub_log() -> None:
    """Empties the log, which keeps old copies of erased rows. If a long reader is in the way, it is done later."""
    if default_connection.vendor == "sqlite":
        _scrub(str(default_connection.settings_dict["NAME"]))


def scrub_log_soon() -> None:
    """For work in batches, which would otherwise hold up writers after each."""
    if default_connection.vendor == "sqlite":
        _to_scrub.add(str(default_connection.settings_dict["NAME"]))


def _scrub(path: str) -> bool:
    _to_scrub.discard(path)
    if not (is_done := _checkpoint(path, "TRUNCATE")):
        _to_scrub.add(path)
    return is_done


def _watch(path: str) -> None:
    while True:
        is_done = _scrub(path) if path in _to_scrub else _log_size(path) <= LOG_BYTES or _checkpoint(path, "RESTART")
        time.sleep(_LOOK_EVERY if is_done else _RETRY_AFTER)


def _log_size(path: str) -> int:
    try:
        return Path(f"{path}-wal").stat().st_size
    except OSError:
        return 0


def _checkpoint(path: str, mode: str) -> bool:
    """Whether it got to the end of the log."""
    try:
        with (
            FileLock(f"{path}.checkpoint.lock", timeout=_WAIT_FOR_TURN),
            closing(sqlite3.connect(path, timeout=_WAIT_FOR_TURN, isolation_level=None)) as database,
        ):
            database.executescript(PRAGMAS)
            _write_then_copy(database, "PASSIVE")  # most of the work, while writers carry on
            return _write_then_copy(database, mode)
    except Timeout:
        return False
    except (OSError, sqlite3.Error) as error:
        if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
            logger.warning("SQLite's write-ahead log could not be checkpointed, and will be tried again: %s", error)
        return False


def _write_then_copy(database: sqlite3.Connection, mode: str) -> bool:
    database.execute(f"PRAGMA busy_timeout = {int(_WAIT_FOR_TURN * 1000)}")
    database.execute("PRAGMA user_version = 0")  # nothing uses this number, and setting it always writes a page
    database.execute(f"PRAGMA busy_timeout = {int(_WAIT_FOR_READERS * 1000)}")
    was_blocked, _, _ = database.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
    return not was_blocked
