"""Locks that belong to no row. SQLite needs none: its transactions already take turns."""

from enum import IntEnum

from django.db import connection


class Lock(IntEnum):
    MIGRATIONS = 0x5B02
    ONLY_SERVER = 0x5B03
    ATTEMPT = 0x5B04
    SEARCH_INDEX = 0x5B05


def lock_until_commit(lock: Lock, key: str) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s, hashtext(%s))", [int(lock), key])
