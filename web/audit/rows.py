"""Lines as an auditor gets them: on a page, from the API, or in an export."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from itertools import islice

from asgiref.sync import sync_to_async
from django.db.models import QuerySet
from django.http import HttpRequest, StreamingHttpResponse

from accounts.leaving.kept_names import show_kept_names
from accounts.models import Person
from agents.models import Guidance
from calls.models import Delivery, Line, Outcome
from calls.search.searches import Search
from calls.shapes import describe_artifact, shown_text
from core.sizes import Json
from core.times import iso
from web.audit.filters import LineFilters
from web.audit.names import Names
from web.audit.reads import admit_auditor
from web.spreadsheets import as_cell

IDS_AT_ONCE = 10_000
LINES_AT_ONCE = 250
_COLUMNS = [
    "id",
    "at",
    "call_id",
    "sender",
    "text",
    "recipients",
    "external",
    "artifact",
    "guidance_version",
    "guidance",
    "released_by",
    "shown_for_review_to",
    "call_title",
    "person",
    "private",
    "files",
    "redacted",
    "sender_owner",
    "sender_organisation",
    "recipient_owners",
    "recipient_organisations",
]


def with_row_details(lines: QuerySet[Line]) -> QuerySet[Line]:
    return lines.select_related("call", "released_by", "person", "written_for")


def audit_rows(lines: Sequence[Line], names: Names) -> list[Json]:
    """For the organisation that `names` belongs to. The other side's decisions are left out."""
    is_ours, lines = names.is_ours, [line.as_kept_by(names.organisation.id) for line in lines]
    recipients: dict[int, list[Json]] = defaultdict(list)
    deliveries = Delivery.objects.filter(line__in=lines).order_by("id")
    columns = ("line_id", "line__sender", "listener__address", "outcome", "released_by__email", "asked")
    for line_id, sender, address, outcome, released_by, asked in deliveries.values_list(*columns):
        if is_ours(sender) or (is_ours(address) and outcome == Outcome.DELIVERED):
            released_by = released_by if is_ours(address) else None
            # An owner can read any line that was delivered, so for those this does not tell whether they reviewed it.
            shown = asked or outcome == Outcome.DELIVERED
            recipients[line_id].append(
                {"address": address, "status": outcome, "released_by": released_by, "shown_to_owner": shown}
            )

    for line in lines:
        if line.written_for:
            reached = {"address": line.written_for.address, "status": Outcome.DELIVERED.value}
            recipients[line.id] = [reached | {"released_by": None, "shown_to_owner": True}]

    names.learn([*(line.sender for line in lines), *(each["address"] for to in recipients.values() for each in to)])
    show_kept_names(names.organisation.id, (line.person for line in lines))
    own = [line for line in lines if is_ours(line.sender)]
    versions = Guidance.objects.filter(
        agent_id__in={line.speaker_id for line in own}, version__in={line.guidance_version for line in own}
    )
    guidance: dict[tuple[int | None, int], str] = {(each.agent_id, each.version): each.text for each in versions}

    def row(line: Line) -> Json:
        is_private = line.written_for_id is not None
        ours = is_private or is_ours(line.sender)
        guided = ours and not line.person
        return {
            "id": line.public_id,
            "at": iso(line.at),
            "call_id": line.call.public_id if line.call else None,
            "sender": line.sender,
            "text": shown_text(line),
            "recipients": [each | names.as_json(each["address"]) for each in recipients[line.id]],
            "external": not ours or not all(is_ours(each["address"]) for each in recipients[line.id]),
            "artifact": describe_artifact(line) if line.artifact_name and not line.is_withheld else None,
            "guidance_version": line.guidance_version if guided else None,
            "guidance": guidance.get((line.speaker_id, line.guidance_version), "") if guided else None,
            "released_by": line.released_by.email_as_used if ours and line.released_by else None,
            "call_title": line.call.title if line.call else "",
            "person": line.person.name if line.person else None,
            "private": is_private,
            "files": [] if line.is_withheld else line.files or [],
            "redacted": bool((line.facts or {}).get("redacted")),
            "erased": line.is_erased,
            # A private message comes from the owner of the Agent that it is for.
            **names.as_json(line.written_for.address if line.written_for else line.sender, "sender_"),
        }

    return [row(line) for line in lines]


def line_batches(lines: QuerySet[Line], names: Names) -> Iterator[list[Json]]:
    """Oldest first, in constant memory, and with no transaction open between batches."""
    last = 0
    while ids := list(lines.filter(id__gt=last).order_by("id").values_list("id", flat=True)[:IDS_AT_ONCE]):
        yield from _batches_of(iter(ids), names)
        last = ids[-1]


def _batches_of(ids: Iterator[int], names: Names) -> Iterator[list[Json]]:
    while batch := list(islice(ids, LINES_AT_ONCE)):
        yield audit_rows(list(with_row_details(Line.objects.filter(id__in=batch).order_by("id"))), names)


def _found_ids(search: Search) -> Iterator[int]:
    search.lift_limit()  # an export must be whole, however long its search takes
    yield from (match.line_id for match in search.matching_lines(newest_first=False))


def _in_words(recipient: Json) -> str:
    release = f", released by {recipient['released_by']}" if recipient["released_by"] else ""
    return f"{recipient['address']} ({recipient['status']}{release})"


def _file_in_words(file: Json) -> str:
    unread = "" if file["inspected"] else ", not inspected"
    return f"{file['name']} (id {file['id']}, {file['size']} bytes, SHA-256 {file['sha256']}{unread})"


def _flatten_line(row: Json) -> Json:
    recipients = row["recipients"]
    reviewed = [
        each["address"] for each in recipients if each["shown_to_owner"] and each["status"] != Outcome.DELIVERED
    ]
    return row | {
        "artifact": row["artifact"] and row["artifact"]["name"],
        "recipients": "; ".join(map(_in_words, recipients)),
        "shown_for_review_to": "; ".join(reviewed),
        "files": "; ".join(map(_file_in_words, row["files"])),
        "recipient_owners": "; ".join(each["owner"] or "" for each in recipients),
        "recipient_organisations": "; ".join(each["organisation"] or "" for each in recipients),
    }


def _as_csv(batches: Iterator[list[Json]], columns: list[str], flatten: Callable[[Json], Json]) -> Iterator[str]:
    yield "\ufeff" + ",".join(columns) + "\r\n"  # without the mark, Excel misreads accents
    for rows in batches:
        # All quoted, so that a spreadsheet that splits on semicolons finds no new cell to run.
        writer = csv.writer(out := io.StringIO(), quoting=csv.QUOTE_ALL)
        writer.writerows([as_cell(row[column]) for column in columns] for row in map(flatten, rows))
        yield out.getvalue()


def _as_json_lines(batches: Iterator[list[Json]]) -> Iterator[str]:
    # Escaped to ASCII, since some readers take U+2028 for the end of a line.
    return ("".join(json.dumps(row) + "\n" for row in rows) for rows in batches)


def export_lines(request: HttpRequest, person: Person, extension: str) -> StreamingHttpResponse:
    (lines, search), names = LineFilters(request.GET).checked().lines(person), Names(person.organisation)
    admit_auditor(person, request, "audit.exported")
    batches = _batches_of(_found_ids(search), names) if search else line_batches(lines, names)
    return stream_rows(batches, name="lines", extension=extension, columns=_COLUMNS, flatten=_flatten_line)


def stream_rows(
    batches: Iterator[list[Json]], *, name: str, extension: str, columns: list[str], flatten: Callable[[Json], Json]
) -> StreamingHttpResponse:
    """As CSV or JSON Lines. For CSV, `flatten` turns a row's lists and objects into text."""
    pieces = _as_csv(batches, columns, flatten) if extension == "csv" else _as_json_lines(batches)
    content_type = "text/csv" if extension == "csv" else "application/x-ndjson"

    # Under ASGI, Django would read an ordinary iterator to its end before sending any of it.
    async def stream() -> AsyncIterator[str]:
        while piece := await sync_to_async(lambda: next(pieces, ""))():
            yield piece

    headers = {"Content-Disposition": f'attachment; filename="{name}.{extension}"'}
    return StreamingHttpResponse(stream(), f"{content_type}; charset=utf-8", headers=headers)
