"""An organisation's export as a download, with the tables that are worded as the Audit pages word them."""

import io
import zipfile
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

from asgiref.sync import sync_to_async
from django.db.models import OuterRef
from django.http import StreamingHttpResponse
from django.template.loader import render_to_string
from django.utils import timezone, translation

from accounts.events import record_act
from accounts.models import Organisation, Person
from accounts.people import check_admin
from calls.access import stays_beside
from calls.export_rows import Rows
from calls.minutes import describe, once_each, with_lines
from calls.models import Minute, Party
from calls.verification.reading import TEXTS_AT_ONCE, batches, call_batches
from core.times import iso
from privacy.export import Entry, export_entries
from web.audit.events import event_batches
from web.audit.names import Names
from web.audit.reads import audited_lines
from web.audit.rows import line_batches
from web.audit.titles import title_batches


def export_organisation(*, by: Person) -> StreamingHttpResponse:
    check_admin(by)
    organisation, now = by.organisation, timezone.now()
    record_act(by, "organisation.exported", organisation.code)
    readme = render_to_string("exports/readme.txt", {"organisation": organisation, "at": iso(now)})
    pieces = filter(None, _zipped(entries_for(by, readme, translation.get_language())))

    # Under ASGI, Django would read an ordinary iterator to its end before sending any of it.
    async def stream() -> AsyncIterator[bytes]:
        while piece := await sync_to_async(lambda: next(pieces, b""))():
            yield piece

    disposition = f'attachment; filename="switchboard-{organisation.code}-{now:%Y-%m-%d}.zip"'
    return StreamingHttpResponse(stream(), "application/zip", headers={"Content-Disposition": disposition})


def entries_for(admin: Person, readme: str, language: str | None) -> Iterator[Entry]:
    organisation, names = admin.organisation, Names(admin.organisation)
    audit_tables = {
        "calls": _calls(names),
        "minutes": _minutes(organisation),
        "titles": title_batches(admin),
        "lines": line_batches(audited_lines(admin), names),
        "events": event_batches(organisation.events.all(), names, language),
    }
    yield "README.txt", [readme.encode()]
    yield from export_entries(admin, audited_lines(admin), audit_tables)


def _calls(names: Names) -> Rows:
    """Times are given only for our own Agents. An outsider is listed only if it was on the call with one of them."""
    ours = Party.objects.filter(agent__organisation=names.organisation)
    for calls in call_batches(names.organisation):
        own = ours.filter(call_id__in=calls).order_by("id")
        stays, met = defaultdict(list), defaultdict(list)
        for call_id, address, joined, left in own.values_list("call_id", "agent__address", "joined_at", "left_at"):
            stays[call_id].append({"address": address, "joined_at": joined, "left_at": left})
        for call_id, address in stays_beside(own).order_by("id").values_list("call_id", "agent__address"):
            met[call_id].append(address)
        names.learn(address for addresses in met.values() for address in addresses)
        yield [
            {"id": public_id, "stays": stays[pk], "parties": names.listed(met[pk])} for pk, public_id in calls.items()
        ]


def _minutes(organisation: Organisation) -> Rows:
    """Of each call, as its page in Audit has them."""
    ours = {"owner__organisation": organisation}
    minutes = once_each(Minute.objects.filter(**ours), call=OuterRef("call"), **ours)
    for batch in batches(minutes.values("id"), "id", TEXTS_AT_ONCE):
        found = with_lines(Minute.objects.filter(id__in=[row["id"] for row in batch])).order_by("id")
        yield [describe(each) | {"at": each.line.at, "answers": each.answers} for each in found]


class _Written(io.RawIOBase):
    """It cannot seek, so `zipfile` puts each entry's size after its content."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, piece: Any) -> int:
        self._pieces.append(bytes(piece))
        return len(piece)

    def take(self) -> bytes:
        taken, self._pieces = b"".join(self._pieces), []
        return taken


def _zipped(entries: Iterable[Entry]) -> Iterator[bytes]:
    """Written as it is sent. After a failure the directory is never sent, so a part cannot pass for the whole."""
    written, now = _Written(), timezone.now().timetuple()[:6]
    with zipfile.ZipFile(written, "w") as archive:
        for path, chunks in entries:
            about = zipfile.ZipInfo(path, now)
            about.compress_type, about.external_attr = zipfile.ZIP_DEFLATED, 0o600 << 16
            with archive.open(about, "w", force_zip64=True) as entry:
                for chunk in chunks:
                    entry.write(chunk)
                    yield written.take()
    yield written.take()
