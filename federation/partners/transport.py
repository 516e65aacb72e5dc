"""What this server tells a partner's about a call. Each event is numbered in the transaction that causes it."""

from datetime import timedelta
from functools import partial

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.partners import Partnership, partnership_for
from agents.models import Agent, AgentKind
from calls.content import Content
from calls.locks import LockedCall
from calls.models import QUESTION, Call, Delivery, Outcome
from calls.notices import Reason
from calls.transports import SendRing, Transport
from core.batches import insert, insert_later, update
from core.hooks import Hook
from core.keys import PARTNER_IDS
from core.refusals import Refusal
from core.rows import first, prepared
from core.sizes import Json
from core.tokens import keyed_hash
from federation.partners.models import CallEvent, RemoteCall
from outbox.models import Message
from outbox.queue import enqueue

events_queued: Hook[[RemoteCall, bool]] = Hook()  # and whether they can wait a moment
_HEAD_START = timedelta(seconds=1)  # for `immediate_send`, which usually sends them before the worker need look


def is_remote(agent: Agent) -> bool:
    return agent.kind == AgentKind.REMOTE


def awaiting_remote_outcome() -> QuerySet[Delivery]:
    """Lines that have been queued for another server. No hang-up or deadline here can drop them any more."""
    return Delivery.objects.filter(link=None, outcome=Outcome.HELD, held_until=None)


def queue_sending(remote_call: RemoteCall, *, at_once: bool = False) -> None:
    """The outbox has a message for a call for as long as any of its events is unacknowledged."""
    tenant, due_at = remote_call.partnership.partner_id, timezone.now() + (timedelta() if at_once else _HEAD_START)
    enqueue(Message(organisation_id=tenant, kind="partner_events", destination=remote_call.destination, due_at=due_at))


@prepared
def _lock_remote_call(call_id: int) -> QuerySet[RemoteCall]:
    locking = RemoteCall.objects.select_for_update(no_key=True, of=["self"]).select_related("partnership")
    return locking.filter(call_id=call_id)


def lock_remote_call(call_id: int) -> RemoteCall | None:
    """It is locked after the call and its Agents."""
    return first(_lock_remote_call(call_id))


def _queue_events(call_id: int, *events: Json) -> None:
    remote_call = lock_remote_call(call_id)
    if remote_call is None or remote_call.closed_at:
        return
    if remote_call.queued == remote_call.acknowledged:
        queue_sending(remote_call)
    numbered = enumerate(events, remote_call.queued + 1)
    insert_later(*(CallEvent(remote_call=remote_call, number=n, data=data) for n, data in numbered))
    update(remote_call, queued=remote_call.queued + len(events))
    events_queued(remote_call, all(each["type"] in ("outcome", "receipt") for each in events))


def _owner_of(agent: Agent) -> Json:
    return {"id": keyed_hash(PARTNER_IDS, agent.owner_id)[:32], "name": agent.owner.name}


def _send_ring(partnership: Partnership, call: Call, caller: Agent, address: str) -> None:
    """A caller who rings again is asked about again, as on one server, unless the last ring is still on its way."""
    remote_call, _ = RemoteCall.objects.get_or_create(call=call, defaults={"partnership": partnership})
    if remote_call.queued == remote_call.acknowledged:
        ring = {"caller": caller.address, "to": address, "owner": _owner_of(caller), "title": call.title}
        _queue_events(call.id, {"type": "ring", **ring})


@prepared
def _forwarded(call_id: int) -> QuerySet[Delivery]:
    return awaiting_remote_outcome().filter(call_id=call_id).only("id")


class PartnerTransport(Transport):
    has_owner_here = False
    has_one_call_per_pair = False  # a new ring can arrive before the last call's hang-up

    def route_rings(self, caller: Agent, addresses: list[str], call: Call | None) -> SendRing | None:
        partnerships = (partnership_for(caller.organisation_id, address) for address in addresses)
        remote = next((each for each in partnerships if each and each.url), None)
        if remote or (call and RemoteCall.objects.filter(call=call).exists()):
            on_it = {call.host.address, *call.rings.values_list("address", flat=True)} if call else {addresses[0]}
            if not on_it.issuperset(addresses):
                message = _("A call with an Agent on another server has two Agents and no more. Place a separate call.")
                raise Refusal("not_supported", message)
        return partial(_send_ring, remote) if remote else None

    def ring_answered(self, locked: LockedCall, caller: Agent, callee: Agent) -> None:
        _queue_events(locked.call.id, {"type": "answer", "owner": _owner_of(callee)})

    def forward(self, locked: LockedCall, delivery: Delivery) -> bool:
        """It stays held, with no deadline here, until the other server says what it did."""
        if delivery.listener_id == delivery.speaker_id:  # its own owner's line, which came from there
            return False
        if delivery.pk:
            update(delivery, held_until=None)
        else:
            insert(delivery)
        _queue_events(locked.call.id, {"type": "line", "line": delivery.line.public_id})
        return True

    def check_supported(self, locked: LockedCall, content: Content, *, is_about_another_call: bool) -> None:
        """Servers upgrade at different times, and an older one would refuse these and so close the call."""
        is_reply = content.about and not content.state
        is_newer = content.kind == QUESTION or content.due or content.replaces or is_reply or not content.text.strip()
        takes_it = RemoteCall.objects.filter(call=locked.call, partnership__takes_questions=True)
        if (is_newer or is_about_another_call) and not takes_it.exists():
            message = _(
                "Their server is older, and takes no questions, replies, due dates or entries of earlier calls. "
                "Say it as a plain line."
            )
            raise Refusal("not_supported", message)

    def count_forwarded(self, locked: LockedCall) -> int:
        return len(_forwarded(locked.call.id))

    def report_outcome(self, call: Call, line_ids: list[str], outcome: Outcome, reason: Reason | None = None) -> None:
        # An erasure by the listener's organisation is a denial to the speaker.
        why = (
            {"reason": str(Reason.DENIED if reason in (Reason.ERASED, Reason.WITHDRAWN) else reason)} if reason else {}
        )
        _queue_events(call.id, *({"type": "outcome", "line": each, "status": str(outcome), **why} for each in line_ids))

    def report_read(self, call_id: int, line_ids: list[str]) -> None:
        _queue_events(call_id, {"type": "receipt", "lines": line_ids})

    def hang_up(self, call: Call) -> None:
        _queue_events(call.id, {"type": "hang_up"})  # nothing, for a call that is on this server alone
