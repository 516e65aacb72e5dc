"""Checks calls: their titles, their chains of deliveries, and lines that are outside those chains."""

from collections.abc import Iterator
from typing import Any

from django.db.models import F, OuterRef, Q, QuerySet, Subquery
from django.utils.translation import gettext as _

from accounts import chains
from accounts.models import Organisation
from agents.models import Agent
from calls.models import EVERY_RECORD, Call, Delivery, Kind, Line, Outcome, Party
from calls.seals import DELIVERY_COLUMNS, delivery_as_version_1, delivery_content, delivery_facts, title_facts
from calls.verification import reading
from calls.verification.erased import account_for_title, erasures_of
from calls.verification.reading import Finding, Row, as_dict, as_text, batches, call_batches, date_from
from core.times import iso

Fault = tuple[str, str]  # and the id of the line that it concerns, if any

_CALLS_REMEMBERED = 10_000


def verify_calls(organisation: Organisation) -> Iterator[Finding]:
    ours = Party.objects.filter(agent__organisation=organisation)
    for calls in call_batches(organisation):
        for call_id in calls.values():
            for fault, line in _call_faults(call_id):
                yield Finding(_in_call(call_id, fault), "call", call_id, line)
    # Events name calls too, which finds one that was removed, or that lost this organisation's parties.
    checked: set[str] = set()
    for batch in batches(organisation.events.values("link", "details"), "link"):
        named = {str(call): row["link"] for row in batch if (call := as_dict(row["details"]).get("call"))}
        checked.update(ours.filter(call__public_id__in=named).values_list("call__public_id", flat=True))
        for call_id in sorted(named.keys() - checked):
            for fault, _line in _call_faults(call_id):
                yield Finding(_in_call(call_id, fault), "event", str(named[call_id]))
        checked = set(named) if len(checked) > _CALLS_REMEMBERED else checked | set(named)


def _in_call(call_id: str, fault: str) -> str:
    return _("Call {call}: {fault}.").format(call=call_id, fault=fault)


def _call_faults(call_id: str) -> Iterator[Fault]:
    title_seal = {column: F(f"title_seal__{column}") for column in chains.SEAL_COLUMNS}
    columns = ("id", "public_id", "host_id", "title", "chain_length", "chain_head")
    call = Call.objects.filter(public_id=call_id).values(*columns, when=as_text("created_at"), **title_seal).first()
    if call is None:
        yield _("the whole call was removed"), ""
        return
    if fault := _title_fault(call):
        yield fault, ""

    sides: set[tuple[str, int]] = set()

    def stored() -> Iterator[chains.Stored]:
        for batch in batches(_chained(call), "link", reading.TEXTS_AT_ONCE):
            erasures = erasures_of(
                (row["line_id"], call["id"]) for row in batch if row["line__erased_from"] == EVERY_RECORD
            )
            for row in batch:
                sides.update([("speaker", row["speaker_id"]), ("listener", row["listener_id"])])
                is_destroyed = row["line_id"] in erasures.destroyed
                each = stored_delivery(call_id, row, bare=is_destroyed)
                yield erasures.account_for(row["line_id"], each) if is_destroyed else each

    first_heads = list(chains.heads_after(call_id))
    yield from chains.check(call["chain_length"], call["chain_head"], first_heads, stored(), _("delivery"))
    yield from _party_faults(call, sides)
    yield from _unsealed_lines(call)


def _chained(call: Row) -> QuerySet[Delivery, Any]:
    """The call may be going on, so this stops at the head that was read with it."""
    return with_sealed_values(Delivery.objects.filter(call_id=call["id"], link__lte=call["chain_length"]))


def with_sealed_values(deliveries: QuerySet[Delivery], *also: str) -> QuerySet[Delivery, Any]:
    columns = ("link", "listener__address", "line__artifact__content", "line__erased_from", *DELIVERY_COLUMNS)
    dates = {"said": as_text("line__at"), "settled": as_text("settled_at")}
    rows: QuerySet[Delivery, Any] = deliveries.values(*columns, *chains.SEAL_COLUMNS, *also, **dates)
    return rows


def stored_delivery(call_id: str, row: Row, *, bare: bool = False) -> chains.Stored:
    """If `bare`, its facts leave out the content even where a version-1 seal covered it."""
    row = row | {"call": call_id, "said": iso(date_from(row["said"])), "settled": iso(date_from(row["settled"]))}
    return chains.Stored(
        _("line {line} (delivery {link})").format(line=row["line__public_id"], link=row["link"]),
        row["line__public_id"],
        row["link"],
        delivery_as_version_1(row) if row["seal_version"] == 1 and not bare else delivery_facts(row),
        delivery_content(row),
        not (row["said"] and row["settled"]),
        *(row[column] for column in chains.SEAL_COLUMNS),
    )


def _title_fault(call: Row) -> str | None:
    if (at := iso(date_from(call["when"]))) is None:
        return _("it has an impossible date")
    if call["seal"] is None:
        return _("the seal on its title was removed") if _began_with_keyring(call) else None
    facts, seal = title_facts(call["public_id"], call["host_id"], at), (call[each] for each in chains.SEAL_COLUMNS)
    stored = chains.Stored(_("its title, host or date"), "", 0, facts, call["title"], False, *seal)
    return (stored if call["title"] or stored.salt else account_for_title(call["id"], stored)).fault([""])


def _began_with_keyring(call: Row) -> bool:
    """Older calls have no seal on their titles. The key of a chain's first head shows which kind this is."""
    heads = list(chains.heads_after(call["public_id"], imported=False))
    first = _chained(call).order_by("link").first()
    return any(map(stored_delivery(call["public_id"], first).follows, heads)) if first else call["chain_head"] in heads


def _party_faults(call: Row, sides: set[tuple[str, int]]) -> Iterator[Fault]:
    """The audit finds lines through these rows, so removing or moving one would hide lines without touching a seal."""
    if not sides:
        return
    parties = set(Party.objects.filter(call_id=call["id"]).values_list("agent_id", flat=True).distinct())
    agents = Agent.objects.filter(id__in={agent_id for _side, agent_id in sides}).order_by("id")
    for agent_id, address, code in agents.values_list("id", "address", "organisation__code"):
        if agent_id not in parties or not address.endswith(f"@{Organisation(code=code).host}"):
            if ("speaker", agent_id) in sides:
                text = _("its speaker {address} was taken off it, or out of its organisation")
            else:
                text = _("its listener {address} was taken off it, or out of its organisation")
            yield text.format(address=address), ""


def _unsealed_lines(call: Row) -> Iterator[Fault]:
    deliveries = Delivery.objects.filter(line=OuterRef("pk")).values("id")
    unchained = Q(link=None) | Q(link__gt=F("call__chain_length")) | ~Q(call_id=call["id"])
    lines = Line.objects.filter(call_id=call["id"]).values(
        "id",
        "public_id",
        "kind",
        when=as_text("at"),
        delivery=Subquery(deliveries[:1]),
        stray=Subquery(deliveries.filter(unchained, outcome=Outcome.DELIVERED)[:1]),
        sealed=Subquery(deliveries.filter(link__isnull=False)[:1]),
    )
    for batch in batches(lines, "id"):
        for row in batch:
            if row["stray"]:
                text = _("line {line} is marked as delivered but is outside the chain")
            elif row["kind"] == Kind.LINE and not row["delivery"]:
                text = _("line {line} has no delivery, so it was inserted or its deliveries were removed")
            elif not row["sealed"] and date_from(row["when"]) is None:
                text = _("line {line} has an impossible date")
            else:
                continue
            yield text.format(line=row["public_id"]), row["public_id"]
