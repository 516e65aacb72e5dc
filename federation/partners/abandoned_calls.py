"""Giving up a call that two servers can no longer carry on. Its Agent is told why."""

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from accounts.partners import Partnership
from calls.locks import LockedCall, lock_call
from calls.models import RingState, Status
from calls.notices import Ending
from core.saving import save_fields
from core.sizes import Json
from federation.partners.models import RemoteCall
from federation.partners.outcomes import give_up
from federation.partners.transport import awaiting_word, is_remote, lock_remote_call
from outbox.models import Message
from outbox.queue import enqueue
from switchboard_operator.calls.hang_ups import end_ring, leave

KIND = "partner"


def queue_request(partnership: Partnership, request: Json) -> None:
    about = {"destination": partnership.destination, "subject": request["op"]}
    enqueue(Message(organisation_id=partnership.partner_id, kind=KIND, data=request, **about))


def unsettled_calls(partnership: Partnership) -> QuerySet[RemoteCall]:
    """Those that are open, or have a line whose fate is not known yet."""
    is_waiting = Exists(awaiting_word().filter(call_id=OuterRef("call_id")))
    return partnership.calls.filter(~Q(call__status=Status.ENDED) | is_waiting, closed_at=None)


def end_here(locked: LockedCall, cause: Ending | None = None) -> None:
    """Ends this side of the call, as if the other side had hung up."""
    for ring in locked.call.rings.filter(state=RingState.OPEN):
        is_theirs = is_remote(locked.parties[ring.caller_id].agent)
        end_ring(locked, ring, RingState.WITHDRAWN if is_theirs else RingState.UNANSWERED, cause=cause)
    if leavers := list(filter(is_remote, locked.agents)):
        leave(locked, leavers, cause=cause)


@transaction.atomic
def close_call(*, call_id: int, cause: Ending, tell: bool = True) -> None:
    locked, remote_call = lock_call(call_id), lock_remote_call(call_id)
    if remote_call is None or remote_call.closed_at:
        return
    save_fields(remote_call, closed_at=timezone.now())
    remote_call.events.all().delete()
    give_up(locked, awaiting_word())
    end_here(locked, cause)
    if tell and cause != Ending.PARTNERSHIP:  # which the other server is told once, for all its calls
        queue_request(remote_call.partnership, {"op": "close", "call": locked.call.public_id, "cause": cause.value})


def close_all(partnership: Partnership, cause: Ending) -> None:
    for call_id in list(unsettled_calls(partnership).values_list("call_id", flat=True)):
        close_call(call_id=call_id, cause=cause)
