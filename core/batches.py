"""Writes for `talk`, `check` and `listen`, where building a statement with the ORM costs more than running it.

Inside `batch()`, writes whose result nobody needs wait until the next query or the end of the block. Changes to one row
are merged, and on PostgreSQL all of them travel as one statement.
"""

import contextlib
import functools
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models, transaction
from django.db.models.base import ModelState
from psycopg import RawCursor
from psycopg.types.datetime import TimestamptzLoader
from psycopg.types.numeric import Int8BinaryDumper

from core import timeouts

M = TypeVar("M", bound=models.Model)
Statement: TypeAlias = tuple[str, list[Any]]

_ROWS_AT_ONCE = 500
_STATEMENTS_AT_ONCE = 20
_STORED_AS_THEY_ARE = frozenset([type(None), int, str, bool])


class _Pending(threading.local):
    def __init__(self) -> None:
        self.is_open = False
        self.inserts: dict[type[models.Model], list[models.Model]] = defaultdict(list)
        self.updates: dict[tuple[type[models.Model], Any], dict[str, Any]] = defaultdict(dict)


_pending = _Pending()


@contextlib.contextmanager
def batch() -> Iterator[None]:
    """A transaction, or part of one. A write's error may be raised by a later query, or as the block ends."""
    if _pending.is_open:
        yield
        return
    connection = connections[DEFAULT_DB_ALIAS]
    with transaction.atomic(savepoint=False), connection.execute_wrapper(_flush_first):
        _pending.is_open = True
        try:
            yield
            if not connection.needs_rollback:
                _flush(connection)
        finally:
            _pending.is_open = False
            _pending.inserts.clear()
            _pending.updates.clear()


def new(model: type[M], /, **values: Any) -> M:
    """`model(**values)`, without its signals and lookups. It takes columns only, so a foreign key goes by its id."""
    fixed, made = _defaults(model)
    instance = model.__new__(model)
    vars(instance).update(fixed, **{name: make() for name, make in made.items()} | values, _state=ModelState())
    return instance


def insert(*instances: models.Model) -> None:
    """Inserts rows of one model at once, and gives them their ids. Writes to other tables go on waiting."""
    connection = connections[DEFAULT_DB_ALIAS]
    waiting = {*_pending.inserts, *(model for model, _ in _pending.updates)}
    if instances and type(instances[0]) in waiting:
        _flush(connection)
    for chunk in _chunks(instances, _ROWS_AT_ONCE):
        sql, values = _insert_statement(connection, chunk)
        ids = execute(connection, f'{sql} RETURNING "{chunk[0]._meta.pk.column}"', values)
        for instance, (pk,) in zip(chunk, sorted(ids), strict=True):
            instance.pk = pk
            instance._state.adding, instance._state.db = False, DEFAULT_DB_ALIAS


def insert_later(*instances: models.Model) -> None:
    """They get no ids."""
    for instance in instances:
        _pending.inserts[type(instance)].append(instance)
    _flush_unless_batching()


def update(instance: models.Model, /, **changes: Any) -> None:
    """Sets these columns, on the instance and in its row, and no others."""
    update_all([instance], **changes)


def update_all(instances: Iterable[models.Model], /, **changes: Any) -> None:
    for instance in instances if changes else ():
        vars(instance).update(changes)
        _pending.updates[type(instance), instance.pk].update(changes)
    _flush_unless_batching()


def fetch(connection: Any, sql: str, values: Sequence[Any]) -> list[Any]:
    """The rows of one statement, which sees every write before it."""
    _flush(connection)
    return execute(connection, sql, values)


def execute(connection: Any, sql: str, values: Sequence[Any]) -> list[Any]:
    """On the driver's own connection, in whatever transaction Django has open."""
    if connection.connection is None:
        connection.ensure_connection()
    sql = _with_driver_placeholders(sql, connection.vendor, len(values))
    with connection.wrap_database_errors:
        if connection.vendor == "sqlite":
            return list(timeouts.run_on_sqlite(connection.connection.execute, sql, values))
        cursor = _postgres_cursor(connection.connection, sql).execute(sql, values, prepare=True)
        return [] if cursor.rownumber is None else cursor.fetchall()


@functools.lru_cache(maxsize=512)
def _postgres_cursor(driver: Any, sql: str) -> RawCursor[Any]:
    """One for each statement, since a cursor keeps its converters only while it runs the same one."""
    cursor = RawCursor(driver)
    cursor.adapters.register_dumper(int, Int8BinaryDumper)  # or each size of number would prepare another statement
    cursor.adapters.register_loader("timestamptz", TimestamptzLoader)  # Django's is written in Python
    return cursor


@functools.lru_cache(maxsize=256)
def _with_driver_placeholders(sql: str, vendor: str, count: int) -> str:
    return sql % tuple("?" if vendor == "sqlite" else f"${n}" for n in range(1, count + 1))


def _flush_first(run: Callable[..., Any], sql: str, values: Any, many: bool, context: dict[str, Any]) -> Any:
    _flush(context["connection"])
    return run(sql, values, many, context)


def _flush_unless_batching() -> None:
    if not _pending.is_open:
        _flush(connections[DEFAULT_DB_ALIAS])


def _flush(connection: Any) -> None:
    if not (_pending.inserts or _pending.updates):
        return
    try:
        statements = list(_pending_statements(connection))
    finally:
        _pending.inserts.clear()
        _pending.updates.clear()
    for group in _chunks(statements, 1 if connection.vendor == "sqlite" else _STATEMENTS_AT_ONCE):
        # No two of them touch one row, so their order within a WITH does not matter.
        *earlier, last = (sql for sql, _ in group)
        parts = ", ".join(f"w{number} AS ({sql})" for number, sql in enumerate(earlier))
        execute(connection, f"WITH {parts} {last}" if earlier else last, [v for _, values in group for v in values])


def _pending_statements(connection: Any) -> Iterator[Statement]:
    for instances in _pending.inserts.values():
        yield from (_insert_statement(connection, chunk) for chunk in _chunks(instances, _ROWS_AT_ONCE))
    alike: dict[tuple[type[models.Model], tuple[str, ...], tuple[Any, ...]], list[Any]] = defaultdict(list)
    for (model, pk), changes in _pending.updates.items():
        stored = _stored(connection, _columns(model, tuple(changes))[0], [*changes.values()])
        alike[model, tuple(changes), tuple(stored)].append(pk)
    for (model, names, values), ids in alike.items():
        _, columns = _columns(model, names)
        head = f'UPDATE "{model._meta.db_table}" SET {" = %s, ".join(columns)} = %s WHERE "{model._meta.pk.column}"'
        for chunk in _chunks(ids, _ROWS_AT_ONCE):
            yield f"{head} IN {_placeholders(len(chunk))}", [*values, *chunk]


def _insert_statement(connection: Any, instances: Sequence[models.Model]) -> Statement:
    meta = instances[0]._meta
    fields, columns = _columns(meta.model)
    rows = ", ".join([_placeholders(len(fields))] * len(instances))
    values = [
        value
        for instance in instances
        for value in _stored(connection, fields, [getattr(instance, field.attname) for field in fields])
    ]
    return f'INSERT INTO "{meta.db_table}" ({", ".join(columns)}) VALUES {rows}', values


def _stored(connection: Any, fields: list[Any], values: Sequence[Any]) -> list[Any]:
    return [
        value if type(value) in _STORED_AS_THEY_ARE else field.get_db_prep_save(value, connection)
        for field, value in zip(fields, values, strict=True)
    ]


@functools.cache
def _placeholders(count: int) -> str:
    return f"({', '.join(['%s'] * count)})"


def _chunks(values: Sequence[Any], size: int) -> Iterator[Sequence[Any]]:
    return (values[start : start + size] for start in range(0, len(values), size))


@functools.cache
def _defaults(model: type[models.Model]) -> tuple[dict[str, Any], dict[str, Callable[[], Any]]]:
    fields = model._meta.concrete_fields
    made = {field.attname: field.default for field in fields if field.has_default() and callable(field.default)}
    return {field.attname: field.get_default() for field in fields if field.attname not in made}, made


@functools.cache
def _columns(model: type[models.Model], names: tuple[str, ...] = ()) -> tuple[list[Any], list[str]]:
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    fields = fields or [field for field in model._meta.concrete_fields if field is not model._meta.auto_field]
    return fields, [f'"{field.column}"' for field in fields]
