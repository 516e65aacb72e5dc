"""Deletes rows with all that refers to them, a bounded batch at a time."""

from typing import Any

from django.db import models, transaction
from django.db.models import Exists, OuterRef, QuerySet

from calls.models import SearchBlock
from calls.search import index

ROWS_AT_ONCE = 200


def references_to(model: type[models.Model], *on_delete: Any) -> "list[models.ForeignKey[Any]]":
    """Read from the models, so that a table that is added later is not forgotten."""
    relations = model._meta.get_fields(include_hidden=True)
    return [each.field for each in relations if isinstance(each, models.ManyToOneRel) and each.on_delete in on_delete]


@transaction.atomic(savepoint=False)
def remove_some(rows: QuerySet[Any]) -> bool:
    """One batch of one table, starting with what refers to `rows`. False once they are all gone."""
    ids = list(rows.order_by().values_list("pk", flat=True)[:ROWS_AT_ONCE])
    if not ids:
        return False
    for field in references_to(rows.model, models.PROTECT, models.CASCADE):
        if remove_some(field.model._base_manager.filter((f"{field.name}__in", ids))):
            return True
    if rows.model is SearchBlock:
        for block_id in ids:
            index.forget(block_id)
    rows.model._base_manager.filter(pk__in=ids).delete()
    return True


def unreferenced(rows: QuerySet[Any]) -> QuerySet[Any]:
    """Those that no record protects."""
    for field in references_to(rows.model, models.PROTECT):
        rows = rows.filter(~Exists(field.model._base_manager.filter((field.name, OuterRef("pk")))))
    return rows
