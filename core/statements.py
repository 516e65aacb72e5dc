"""Runs the hot paths' statements straight on the driver, inside whatever transaction Django has open.

On PostgreSQL a round trip costs more than most of these statements do. So each is prepared once, and inside
`batching` statements wait, and travel together when rows are needed or with the commit.
"""

import contextlib
import functools
import select
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg import OperationalError, abc, errors, pq
from psycopg.adapt import PyFormat, Transformer
from psycopg.types.datetime import TimestamptzLoader

_LOST = "The connection to PostgreSQL was lost."
_MOST_PREPARED = 200  # on one connection; lists of every length would otherwise pile up there


@functools.lru_cache(maxsize=1024)
def _for_driver(sql: str, vendor: str, count: int) -> str:
    return sql % tuple("?" if vendor == "sqlite" else f"${n}" for n in range(1, count + 1))


def execute(connection: BaseDatabaseWrapper, sql: str, values: Sequence[Any]) -> Callable[[], list[Any]]:
    """Call the result for the rows. They are as at this point of the transaction, however late they are asked for."""
    if connection.connection is None:
        connection.ensure_connection()
    sql = _for_driver(sql, connection.vendor, len(values))
    with connection.wrap_database_errors:
        if connection.vendor == "sqlite":
            return list(connection.connection.execute(sql, values)).copy
        pipeline = _pipeline_of(connection)
        statement = pipeline.add(sql, values)
        if not pipeline.is_batching:
            pipeline.send()
    return functools.partial(_rows_of, statement, connection)


def _rows_of(statement: "_Statement", connection: BaseDatabaseWrapper) -> list[Any]:
    if statement.result is None:
        _send(connection)
    result, adapters = statement.result, statement.adapters
    assert result is not None, "its transaction failed"
    if not result.ntuples:
        return []
    adapters.set_pgresult(result, set_loaders=adapters.pgresult is None)
    return adapters.load_rows(0, result.ntuples, tuple)


def _send(connection: BaseDatabaseWrapper) -> None:
    with connection.wrap_database_errors:
        _pipeline_of(connection).send()


@contextlib.contextmanager
def batching() -> Iterator[None]:
    """A transaction, in which statements still run in order but a write may fail only at a later one."""
    connection = connections[DEFAULT_DB_ALIAS]
    outermost = connection.get_autocommit()
    with transaction.atomic():
        if connection.vendor == "sqlite":
            yield
            return
        pipeline = _pipeline_of(connection)

        def send_first(run: Callable[..., Any], *statement: Any) -> Any:
            _send(connection)
            return run(*statement)

        was_batching, pipeline.is_batching = pipeline.is_batching, True
        try:
            with connection.execute_wrapper(send_first):  # so the ORM never sees the database without them
                yield
            if outermost and pipeline.waiting and not connection.needs_rollback:
                execute(connection, "COMMIT", ())  # which leaves Django's own with nothing to send
            _send(connection)
        finally:
            pipeline.is_batching = was_batching
            pipeline.waiting.clear()


@dataclass(slots=True)
class _Statement:
    name: bytes | None  # None if it is not prepared
    sql: str
    adapters: abc.Transformer
    values: Sequence[Any]
    result: pq.abc.PGresult | None = None


class _Pipeline:
    """One PostgreSQL connection's prepared statements, and those that are waiting to be sent."""

    def __init__(self, driver: Any) -> None:
        self.driver, self.libpq = driver, driver.pgconn
        self.context = driver.cursor()
        self.context.adapters.register_loader("timestamptz", TimestamptzLoader)  # in C, unlike Django's
        self.prepared: dict[str, tuple[bytes | None, abc.Transformer]] = {}
        self.waiting: list[_Statement] = []
        self.is_batching = False

    def add(self, sql: str, values: Sequence[Any]) -> _Statement:
        if sql not in self.prepared and len(self.prepared) < _MOST_PREPARED:
            new = b"switchboard_%d" % len(self.prepared)
            self._check([self.libpq.prepare(new, sql.encode())])
            self.prepared[sql] = new, Transformer(self.context)
        name, adapters = self.prepared.get(sql) or (None, Transformer(self.context))
        statement = _Statement(name, sql, adapters, adapters.dump_sequence(values, [PyFormat.TEXT] * len(values)))
        self.waiting.append(statement)
        return statement

    def send(self) -> None:
        """Runs all that is waiting in one round trip."""
        batch, self.waiting, libpq = self.waiting, [], self.libpq
        if not batch:
            return
        # psycopg begins only at its own first statement, and commits whatever libpq says is open.
        begin = not self.driver.autocommit and libpq.transaction_status == pq.TransactionStatus.IDLE
        if len(batch) == 1 and batch[0].name and not begin:
            results = [libpq.exec_prepared(batch[0].name, batch[0].values)]  # which sends without the GIL, too
        else:
            results = self._send_together(batch, begin)
        self._check(results)
        for statement, result in zip(batch, results[-len(batch) :], strict=True):
            statement.result = result

    def _send_together(self, batch: list[_Statement], begin: bool) -> list[pq.abc.PGresult]:
        libpq = self.libpq
        libpq.enter_pipeline_mode()
        if begin:
            libpq.send_query_params(b"BEGIN", None)
        for each in batch:
            if each.name:
                libpq.send_query_prepared(each.name, each.values)
            else:
                libpq.send_query_params(each.sql.encode(), each.values)
        libpq.pipeline_sync()
        results = list(self._results())
        libpq.exit_pipeline_mode()
        return results

    def _results(self) -> Iterator[pq.abc.PGresult]:
        libpq, socket = self.libpq, select.poll()
        while libpq.status == pq.ConnStatus.OK:
            while (unsent := libpq.flush()) or libpq.is_busy():
                socket.register(libpq.socket, select.POLLIN | (select.POLLOUT if unsent else 0))
                socket.poll()  # libpq's own waiting would hold the GIL
                libpq.consume_input()
            if result := libpq.get_result():
                if result.status == pq.ExecStatus.PIPELINE_SYNC:
                    return
                yield result
        raise OperationalError(_LOST)

    def _check(self, results: list[pq.abc.PGresult]) -> None:
        for result in results:
            if result.status == pq.ExecStatus.FATAL_ERROR:
                lost = self.libpq.status != pq.ConnStatus.OK
                raise OperationalError(_LOST) if lost else errors.error_from_result(result)


def _pipeline_of(connection: BaseDatabaseWrapper) -> _Pipeline:
    held = vars(connection.connection)  # with the driver's connection, which the pool hands from thread to thread
    pipeline: _Pipeline = held.get("switchboard") or held.setdefault("switchboard", _Pipeline(connection.connection))
    return pipeline
