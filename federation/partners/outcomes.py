"""What became of our lines on the other server. An outcome may arrive after the call has ended."""

from collections.abc import Collection, Mapping

from django.db.models import QuerySet
from django.utils import timezone

from accounts.models import person_topic
from agents.identity import lock_agents
from agents.models import Agent
from calls.entry_states import end_questions, update_minutes
from calls.items import deliver, notify, write_status
from calls.locks import LockedCall, Locks
from calls.models import Delivery, Item, Kind, Outcome, Party, Status
from calls.notices import Activity, Reason
from core.hub import hub
from core.id_lists import listed
from core.saving import save_fields
from federation.partners.transport import awaiting_remote_outcome, is_remote


def _with_leavers(locked: LockedCall, held: Mapping[int, Agent] | None = None) -> LockedCall:
    """An Agent that is `held` already keeps its one copy, whose counters may have moved."""
    if locked.parties:
        return locked
    stays = {party.agent_id: party for party in Party.objects.filter(call=locked.call, is_latest=True)}
    for agent in lock_agents(stays):
        stays[agent.id].agent = (held or {}).get(agent.id, agent)
    return LockedCall(locked.call, stays)


def note_outcome(locked: LockedCall, line_id: str, status: str, reason: Reason) -> None:
    awaited = awaiting_remote_outcome().filter(call=locked.call, line__public_id=line_id)
    if (delivery := awaited.select_related("line").first()) is None:
        return
    locked = _with_leavers(locked)
    if status == Outcome.HELD:
        save_fields(delivery, asked=True)
        hub.announce(person_topic(locked.parties[delivery.speaker_id].agent.owner_id))
    elif status == Outcome.DELIVERED:
        deliver(locked, delivery)
        _settled(locked, delivery, Kind.DELIVERED)
    else:
        _drop(locked, delivery, reason)


def _drop(locked: LockedCall, delivery: Delivery, reason: Reason) -> None:
    save_fields(delivery, outcome=Outcome.UNDELIVERED, settled_at=timezone.now())
    _settled(locked, delivery, Kind.UNDELIVERED, reason=reason.value)


def _settled(locked: LockedCall, delivery: Delivery, kind: Kind, **facts: str) -> None:
    update_minutes(locked, [delivery.line])
    if (
        locked.call.status == Status.ENDED and delivery.line.is_question
    ):  # it arrived, and so has only now a minute there
        end_questions(delivery.line.minutes.all())
    speaker, listener = (locked.parties[each].agent for each in (delivery.speaker_id, delivery.listener_id))
    if not delivery.line.person_id:  # an owner sees on the page what became of their own line
        notify(speaker, locked.call.id, kind, line_id=delivery.line.public_id, recipients=[listener.address], **facts)
    hub.announce(person_topic(speaker.owner_id))


def give_up(locked: LockedCall, deliveries: QuerySet[Delivery], reason: Reason = Reason.UNCONFIRMED) -> None:
    """For lines that await a remote outcome. Those not yet sent never will be, and a later outcome is ignored."""
    if found := list(deliveries.filter(call=locked.call).select_related("line").order_by("line_id")):
        locked = _with_leavers(locked)
        for delivery in found:
            _drop(locked, delivery, reason)


def give_up_on(line_ids: Collection[int], locks: Locks) -> None:
    """For lines that are being erased. `locks` holds their calls."""
    deliveries = awaiting_remote_outcome().filter(line_id__in=listed(line_ids))
    for call_id in sorted(set(deliveries.values_list("call_id", flat=True))):
        give_up(_with_leavers(locks.calls[call_id], locks.agents), deliveries)


def note_receipt(locked: LockedCall, reader: Agent, line_ids: list[str]) -> None:
    unread = Item.objects.filter(agent=reader, line__call=locked.call, line__kind=Kind.LINE, first_handed_at=None)
    unread = unread.filter(line__public_id__in=line_ids).exclude(line__speaker=reader)
    if read := dict(unread.order_by("seq").values_list("id", "line__public_id")):
        Item.objects.filter(id__in=read).update(first_handed_at=timezone.now())
        speakers = [agent for agent in locked.agents if not is_remote(agent)]
        for activity in (Activity.CHECKED, Activity.READ):
            facts = {"read_up_to": list(read.values())[-1], "count": len(read)}
            write_status(speakers, locked.call.id, reader, activity, **facts)
