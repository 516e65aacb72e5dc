"""What of a line is searched."""

from collections.abc import Iterator

from django.db.models import QuerySet

from calls.models import Line

# The one list that indexing, matching and snippets all read. Lines that are indexed already need `reindex_line`.
_SEARCHED = ("text", "artifact_name")


def texts_of(lines: QuerySet[Line]) -> Iterator[tuple[int, str, int | None, str]]:
    """Each line's id, public id, call's id and text. An entry in the minutes is a line too."""
    rows = lines.values_list("id", "public_id", "call_id", "files", *_SEARCHED)
    for line_id, public_id, call_id, files, *parts in rows:
        names = [file["name"] for file in files or []]
        yield line_id, public_id, call_id, " · ".join(filter(None, [*parts, *names]))
