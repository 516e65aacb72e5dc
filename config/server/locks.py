"""Refuses a second server where two could not wake each other's listeners, and any while keys are replaced."""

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
        advice = "Stop it, or use DATABASE_URL and REDIS_URL to run several."
        with _sqlite_lock(f"Another server is using this SQLite file. {advice}"):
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


@contextlib.contextmanager
def no_server() -> Iterator[None]:
    """A running process would go on using the keys that it has loaded."""
    refusal = "A server or worker is using this database. Stop them all, and run this again."
    if connection.vendor == "sqlite":
        with _sqlite_lock(refusal):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() "
            "AND starts_with(application_name, 'switchboard ') "
            "AND application_name <> current_setting('application_name')"
        )
        if cursor.fetchone():
            raise CommandError(refusal)
    yield


def _sqlite_lock(refusal: str) -> contextlib.AbstractContextManager[object]:
    try:
        return FileLock(f"{settings.DATABASES['default']['NAME']}.serve.lock").acquire(_PATIENCE_SECONDS)
    except Timeout:
        raise CommandError(refusal) from None
