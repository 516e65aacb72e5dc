"""Locks that belong to no row."""

import contextlib
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path

from django.db import Error, connection
from filelock import FileLock, Timeout


class Lock(IntEnum):
    MIGRATIONS = 0x5B02
    ONLY_SERVER = 0x5B03
    ATTEMPT = 0x5B04
    SEARCH_INDEX = 0x5B05
    UPLOAD = 0x5B10


def lock_until_commit(lock: Lock, key: str) -> None:
    """SQLite needs none: its transactions already take turns."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s, hashtext(%s))", [int(lock), key])


@contextlib.contextmanager
def try_lock(lock: Lock, key: str) -> Iterator[bool]:
    """Whether it was free. It ends with its process, and so tells work under way from work that was cut short."""
    if connection.vendor == "sqlite":
        path = Path(f"{connection.settings_dict['NAME']}.{lock.name.lower()}-{key}.lock")
        try:
            held = FileLock(path).acquire(timeout=0)
        except Timeout:
            yield False
            return
        with held:
            try:
                yield True
            finally:
                path.unlink(missing_ok=True)
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_lock(%s, hashtext(%s))", [int(lock), key])
        is_free = cursor.fetchone()[0]
    try:
        yield is_free
    finally:
        if is_free:
            with contextlib.suppress(Error), connection.cursor() as cursor:  # a lost connection has freed it
                cursor.execute("SELECT pg_advisory_unlock(%s, hashtext(%s))", [int(lock), key])
