"""What the checks share: reading rows that may have been tampered with, a few at a time, and reporting a fault."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from accounts.models import Organisation
from calls.models import Call, Party

Row = dict[str, Any]

ROWS_AT_ONCE = 500
TEXTS_AT_ONCE = 100  # each may have an artifact of 256 KiB


def batches(rows: QuerySet[Any, Any], by: str, size: int | None = None) -> Iterator[list[Row]]:
    """`rows` gives dictionaries. Each batch is one short statement, and no cursor or transaction stays open."""
    size, rest = size or ROWS_AT_ONCE, rows
    while batch := list(rest.order_by(by)[:size]):
        yield batch
        if len(batch) < size:
            return
        rest = rows.filter((f"{by}__gt", batch[-1][by]))


def call_batches(organisation: Organisation) -> Iterator[dict[int, str]]:
    """The calls that its Agents were on: each one's public id, by its id."""
    ours = Party.objects.filter(agent__organisation=organisation).values("call_id")
    for batch in batches(Call.objects.filter(id__in=ours).values("id", "public_id"), "id"):
        yield {row["id"]: row["public_id"] for row in batch}


def as_text(column: str) -> Cast:
    """For dates. The database's driver would fail the whole query on one that Python cannot hold."""
    return Cast(column, TextField())


def date_from(text: str | None) -> datetime | None:
    """None if it is missing or impossible."""
    try:
        moment = datetime.fromisoformat(text or "")
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def as_dict(stored: object) -> dict[str, Any]:
    return stored if isinstance(stored, dict) else {}


class Finding(NamedTuple):
    text: str
    # Where to look: an event's link, an Agent's name, or a call's id and perhaps one of its lines.
    about: Literal["event", "agent", "call"]
    name: str
    line: str = ""
