"""Runs the hot paths' statements straight on the driver, inside whatever transaction Django has open.

On PostgreSQL a round trip costs more than most of these statements do. So each is prepared once, and inside
`batching` a write that returns nothing waits to travel with the next statement.
"""

import contextlib
import functools
import select
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg import OperationalError, abc, errors, pq
from psycopg.adapt import PyFormat, Transformer

_LOST = "The connection to PostgreSQL was lost."
_MOST_PREPARED = 200  # on one connection; lists of every length would otherwise pile up there


@functools.lru_cache(maxsize=1024)
def _for_driver(sql: str, vendor: str, count: int) -> str:
    return sql % tuple("?" if vendor == "sqlite" else f"${n}" for n in range(1, count + 1))


def execute(connection: BaseDatabaseWrapper, sql: str, values: Sequence[Any], *, returns: bool = True) -> list[Any]:
    if connection.connection is None:
        connection.ensure_connection()
    sql = _for_driver(sql, connection.vendor, len(values))
    with connection.wrap_database_errors:
        if connection.vendor == "sqlite":
            return list(connection.connection.execute(sql, values))
        pipeline = _pipeline_of(connection)
        pipeline.add(sql, values)
        return pipeline.send() if returns or not pipeline.is_batching else []


@contextlib.contextmanager
def batching() -> Iterator[None]:
    """A transaction, in which statements still run in order but a write may fail only at a later one."""
    connection = connections[DEFAULT_DB_ALIAS]
    with transaction.atomic():
        if connection.vendor == "sqlite":
            yield
            return
        pipeline = _pipeline_of(connection)

        def send_first(run: Callable[..., Any], *statement: Any) -> Any:
            with connection.wrap_database_errors:
                pipeline.send()
            return run(*statement)

        pipeline.is_batching = True
        try:
            with connection.execute_wrapper(send_first):  # so the ORM never sees the database without them
                yield
            send_first(lambda: None)
        finally:
            pipeline.is_batching = False
            pipeline.waiting.clear()


class _Waiting(NamedTuple):
    name: bytes | None  # None if it is not prepared
    sql: str
    adapters: abc.Transformer
    values: Sequence[Any]


class _Pipeline:
    """One PostgreSQL connection's prepared statements, and those that are waiting to be sent."""

    def __init__(self, driver: Any) -> None:
        self.driver, self.libpq = driver, driver.pgconn
        self.prepared: dict[str, tuple[bytes | None, abc.Transformer]] = {}
        self.waiting: list[_Waiting] = []
        self.is_batching = False

    def add(self, sql: str, values: Sequence[Any]) -> None:
        if sql not in self.prepared and len(self.prepared) < _MOST_PREPARED:
            new = b"switchboard_%d" % len(self.prepared)
            self._check([self.libpq.prepare(new, sql.encode())])
            self.prepared[sql] = new, Transformer(self.driver)
        name, adapters = self.prepared.get(sql) or (None, Transformer(self.driver))
        self.waiting.append(
            _Waiting(name, sql, adapters, adapters.dump_sequence(values, [PyFormat.TEXT] * len(values)))
        )

    def send(self) -> list[Any]:
        """Runs all that is waiting in one round trip, and returns the last statement's rows."""
        batch, self.waiting, libpq = self.waiting, [], self.libpq
        if not batch:
            return []
        # psycopg begins only at its own first statement, and commits whatever libpq says is open.
        begin = not self.driver.autocommit and libpq.transaction_status == pq.TransactionStatus.IDLE
        if len(batch) == 1 and batch[0].name and not begin:
            results = [libpq.exec_prepared(batch[0].name, batch[0].values)]  # which sends without the GIL, too
        else:
            results = self._send_together(batch, begin)
        self._check(results)

        last, adapters = results[-1], batch[-1].adapters
        if not last.ntuples:
            return []
        adapters.set_pgresult(last, set_loaders=adapters.pgresult is None)
        return adapters.load_rows(0, last.ntuples, tuple)

    def _send_together(self, batch: list[_Waiting], begin: bool) -> list[pq.abc.PGresult]:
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
