"""One table of an organisation's export, read in batches. Integrations add tables too, so this lies below them."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from calls.verification.reading import TEXTS_AT_ONCE, batches
from core.sizes import Json
from outbox.addresses import parse_url

Rows = Iterator[list[Json]]


def rows_of(rows: QuerySet[Any], *columns: str, **renamed: str) -> Rows:
    """`renamed` gives a key's path, which may cross relations."""
    paths = {name: name for name in columns} | renamed
    for batch in batches(rows.values("pk", *set(paths.values())), "pk", TEXTS_AT_ONCE):
        yield [{name: row[path] for name, path in paths.items()} for row in batch]


def with_hosts(rows: Rows) -> Rows:
    """The rest of a URL may be a secret."""
    for batch in rows:
        yield [row | {"host": url.host if (url := parse_url(row["host"])) else ""} for row in batch]
