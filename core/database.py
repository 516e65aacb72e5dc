"""Runs database work for the event loop, on a few long-lived threads."""

import asyncio
import functools
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

from django.conf import settings
from django.db import Error, connection

T = TypeVar("T")

_CHECK_AFTER_IDLE_SECONDS = 1
_thread = threading.local()


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(settings.DATABASE_THREADS, thread_name_prefix="database")


class Cancellation:
    """Lets the event loop tell work on a database thread that its client no longer wants the reply."""

    __slots__ = ("requested",)

    def __init__(self) -> None:
        self.requested = False


class Cancelled(Exception):
    """Raised inside a transaction, so that it rolls back."""


def check_not_cancelled() -> None:
    if _thread.__dict__.get("cancellation") and _thread.cancellation.requested:
        raise Cancelled


def _run(work: Callable[[], T], cancellation: Cancellation) -> T:
    # A connection that sat idle may have outlived a restart of the database.
    idle = time.monotonic() - getattr(_thread, "used_at", 0)
    if idle > _CHECK_AFTER_IDLE_SECONDS and connection.connection is not None and not connection.is_usable():
        connection.close()
    _thread.cancellation = cancellation
    try:
        return work()
    except Error:
        connection.close()
        raise
    finally:
        _thread.used_at = time.monotonic()


async def in_database(work: Callable[[], T], cancellation: Cancellation | None = None) -> T:
    """If the caller is cancelled, work that has not started never does, and work under way can find out."""
    cancellation = cancellation or Cancellation()
    try:
        return await asyncio.get_running_loop().run_in_executor(_threads(), _run, work, cancellation)
    except asyncio.CancelledError:
        cancellation.requested = True
        raise


def scrub_log() -> None:
    """Empties SQLite's write-ahead log, which keeps old copies of erased rows. It gives up on a long reader."""
    if connection.vendor == "sqlite":
        with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=0.5)) as impatient:
            impatient.execute("PRAGMA wal_checkpoint(TRUNCATE)")
