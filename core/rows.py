"""Reads for `talk`, `check` and `listen`, where compiling a queryset costs more than running it.

Queries stay ordinary querysets. Each is compiled once, and then only its parameters change. import-linter names the
modules that may use this; everything else uses the ORM.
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

from core import batches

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

    def run(self, values: list[Any]) -> list[M]:
        connection = connections[DEFAULT_DB_ALIAS]
        values = [connection.ops.adapt_datetimefield_value(v) if isinstance(v, datetime) else v for v in values]
        parameters = [values[each.position] if type(each) is _Slot else each for each in self.parameters]
        rows = batches.fetch(connection, self.sql, parameters)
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


class Prepared(Generic[P, M]):
    def __init__(self, query: Callable[P, "models.QuerySet[M, Any]"]) -> None:
        self.query: Callable[..., models.QuerySet[M, Any]] = query
        self._kinds = [parameter.annotation for parameter in inspect.signature(query).parameters.values()]
        self._compiled = functools.lru_cache(maxsize=64)(self._compile)

    def _compile(self, lengths: tuple[int | None, ...]) -> _Compiled[M]:
        positions = itertools.count()
        slots: list[Any] = []
        for kind, length in zip(self._kinds, lengths, strict=True):
            run = [_Slot(next(positions), _FIELD_FOR[kind]) for _ in range(length or 1)]
            slots.append(ExpressionList(*run) if length else run[0])
        return _Compiled(self.query(*slots))

    def __call__(self, *arguments: P.args, **_: P.kwargs) -> list[M]:
        lengths = tuple(len(each) if isinstance(each, list) else None for each in arguments)
        if 0 in lengths:
            return []
        values = [value for each in arguments for value in (each if isinstance(each, list) else [each])]
        return self._compiled(lengths).run(values)


def prepared(query: Callable[P, "models.QuerySet[M, Any]"]) -> Prepared[P, M]:
    """Compiles `query` once. It takes positional arguments, and may only pass them on to filters."""
    return Prepared(query)


def first(rows: list[M]) -> M | None:
    return rows[0] if rows else None
