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
        try:
            held = _sqlite_lock().acquire(_PATIENCE_SECONDS)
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


@contextlib.contextmanager
def no_server() -> Iterator[None]:
    """A running process would go on using the keys that it has loaded."""
    refusal = CommandError("A server or worker is using this database. Stop them all, and run this again.")
    with contextlib.ExitStack() as held:
        if connection.vendor == "sqlite":
            try:
                held.enter_context(_sqlite_lock().acquire(_PATIENCE_SECONDS))
            except Timeout:
                raise refusal from None
        else:
            with connection.cursor() as cursor:
                cursor.execute(
                    "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() "
                    "AND starts_with(application_name, 'switchboard ') "
                    "AND application_name <> current_setting('application_name')"
                )
                if cursor.fetchone():
                    raise refusal
        yield


def _sqlite_lock() -> FileLock:
    return FileLock(f"{settings.DATABASES['default']['NAME']}.serve.lock")
