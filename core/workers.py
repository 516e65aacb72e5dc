"""Processes for work that would hold the server's GIL: inspecting files and long lines, patterns, and pictures.

Each is the standard library's pool of one, so that killing a job breaks no other. They start when first needed, and
run at a low priority. Outside `switchboard serve`, work is done where it is asked for.
"""

import contextlib
import multiprocessing
import os
import queue
import resource
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import IO, TypeVar

from django.conf import settings

T = TypeVar("T")
_MOST = max(5, os.cpu_count() or 1)  # an organisation can keep three busy: one with an upload, and two with lines
_MEMORY_BYTES = 2 * 2**30
_free: queue.LifoQueue[ProcessPoolExecutor | None] = queue.LifoQueue()  # the last used is the likeliest to be running
_is_on = threading.Event()


class JobKilled(Exception):
    """It ran out of time or memory."""


def turn_on() -> None:
    for _ in range(_MOST):
        _free.put(None)
    _is_on.set()


def turn_off() -> None:
    """Or exiting would wait for jobs that nobody wants any more."""
    for worker in multiprocessing.active_children():
        worker.kill()


def _prepare_worker() -> None:
    def end_with_the_server() -> None:
        if server := multiprocessing.parent_process():
            server.join()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the server ends its workers
    threading.Thread(target=end_with_the_server, daemon=True).start()
    settings.configure(USE_I18N=False)
    os.nice(5)  # any lower, and a busy server would starve its jobs past their deadlines
    with contextlib.suppress(ValueError, OSError):  # macOS may refuse it
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))


def _within(seconds: int, work: Callable[[], T]) -> T:
    signal.alarm(seconds)  # with no handler it kills the process, even inside a library's own code
    try:
        return work()
    finally:
        signal.alarm(0)


def run(work: Callable[[], T], *, seconds: int) -> T:
    """`work` and its result are pickled, and it has no database. Callers take turns by organisation."""
    if not _is_on.is_set():
        return work()
    try:
        pool = _free.get(timeout=seconds)
    except queue.Empty:
        raise JobKilled from None
    try:
        pool = pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare_worker)
        return pool.submit(_within, seconds, work).result()
    except (BrokenExecutor, MemoryError):
        pool = None
        raise JobKilled from None
    finally:
        _free.put(pool)


def run_on(stream: IO[bytes], work: Callable[[IO[bytes]], T], *, seconds: int) -> T:
    """The bytes go by a private file, which loses its name as soon as the worker has opened it."""
    stream.seek(0)
    if not _is_on.is_set():
        return work(stream)
    with tempfile.NamedTemporaryFile(delete=False) as copy:
        try:
            shutil.copyfileobj(stream, copy)
            copy.flush()
            return run(partial(_with_file, Path(copy.name), work), seconds=seconds)
        finally:
            Path(copy.name).unlink(missing_ok=True)


def _with_file(path: Path, work: Callable[[IO[bytes]], T]) -> T:
    with path.open("rb") as stream:
        path.unlink()
        return work(stream)
