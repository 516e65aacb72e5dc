"""Giving an Agent items: delivered lines, and the Operator's notices. The Agent must be locked."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

from django.utils import timezone

from accounts.chains import SEAL_COLUMNS
from accounts.models import person_topic
from agents.models import Agent
from calls.locks import LockedCall
from calls.models import Delivery, Item, Kind, Line, Outcome
from calls.notices import Activity
from calls.seals import seal_delivery
from calls.transports import transport_of
from core.batches import batch, insert, insert_later, new, update
from core.hub import hub

OPERATOR = "operator"


def give_item(agent: Agent, line: Line) -> None:
    """The Agent's lock is held to the commit, so its `seq` numbers become visible in order, without gaps."""
    changes: dict[str, Any] = {"last_seq": agent.last_seq + 1}
    now = timezone.now()
    if line.is_spoken and agent.silence_ends_at and agent.silence_ends_at > now:
        changes["silence_ends_at"] = now + timedelta(minutes=agent.silence_minutes)
    update(agent, **changes)
    for_others = bool(line.attention) and agent.address not in line.attention
    insert_later(new(Item, agent_id=agent.id, seq=agent.last_seq, line_id=line.id, for_others=for_others))
    hub.announce(agent.topic, person_topic(agent.owner_id))
    transport_of(agent).hand_over(agent, line)


def notice(agent_id: int, call_id: int | None, kind: Kind, /, **facts: Any) -> Line:
    """Not saved yet."""
    return new(Line, call_id=call_id, kind=kind, sender=OPERATOR, written_for_id=agent_id, facts=facts)


def notify(agent: Agent, call_id: int | None, kind: Kind, /, **facts: Any) -> None:
    notify_all([(agent, notice(agent.id, call_id, kind, **facts))])


@batch()
def notify_all(notices: Sequence[tuple[Agent, Line]]) -> None:
    insert(*(line for _, line in notices))
    for agent, line in notices:
        give_item(agent, line)


def write_status(readers: Iterable[Agent], call_id: int, about: Agent, activity: Activity, /, **facts: Any) -> None:
    """For these Agents' transcripts only: never an item, never a wake-up."""
    readers, facts = list(readers), {"activity": activity.value, "name": about.name, **facts}
    insert_later(*(notice(reader.id, call_id, Kind.STATUS, **facts) for reader in readers))
    hub.announce(*(person_topic(reader.owner_id) for reader in readers))


_SET_ON_DELIVERY = ("outcome", "settled_at", "held_until", "link", *SEAL_COLUMNS)


def deliver(locked: LockedCall, delivery: Delivery) -> None:
    """The one place where a line reaches a listener. The Operator decides when. The delivery is new, or was held."""
    call, party, now = locked.call, locked.parties[delivery.listener_id], timezone.now()
    delivery.outcome, delivery.settled_at, delivery.held_until = Outcome.DELIVERED, now, None
    seal_delivery(call, delivery, party.agent.address)
    if delivery.pk:
        update(delivery, **{name: getattr(delivery, name) for name in _SET_ON_DELIVERY})
    else:
        insert_later(delivery)
    update(call, chain_length=call.chain_length, chain_head=call.chain_head)
    update(party, lines_heard=party.lines_heard + 1, last_at=now, last_fingerprint="")
    give_item(party.agent, delivery.line)
