"""Ending a partnership, and closing a call that two servers can no longer carry on. Its Agent is told why."""

from datetime import datetime

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from accounts.events import OPERATOR, record_event
from accounts.models import Person
from accounts.partners import Partnership, live_partnerships
from calls.locks import LockedCall, lock_call
from calls.models import Party, RingState, Status
from calls.notices import Ending
from core.saving import save_fields
from core.sizes import Json
from federation.partners.models import RemoteCall
from federation.partners.outcomes import give_up
from federation.partners.transport import awaiting_remote_outcome, is_remote, lock_remote_call
from outbox.models import Message
from outbox.queue import enqueue
from switchboard_operator.calls.admission import withdraw_barred_rings
from switchboard_operator.calls.hang_ups import end_ring, leave


def record_partner_event(partnership: Partnership, kind: str, by: Person | None = None, **details: str) -> None:
    partner = partnership.partner
    record_event(
        organisation_id=partnership.organisation_id,
        actor=by.email if by else OPERATOR,
        kind=kind,
        subject=partner.code,
        facts={"person": by.id} if by else None,
        name=partner.name,
        **details,
    )


def end_both_sides(partnership: Partnership, by: Person | None = None) -> None:
    """Without `by`, the partner has ended it. Call it outside a transaction: each call ends in one of its own."""
    with transaction.atomic():
        mirror = Q(organisation_id=partnership.partner_id, partner_id=partnership.organisation_id)
        sides = live_partnerships().select_for_update(no_key=True).filter(Q(id=partnership.id) | mirror)
        ended = list(sides.order_by("organisation_id"))
        if partnership not in ended:  # it has ended already, and the two may have paired again since
            ended = []
        Partnership.objects.filter(id__in=[side.id for side in ended]).update(ended_at=timezone.now())
        for side in ended:
            record_partner_event(side, "partner.ended", by if side.id == partnership.id else None)
        if ended and partnership.url and by:
            queue_request(partnership, {"op": "end"})
    if partnership.url:
        close_all(partnership, Ending.PARTNERSHIP)
    elif ended:
        _end_local_calls(partnership)


def end_calls_left_open() -> None:
    """By a crash between a partnership's end and theirs."""
    for partnership in Partnership.objects.exclude(ended_at=None).select_related("organisation", "partner"):
        if partnership.url:
            close_all(partnership, Ending.PARTNERSHIP)
        else:
            _end_local_calls(partnership, begun_by=partnership.ended_at)


def _end_local_calls(partnership: Partnership, begun_by: datetime | None = None) -> None:
    """In a group, the side that did not place the call leaves it, and the rest go on."""
    begun_by = begun_by or timezone.now()  # the two may since have called each other as strangers
    both = [partnership.organisation, partnership.partner]
    present = Party.objects.filter(left_at=None, joined_at__lte=begun_by)
    for ours, theirs in (both, both[::-1]):
        ringing = {
            "call__rings__state": RingState.OPEN,
            "call__rings__address__endswith": f"@{theirs.host}",
            "call__rings__created_at__lte": begun_by,
        }
        beside = {"call_id__in": present.filter(agent__organisation=theirs).values("call_id")}
        stays = present.filter(Q(**ringing) | Q(**beside), agent__organisation=ours)
        for call_id in sorted(set(stays.values_list("call_id", flat=True))):
            with transaction.atomic():
                locked = lock_call(call_id)
                rings = locked.call.rings.filter(state=RingState.OPEN, address__endswith=f"@{theirs.host}")
                for ring in rings.filter(caller__organisation=ours):
                    end_ring(locked, ring, RingState.UNANSWERED, cause=Ending.PARTNERSHIP)
                if {each.organisation_id for each in locked.agents} >= {ours.id, theirs.id}:
                    going = ours if locked.call.host.organisation_id == theirs.id else theirs
                    leavers = [agent for agent in locked.agents if agent.organisation_id == going.id]
                    leave(locked, leavers, cause=Ending.PARTNERSHIP)
    withdraw_barred_rings(Q(owner__organisation__in=both))


def queue_request(partnership: Partnership, request: Json) -> None:
    about = {"destination": partnership.destination, "subject": request["op"]}
    enqueue(Message(organisation_id=partnership.partner_id, kind="partner", data=request, **about))


def unsettled_calls(partnership: Partnership) -> QuerySet[RemoteCall]:
    """Those that are open, or have a line whose outcome is not known yet."""
    is_waiting = Exists(awaiting_remote_outcome().filter(call_id=OuterRef("call_id")))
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
    give_up(locked, awaiting_remote_outcome())
    end_here(locked, cause)
    if tell and cause != Ending.PARTNERSHIP:  # which the other server is told once, for all its calls
        queue_request(remote_call.partnership, {"op": "close", "call": locked.call.public_id, "cause": cause.value})


def close_all(partnership: Partnership, cause: Ending) -> None:
    for call_id in list(unsettled_calls(partnership).values_list("call_id", flat=True)):
        close_call(call_id=call_id, cause=cause)
