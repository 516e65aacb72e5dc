"""What this server tells a partner's about a call. Each event is numbered in the transaction that causes it."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from accounts.partners import Partnership
from agents.models import Agent, AgentKind
from calls.locks import LockedCall
from calls.models import Call, Delivery, Line, Outcome
from calls.notices import Reason
from core.batches import insert_later, update
from core.keys import PARTNER_IDS
from core.rows import first, prepared
from core.sizes import Json
from core.tokens import keyed_hash
from federation.partners.models import CallEvent, RemoteCall
from outbox.models import Message
from outbox.queue import enqueue

KIND = "partner_events"
queued = Signal()  # sent after the commit, with the `remote_call` and whether it `can_wait`
_HEAD_START = timedelta(seconds=1)  # for `direct`, which usually sends them before the worker need look


def is_remote(agent: Agent) -> bool:
    return agent.kind == AgentKind.REMOTE


def awaiting_word() -> QuerySet[Delivery]:
    """Lines that have been queued for another server. No hang-up or deadline here can drop them any more."""
    return Delivery.objects.filter(link=None, outcome=Outcome.HELD, held_until=None)


def remind_outbox(remote_call: RemoteCall, *, at_once: bool = False) -> None:
    """The outbox has a message for a call for as long as any of its events is unacknowledged."""
    tenant, due_at = remote_call.partnership.partner_id, timezone.now() + (timedelta() if at_once else _HEAD_START)
    enqueue(Message(organisation_id=tenant, kind=KIND, destination=remote_call.destination, due_at=due_at))


@prepared
def _lock_remote_call(call_id: int) -> QuerySet[RemoteCall]:
    locking = RemoteCall.objects.select_for_update(no_key=True, of=["self"]).select_related("partnership")
    return locking.filter(call_id=call_id)


def lock_remote_call(call_id: int) -> RemoteCall | None:
    """It is locked after the call and its Agents."""
    return first(_lock_remote_call(call_id))


def _tell(call_id: int, *events: Json) -> None:
    remote_call = lock_remote_call(call_id)
    if remote_call is None or remote_call.closed_at or not events:
        return
    if remote_call.queued == remote_call.acknowledged:
        remind_outbox(remote_call)
    numbered = enumerate(events, remote_call.queued + 1)
    insert_later(*(CallEvent(remote_call=remote_call, number=n, data=data) for n, data in numbered))
    update(remote_call, queued=remote_call.queued + len(events))
    can_wait = all(each["type"] in ("outcome", "receipt") for each in events)
    transaction.on_commit(lambda: queued.send(None, remote_call=remote_call, can_wait=can_wait), robust=True)


def _owner_of(agent: Agent) -> Json:
    return {"id": keyed_hash(PARTNER_IDS, agent.owner_id)[:32], "name": agent.owner.name}


def tell_ring(partnership: Partnership, call: Call, caller: Agent, address: str) -> None:
    """A caller who rings again is asked about again, as on one server, unless the last ring is still on its way."""
    remote_call, _ = RemoteCall.objects.get_or_create(call=call, defaults={"partnership": partnership})
    if remote_call.queued == remote_call.acknowledged:
        ring = {"caller": caller.address, "to": address, "owner": _owner_of(caller), "title": call.title}
        _tell(call.id, {"type": "ring", **ring})


def tell_answer(call: Call, callee: Agent) -> None:
    _tell(call.id, {"type": "answer", "owner": _owner_of(callee)})


def tell_lines(call: Call, lines: Sequence[Line]) -> None:
    _tell(call.id, *({"type": "line", "line": line.public_id} for line in lines))


def tell_outcomes(locked: LockedCall, line_ids: Sequence[str], status: Outcome, **reason: str) -> None:
    if reason.get("reason") == Reason.ERASED:  # by the listener's organisation, which is a denial to the speaker
        reason["reason"] = Reason.DENIED.value
    _tell(locked.call.id, *({"type": "outcome", "line": each, "status": str(status), **reason} for each in line_ids))


def tell_receipt(*, call_id: int, line_ids: list[str], **signal: Any) -> None:
    _tell(call_id, {"type": "receipt", "lines": line_ids})


def tell_hang_up(call: Call) -> None:
    """For a ring that ends too. It does nothing for a call that is on this server alone."""
    _tell(call.id, {"type": "hang_up"})
