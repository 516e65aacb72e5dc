"""Checks the record against its seals, and names each place where they disagree."""

from collections.abc import Iterator

from django.core.exceptions import ObjectDoesNotExist
from django.db.models import F

from accounts import chains, events
from accounts.models import EventLog, Organisation
from agents.models import Agent, Guidance
from calls import deliveries
from calls.models import Call, Delivery, Outcome
from core.tokens import digest


def verify_organisation(organisation: Organisation) -> Iterator[str]:
    """Its event log, its guidance, and the delivered lines of every call that its Agents were on."""
    log = EventLog.objects.filter(organisation=organisation).first() or EventLog()
    rows = organisation.events.order_by("link")
    sealed = (
        chains.Sealed(each.link, each.seal, events.sealed_content(each), f"event {each.link} ({each.kind})")
        for each in rows.filter(link__lte=log.chain_length).iterator()
    )
    faults = [*chains.check(log, "", sealed, "event")] if log.chain_length else ["the whole log was removed"]
    newest = rows.values_list("link", flat=True).last() or 0
    if newest > (
        EventLog.objects.filter(organisation=organisation).values_list("chain_length", flat=True).first() or 0
    ):
        faults.append(f"event {newest} is past the end of the chain")
    yield from (f"Events of {organisation.code}: {fault}." for fault in faults)

    call_ids = set(Call.objects.filter(parties__agent__organisation=organisation).values_list("public_id", flat=True))
    for event in rows.iterator():
        details = event.details if isinstance(event.details, dict) else {}
        if details.get("call"):
            call_ids.add(str(details["call"]))
        if event.kind == "guidance.edited":
            version = Guidance.objects.filter(agent__address=event.subject, version=details.get("version", 0)).first()
            if version is None or digest(version.text) != details.get("sha256"):
                yield f"Guidance of {event.subject}: version {details.get('version')} was edited or removed."
    for call_id in sorted(call_ids):
        yield from (f"Call {call_id}: {fault}." for fault in _verify_call(call_id))


def _verify_call(call_id: str) -> Iterator[str]:
    call = Call.objects.filter(public_id=call_id).first()
    if call is None:
        yield "the whole call was removed"
        return
    # The call may be going on, so check up to the head that was just read.
    linked = call.deliveries.filter(link__lte=call.chain_length).select_related("line", "listener").order_by("link")
    sealed = (_sealed(call, delivery) for delivery in linked.iterator(chunk_size=500))
    yield from chains.check(call, chains.first_head(call.public_id), sealed, "delivery")
    # The audit finds lines through these rows, so removing or moving one would hide lines without touching a seal.
    for side in ("speaker", "listener"):
        for agent in Agent.objects.filter(id__in=linked.values(side)).select_related("organisation"):
            if not (call.parties.filter(agent=agent).exists() and agent.address.endswith(agent.organisation.host)):
                yield f"its {side} {agent.address} was taken off it, or out of its organisation"
    chained = call.deliveries.filter(link__lte=F("call__chain_length")).values("id")
    for stray in call.deliveries.filter(outcome=Outcome.DELIVERED).exclude(id__in=chained).select_related("line"):
        yield f"line {stray.line.public_id} is marked as delivered but is outside the chain"


def _sealed(call: Call, delivery: Delivery) -> chains.Sealed:
    try:
        content = deliveries.sealed_content(call, delivery, delivery.listener.address)
    except ObjectDoesNotExist:  # its artifact is gone
        content = None
    return chains.Sealed(
        delivery.link or 0, delivery.seal, content, f"line {delivery.line.public_id} (delivery {delivery.link})"
    )
