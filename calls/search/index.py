"""What of a line is searched, and each database's index of it: FTS5 on SQLite, and GIN on PostgreSQL."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from django.db import connection, transaction
from django.db.models import QuerySet

from calls.models import Line
from core.searching import GRAM_BITS

# The one list that indexing, matching and snippets all read. Lines that are indexed already need `reindex_lines`.
_SEARCHED = ("text", "artifact_name")


class Span(NamedTuple):
    """The lines of one call, or of none, between two ids and including both."""

    call_id: int | None
    first_id: int
    last_id: int


# A block is also indexed under those who were on its call, so that a search passes over other tenants' blocks.


def owner_key(person_id: int) -> int:
    return (1 << GRAM_BITS) + 2 * person_id


def organisation_key(organisation_id: int) -> int:
    return (1 << GRAM_BITS) + 2 * organisation_id + 1


def _as_text(keys: Collection[int]) -> str:
    if connection.vendor == "sqlite":
        return " ".join(map("{:x}".format, keys))
    return "{" + ",".join(map(str, keys)) + "}"


def store(block_id: int, keys: Collection[int]) -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            statement = "INSERT OR REPLACE INTO calls_searchgrams (grams, rowid) VALUES (%s, %s)"
        else:
            statement = "UPDATE calls_searchblock SET grams = %s::integer[] WHERE id = %s"
        cursor.execute(statement, [_as_text(keys), block_id])


def forget(block_id: int) -> None:
    """For a block that is being deleted. On PostgreSQL its grams are in its own row."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("DELETE FROM calls_searchgrams WHERE rowid = %s", [block_id])


def spans_holding(keys: Collection[int]) -> set[Span]:
    """Those of the blocks that have all of these keys."""
    select = "SELECT call_id, first_line_id, last_line_id FROM calls_searchblock WHERE "
    if connection.vendor == "sqlite":
        matching = "id IN (SELECT rowid FROM calls_searchgrams WHERE calls_searchgrams MATCH %s)"
        with connection.cursor() as cursor:
            return set(map(Span._make, cursor.execute(select + matching, [_as_text(keys)]).fetchall()))
    with transaction.atomic(), connection.cursor() as cursor:
        # The planner does not count the cost of unpacking each row's grams, and would scan the table for a common word.
        cursor.execute("SET LOCAL enable_seqscan = off")
        cursor.execute(select + "grams @> %s::integer[]", [_as_text(keys)])
        return set(map(Span._make, cursor.fetchall()))


def texts_of(lines: QuerySet[Line]) -> Iterator[tuple[int, str, int | None, str]]:
    """Each line's id, public id, call's id and text. An entry in the minutes is a line too."""
    rows = lines.values_list("id", "public_id", "call_id", "files", *_SEARCHED)
    for line_id, public_id, call_id, files, *parts in rows:
        names = [file["name"] for file in files or []]
        yield line_id, public_id, call_id, " · ".join(filter(None, [*parts, *names]))
