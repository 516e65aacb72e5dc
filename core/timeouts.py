"""How long anything may wait on the database. A door answers `unavailable` when one of these runs out."""

import sqlite3
import threading
import time
from collections.abc import Callable
from typing import Any

from django.db import OperationalError
from django.db import connection as default_connection

# In seconds.
QUICK_LOCK = 0.02  # on the threads that serve `talk`; the work then waits on a slow thread
LOCK = 4
STATEMENT = 10
IDLE_TRANSACTION = 10  # how long a frozen server can keep a call locked
SQLITE_WRITE_LOCK = 10
REQUEST = 15  # kept by this process, for a database that is too frozen to keep the others

_SQLITE_BUSY_MS = 8  # each try for the write lock
_SQLITE_STEPS = 200_000  # of its virtual machine between two looks at the clock: a few milliseconds


class _Thread(threading.local):
    lock: float = LOCK
    deadline = float("inf")  # of the statement that SQLite is running


_thread = _Thread()
_no_talk_waits = threading.Event()
_no_talk_waits.set()


def use_short_lock_timeout() -> None:
    """For this thread's connections from now on."""
    _thread.lock = QUICK_LOCK


def lift(**signal: Any) -> None:
    """For this thread's connection until it closes. Migrations and whole-record checks take as long as they take."""
    default_connection.ensure_connection()
    if default_connection.vendor == "sqlite":
        default_connection.connection.set_progress_handler(None, 0)
    else:
        _set(default_connection, lock_timeout=0, statement_timeout=0, idle_in_transaction_session_timeout=0)


def apply(connection: Any, **signal: Any) -> None:
    """Runs whenever a connection is opened or taken from the pool. PgBouncer would refuse these as start-up options."""
    if connection.vendor == "sqlite":
        _limit_sqlite_statements(connection)
        return
    _set(
        connection,
        lock_timeout=round(1000 * _thread.lock),
        statement_timeout=1000 * STATEMENT,
        idle_in_transaction_session_timeout=1000 * IDLE_TRANSACTION,
        plan_cache_mode="force_generic_plan",  # or a prepared statement may be planned again for every call
    )


def _set(connection: Any, **values: object) -> None:
    with connection.cursor() as cursor:
        cursor.execute("; ".join(f"SET {name} = {value}" for name, value in values.items()))


def run_on_sqlite(run: Callable[..., Any], *statement: Any) -> Any:
    """Asks for the write lock again and again, since SQLite's own waits grow to 100 ms each and oversleep.

    That lock keeps no queue, so a tenant's writers could pass it among themselves. They let a waiting `talk` by.
    """
    give_up_at, is_quick, has_waited = time.monotonic() + SQLITE_WRITE_LOCK, _thread.lock == QUICK_LOCK, False
    try:
        while True:
            if not is_quick and statement[0].startswith("BEGIN"):
                _no_talk_waits.wait(give_up_at - time.monotonic())
            _thread.deadline = time.monotonic() + STATEMENT
            try:
                return run(*statement)
            except (sqlite3.OperationalError, OperationalError) as error:
                code = getattr(error.__cause__ or error, "sqlite_errorcode", None)
                if code != sqlite3.SQLITE_BUSY or time.monotonic() > give_up_at:
                    raise
            if has_waited := is_quick:
                _no_talk_waits.clear()
            time.sleep(0.001)
    finally:
        if has_waited:
            _no_talk_waits.set()


def _limit_sqlite_statements(connection: Any) -> None:
    """SQLite has no statement timeout, but lets a callback interrupt one."""
    if run_on_sqlite not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, run_on_sqlite)  # at the front: Django takes temporary ones off the end
    connection.connection.execute(f"PRAGMA busy_timeout = {_SQLITE_BUSY_MS}")
    connection.connection.set_progress_handler(lambda: time.monotonic() > _thread.deadline, _SQLITE_STEPS)
