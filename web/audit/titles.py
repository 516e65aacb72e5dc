"""Call titles that an organisation's Agents gave or its people were shown. A ring shows one even if no call follows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from django.db.models import Q, QuerySet
from django.http import HttpRequest, StreamingHttpResponse

from accounts.models import Person
from calls.models import Call, Party, Ring
from core.sizes import Json
from core.times import iso
from switchboard_operator.models import Prompt, PromptKind
from web.audit.names import Names, names_in_words
from web.audit.reads import admit_auditor
from web.audit.rows import stream_rows

CALLS_AT_ONCE = 250
_COLUMNS = ["call_id", "at", "title", "given_by", "rung", "shown_to", "rung_by", "names"]


def _rings_shown(organisation_id: int) -> QuerySet[Prompt]:
    return Prompt.objects.filter(agent__organisation_id=organisation_id, kind=PromptKind.RING)


def _parties(organisation_id: int) -> QuerySet[Party]:
    return Party.objects.filter(agent__organisation_id=organisation_id)


def titled_calls(person: Person) -> QuerySet[Call]:
    joined, rung = (rows(person.organisation_id).values("call_id") for rows in (_parties, _rings_shown))
    return Call.objects.filter(Q(id__in=joined) | Q(id__in=rung)).exclude(title="").select_related("host")


def title_rows(calls: Sequence[Call], names: Names) -> list[Json]:
    """`rung` is every address that our Agents rang, so it does not tell which exist or what their owners did."""
    organisation_id = names.organisation.id
    rung, shown_to, rung_by = defaultdict(set), defaultdict(set), defaultdict(set)
    for call_id, address in _rings_shown(organisation_id).filter(call__in=calls).values_list("call", "asker__address"):
        rung_by[call_id].add(address)
    rings = Ring.objects.filter(call__in=calls, caller__organisation_id=organisation_id)
    for call_id, address in rings.values_list("call_id", "address"):
        rung[call_id].add(address)
    for seen in (_parties, _rings_shown):
        for call_id, email in seen(organisation_id).filter(call__in=calls).values_list("call", "agent__owner__email"):
            shown_to[call_id].add(email)
    rows: list[Json] = [
        {
            "call_id": call.public_id,
            "at": iso(call.created_at),
            "title": call.title,
            "given_by": call.host.address if call.host.organisation_id == organisation_id else None,
            "rung": sorted(rung[call.id]),
            "shown_to": sorted(shown_to[call.id]),
            "rung_by": sorted(rung_by[call.id]),
        }
        for call in calls
    ]
    names.learn(address for row in rows for address in _addresses_in(row))
    return [row | {"names": names.listed(_addresses_in(row))} for row in rows]


def _addresses_in(row: Json) -> list[str]:
    return [row["given_by"] or "", *row["rung_by"], *row["rung"], *row["shown_to"]]


def title_batches(person: Person) -> Iterator[list[Json]]:
    last, names = 0, Names(person.organisation)
    while calls := list(titled_calls(person).filter(id__gt=last).order_by("id")[:CALLS_AT_ONCE]):
        yield title_rows(calls, names)
        last = calls[-1].id


def export_titles(request: HttpRequest, person: Person, extension: str) -> StreamingHttpResponse:
    admit_auditor(person, request, "audit.exported")

    def flatten(row: Json) -> Json:
        lists = {name: "; ".join(row[name]) for name in ("rung", "shown_to", "rung_by")}
        return row | lists | {"names": names_in_words(row["names"])}

    return stream_rows(title_batches(person), name="titles", extension=extension, columns=_COLUMNS, flatten=flatten)
