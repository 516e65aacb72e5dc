"""Reads and writes for the hot paths, where building a statement costs more than running it.

Queries stay ordinary querysets. Each is compiled once, and then only its parameters change.
"""

import functools
import inspect
import itertools
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Generic, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models.base import ModelState
from django.db.models.expressions import ExpressionList

from core import statements

M = TypeVar("M", bound=models.Model)
P = ParamSpec("P")

_FIELD_FOR: dict[object, "models.Field[Any, Any]"] = {
    int: models.BigIntegerField(),
    str: models.TextField(),
    datetime: models.DateTimeField(),
    list[int]: models.BigIntegerField(),
}


class _Slot(models.Expression):
    """Stands for one argument while a query is compiled."""

    def __init__(self, position: int, output_field: "models.Field[Any, Any]") -> None:
        super().__init__(output_field)
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]


class _Compiled(Generic[M]):
    def __init__(self, queryset: "models.QuerySet[M, Any]") -> None:
        self.compiler: Any = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        self.sql, self.parameters = self.compiler.as_sql()
        converters = self.compiler.get_converters([column for column, _, _ in self.compiler.select])
        self.converters = [(place, each, column) for place, (several, column) in converters.items() for each in several]
        self.build = self._builder(self.compiler.klass_info)

    def _builder(self, info: dict[str, Any]) -> Callable[[Sequence[Any]], Any]:
        model, places = info["model"], info["select_fields"]
        columns = slice(places[0], places[-1] + 1)
        names = [column.target.attname for column, _, _ in self.compiler.select[columns]]
        related = [(each["field"].name, self._builder(each)) for each in info.get("related_klass_infos", [])]

        def build(row: Sequence[Any]) -> Any:
            if row[columns.start] is None:
                return None
            # As unpickling does: __init__ would only send signals and fill in defaults.
            instance = model.__new__(model)
            instance.__dict__.update(zip(names, row[columns], strict=True))
            instance._state = _saved_state()
            instance._state.fields_cache = {name: build_related(row) for name, build_related in related}
            return instance

        return build

    def start(self, values: list[Any]) -> Callable[[], list[M]]:
        connection = connections[DEFAULT_DB_ALIAS]
        values = [connection.ops.adapt_datetimefield_value(v) if isinstance(v, datetime) else v for v in values]
        parameters = [values[each.position] if type(each) is _Slot else each for each in self.parameters]
        rows = statements.execute(connection, self.sql, parameters)
        return lambda: self._instances(rows(), connection)

    def _instances(self, rows: list[Any], connection: Any) -> list[M]:
        found = []
        for row in map(list, rows):
            for place, convert, column in self.converters:
                if row[place] is not None:
                    row[place] = convert(row[place], column, connection)
            found.append(instance := self.build(row))
            for name, place in self.compiler.annotation_col_map.items():
                setattr(instance, name, row[place])
        return found


def _saved_state() -> ModelState:
    state = ModelState()
    state.adding, state.db = False, DEFAULT_DB_ALIAS
    return state


class _Prepared(Generic[P, M]):
    def __init__(self, query: Callable[P, "models.QuerySet[M, Any]"]) -> None:
        self._query: Callable[..., models.QuerySet[M, Any]] = query
        self._kinds = [parameter.annotation for parameter in inspect.signature(query).parameters.values()]
        self._compiled = functools.lru_cache(maxsize=64)(self._compile)

    def _compile(self, lengths: tuple[int | None, ...]) -> _Compiled[M]:
        positions = itertools.count()
        slots: list[Any] = []
        for kind, length in zip(self._kinds, lengths, strict=True):
            run = [_Slot(next(positions), _FIELD_FOR[kind]) for _ in range(length or 1)]
            slots.append(ExpressionList(*run) if length else run[0])
        return _Compiled(self._query(*slots))

    def ahead(self, *arguments: P.args, **_: P.kwargs) -> Callable[[], list[M]]:
        """Reads now, and gives the rows when called. In a batch, it shares a round trip with what comes next."""
        lengths = tuple(len(each) if isinstance(each, list) else None for each in arguments)
        if 0 in lengths:
            return list
        values = [value for each in arguments for value in (each if isinstance(each, list) else [each])]
        return self._compiled(lengths).start(values)

    def __call__(self, *arguments: P.args, **options: P.kwargs) -> list[M]:
        return self.ahead(*arguments, **options)()


def prepared(query: Callable[P, "models.QuerySet[M, Any]"]) -> _Prepared[P, M]:
    """Compiles `query` once. It takes positional arguments, and may only pass them on to filters."""
    return _Prepared(query)


def first(rows: list[M]) -> M | None:
    return rows[0] if rows else None


@functools.cache
def _defaults(model: type[models.Model]) -> tuple[dict[str, Any], dict[str, Callable[[], Any]]]:
    fields = model._meta.concrete_fields
    made = {field.attname: field.default for field in fields if field.has_default() and callable(field.default)}
    return {field.attname: field.get_default() for field in fields if field.attname not in made}, made


def new(model: type[M], /, **values: Any) -> M:
    """`model(**values)`, without its signals and lookups. It takes columns only, so a foreign key goes by its id."""
    fixed, made = _defaults(model)
    instance = model.__new__(model)
    vars(instance).update(fixed, **{name: make() for name, make in made.items()} | values, _state=ModelState())
    return instance


@functools.cache
def _columns(model: type[models.Model], names: tuple[str, ...] = ()) -> tuple[list[Any], list[str]]:
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    fields = fields or [field for field in model._meta.concrete_fields if field is not model._meta.auto_field]
    return fields, [f'"{field.column}"' for field in fields]


def _stored(instance: models.Model, fields: list[Any], connection: Any) -> list[Any]:
    return [
        value
        if (value := getattr(instance, field.attname)) is None or type(value) in (int, str, bool)
        else field.get_db_prep_save(value, connection)
        for field in fields
    ]


def insert(*instances: models.Model, with_ids: bool = True) -> None:
    """Inserts rows of one model in one statement. Without their ids, it need not wait for an answer."""
    if not instances:
        return
    connection, meta = connections[DEFAULT_DB_ALIAS], instances[0]._meta
    fields, columns = _columns(meta.model)
    rows = ", ".join([f"({', '.join(['%s'] * len(fields))})"] * len(instances))
    sql = f'INSERT INTO "{meta.db_table}" ({", ".join(columns)}) VALUES {rows}'
    values = [value for instance in instances for value in _stored(instance, fields, connection)]
    if not with_ids:
        statements.execute(connection, sql, values)
        return
    ids = statements.execute(connection, f'{sql} RETURNING "{meta.pk.column}"', values)()
    for instance, (pk,) in zip(instances, sorted(ids), strict=True):
        instance.pk = pk
        instance._state.adding, instance._state.db = False, DEFAULT_DB_ALIAS


def update(instance: models.Model, /, **changes: Any) -> None:
    """Sets these fields, on the instance and in its row, and no others."""
    update_all([instance], **changes)


def update_all(instances: Sequence[models.Model], /, **changes: Any) -> None:
    if not instances or not changes:
        return
    for instance in instances:
        for name, value in changes.items():
            setattr(instance, name, value)
    connection, meta = connections[DEFAULT_DB_ALIAS], instances[0]._meta
    fields, columns = _columns(meta.model, tuple(changes))
    values = _stored(instances[0], fields, connection)
    head = f'UPDATE "{meta.db_table}" SET {" = %s, ".join(columns)} = %s WHERE "{meta.pk.column}" IN '
    for start in range(0, len(instances), 500):
        ids = [instance.pk for instance in instances[start : start + 500]]
        statements.execute(connection, f"{head}({', '.join(['%s'] * len(ids))})", values + ids)
