"""Runs a statement of `core.batches` on PostgreSQL, through psycopg's own wrapper of libpq.

A cursor lets go of the GIL several times for each statement, and each time another thread is woken to take it. This
lets go once. The transaction and the connection stay Django's.
"""

import threading
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import psycopg.abc
from psycopg.adapt import AdaptersMap, PyFormat, Transformer
from psycopg.pq import DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult
from psycopg.types.datetime import TimestamptzLoader

_STATEMENTS_KEPT = 200  # on each connection; a list of another length makes another statement

_prepared: WeakKeyDictionary[psycopg.Connection[Any], dict[str, bytes]] = WeakKeyDictionary()
_thread = threading.local()


def run(driver: psycopg.Connection[Any], sql: str, values: Sequence[Any]) -> list[Any]:
    transformer = _transformer(driver)
    parameters: Any = transformer.dump_sequence(values, [PyFormat.TEXT] * len(values))  # None among them is NULL
    if not driver.autocommit and driver.pgconn.transaction_status == TransactionStatus.IDLE:
        _checked(driver.pgconn.exec_(b"BEGIN"))  # psycopg puts it off until its first statement
    result = _checked(driver.pgconn.exec_prepared(_name_of(driver, sql), parameters))
    if not result.ntuples:
        return []
    transformer.set_pgresult(result)
    return transformer.load_rows(0, result.ntuples, tuple)


def _transformer(driver: psycopg.Connection[Any]) -> psycopg.abc.Transformer:
    """Converts values as Django's connections do. One may not be shared between threads."""
    if not hasattr(_thread, "transformer"):
        adapters = AdaptersMap(driver.adapters)
        adapters.register_loader("timestamptz", TimestamptzLoader)  # Django's is written in Python
        _thread.transformer = Transformer(adapters)
    transformer: psycopg.abc.Transformer = _thread.transformer
    return transformer


def _name_of(driver: psycopg.Connection[Any], sql: str) -> bytes:
    """Prepares the statement at its first use on this connection."""
    names = _prepared.setdefault(driver, {})
    if sql not in names:
        if not names or len(names) >= _STATEMENTS_KEPT:  # behind a pooler, another client may have left some
            _checked(driver.pgconn.exec_(b"DEALLOCATE ALL"))
            names.clear()
        name = b"switchboard_%d" % len(names)
        _checked(driver.pgconn.prepare(name, sql.encode()))
        names[sql] = name
    return names[sql]


def _checked(result: PGresult) -> PGresult:
    if result.status in (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK):
        return result
    state = (result.error_field(DiagnosticField.SQLSTATE) or b"").decode()
    try:
        kind = psycopg.errors.lookup(state)
    except KeyError:  # a lost connection has no code
        kind = psycopg.OperationalError
    raise kind(result.get_error_message())
