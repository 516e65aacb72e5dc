"""Runs database work for the event loop, on two sets of threads, so that no tenant waits for another.

All work starts on the *quick* threads, which serve `talk`, `check` and `listen` and never wait long. Work that meets a
locked row, or says that it is slow, is rolled back and run again on the *slow* threads, two to a tenant.
"""

import asyncio
import functools
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from weakref import WeakValueDictionary

from django.conf import settings
from django.db import Error, OperationalError, connection
from psycopg.errors import LockNotAvailable

from core import timeouts

T = TypeVar("T")

_CHECK_AFTER_IDLE_SECONDS = 1
SLOW_THREADS = 10
_SLOW_THREADS_PER_TENANT = 2


class Job:
    """What the event loop and a database thread tell each other about one request."""

    __slots__ = ("cancelled", "tenant")

    def __init__(self) -> None:
        self.cancelled = False  # its client no longer wants the reply
        self.tenant: int | None = None  # the organisation, once the work knows it


class Cancelled(Exception):
    """Raised inside a transaction, so that it rolls back."""


class _TooSlow(Exception):
    """The work must start again on a slow thread."""


class _Thread(threading.local):
    job: Job | None = None
    is_quick = False
    used_at = 0.0


_thread = _Thread()
_slow_turns: WeakValueDictionary[int | None, asyncio.Semaphore] = WeakValueDictionary()


def check_not_cancelled() -> None:
    if _thread.job and _thread.job.cancelled:
        raise Cancelled


def leave_quick_thread() -> None:
    """Call it before work that grows with a tenant's data. What is not yet committed is undone, and runs again."""
    if _thread.is_quick:
        raise _TooSlow


async def in_database(work: Callable[[], T], job: Job | None = None, *, seconds: float = timeouts.REQUEST) -> T:
    """`work` must be safe to run again after a rollback. Past `seconds`, as when the database is frozen, it fails.

    If the caller is cancelled, work that has not started never does, and work under way can find out.
    """
    job = job or Job()
    try:
        async with asyncio.timeout(seconds):
            try:
                return await asyncio.get_running_loop().run_in_executor(_quick_threads(), _run_quick, work, job)
            except _TooSlow:
                return await _on_slow_thread(work, job)
    except asyncio.CancelledError:
        job.cancelled = True
        raise
    except TimeoutError:
        job.cancelled = True
        raise OperationalError("The database did not answer in time.") from None


async def _on_slow_thread(work: Callable[[], T], job: Job) -> T:
    loop = asyncio.get_running_loop()
    turns = _slow_turns.setdefault(job.tenant, asyncio.Semaphore(_SLOW_THREADS_PER_TENANT))
    await turns.acquire()
    running = _slow_threads().submit(_run_slow, work, job)
    # When the thread is free, which may be after the caller has gone.
    running.add_done_callback(lambda _: loop.call_soon_threadsafe(turns.release))
    return await asyncio.wrap_future(running)


@functools.cache
def _quick_threads() -> ThreadPoolExecutor:
    def mark() -> None:
        _thread.is_quick = True
        timeouts.use_short_lock_timeout()

    return ThreadPoolExecutor(settings.DATABASE_THREADS, thread_name_prefix="quick", initializer=mark)


@functools.cache
def _slow_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(SLOW_THREADS, thread_name_prefix="slow")


def _run_quick(work: Callable[[], T], job: Job) -> T:
    # These threads keep their connections, and one that sat idle may have outlived a restart of the database.
    idle = time.monotonic() - _thread.used_at
    if idle > _CHECK_AFTER_IDLE_SECONDS and connection.connection is not None and not connection.is_usable():
        connection.close()
    _thread.job = job
    try:
        return work()
    except Error as error:
        if isinstance(error.__cause__, LockNotAvailable):
            raise _TooSlow from None
        connection.close()
        raise
    finally:
        _thread.used_at = time.monotonic()


def _run_slow(work: Callable[[], T], job: Job) -> T:
    _thread.job = job
    try:
        return work()
    finally:
        if connection.vendor != "sqlite" or connection.errors_occurred:
            connection.close()  # back to the pool
