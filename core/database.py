"""Runs database work for the event loop, on two sets of threads, so that no tenant waits for another.

All work starts on the *quick* threads, which serve `talk`, `check` and `listen` and never wait long. Work that meets a
locked row, or says that it is slow, is rolled back and run again on the *slow* threads, two to a tenant.
"""

import asyncio
import contextlib
import functools
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from django.conf import settings
from django.db import Error, OperationalError, connection, transaction
from psycopg.errors import LockNotAvailable

from core import timeouts

T = TypeVar("T")

_CHECK_AFTER_IDLE_SECONDS = 1
_MOST_IN_A_COMMIT = 8
_GAP_SECONDS = 0.001  # between shared commits, so that other writers get SQLite's lock too
SLOW_THREADS = 10
_SLOW_THREADS_PER_TENANT = 2


class Job:
    """What the event loop and a database thread tell each other about one request."""

    __slots__ = ("cancelled", "shares_commit", "tenant")

    def __init__(self) -> None:
        self.shares_commit = False  # on SQLite. Such work must remember nothing of a commit, which may yet be undone.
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
_sharing: deque[tuple[Callable[[], Any], Job, Future[Any]]] = deque()  # on SQLite, whose one quick thread empties it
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
                return await asyncio.wrap_future(_on_quick_thread(work, job))
            except _TooSlow:
                return await _on_slow_thread(work, job)
    except asyncio.CancelledError:
        job.cancelled = True
        raise
    except TimeoutError:
        job.cancelled = True
        raise OperationalError("The database did not answer in time.") from None


def _on_quick_thread(work: Callable[[], T], job: Job) -> Future[T]:
    if not (job.shares_commit and "sqlite" in settings.DATABASES["default"]["ENGINE"]):
        return _quick_threads().submit(_run_quick, work, job)
    _sharing.append((work, job, future := Future[T]()))
    _quick_threads().submit(_run_sharing)
    return future


def _run_sharing() -> None:
    """Work that has arrived together pays for one commit. If any of it fails, all is undone, and each runs alone."""
    waiting = [_sharing.popleft() for _ in range(min(len(_sharing), _MOST_IN_A_COMMIT))]
    group = [(work, job, future) for work, job, future in waiting if future.set_running_or_notify_cancel()]
    results = _in_one_commit([(work, job) for work, job, _ in group]) if len(group) > 1 else []
    for place, (work, job, future) in enumerate(group):
        try:
            if job.cancelled and not results:
                raise Cancelled
            future.set_result(results[place] if results else _run_quick(work, job))
        except BaseException as error:
            future.set_exception(error)
    if results and _sharing:
        time.sleep(_GAP_SECONDS)


def _in_one_commit(group: list[tuple[Callable[[], Any], Job]]) -> list[Any]:
    """Gives no results unless it has committed."""
    results, committed = [], []
    with contextlib.suppress(Exception), transaction.atomic():
        transaction.on_commit(lambda: committed.append(True))
        for work, job in group:
            _thread.job = job
            results.append(work())
            if transaction.get_rollback():
                break
    return results if committed else []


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
