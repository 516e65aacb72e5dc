"""Refuses a second server where two could not wake each other's listeners."""

import contextlib
from collections.abc import Iterator

import psycopg
from django.conf import settings
from django.core.management.base import CommandError
from django.db import connection
from filelock import FileLock, Timeout

from core.locks import Lock

_PATIENCE_SECONDS = 2  # for a predecessor that is just stopping


@contextlib.contextmanager
def only_server() -> Iterator[None]:
    if connection.vendor == "sqlite":
        try:
            held = FileLock(f"{settings.DATABASES['default']['NAME']}.serve.lock").acquire(_PATIENCE_SECONDS)
        except Timeout:
            message = (
                "Another server is using this SQLite file. Stop it, or use DATABASE_URL and REDIS_URL to run several."
            )
            raise CommandError(message) from None
        with held:
            yield
    elif settings.REDIS_URL:
        yield
    else:
        connection.ensure_connection()
        with contextlib.closing(psycopg.connect(**connection.get_connection_params(), autocommit=True)) as holder:
            holder.execute(f"SET lock_timeout = '{_PATIENCE_SECONDS}s'")
            try:
                holder.execute("SELECT pg_advisory_lock(%s)", [int(Lock.ONLY_SERVER)])
            except psycopg.errors.LockNotAvailable:
                raise CommandError(
                    "Another server is using this database. To run several, set REDIS_URL on all."
                ) from None
            yield
