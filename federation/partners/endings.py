"""Ending a partnership, which ends its calls on both sides."""

from datetime import datetime

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from accounts.events import OPERATOR, record_event
from accounts.models import Person
from accounts.partners import Partnership, live_partnerships
from calls.locks import lock_call
from calls.models import Party, RingState
from calls.notices import Ending
from federation.partners.abandoned_calls import close_all, queue_request
from switchboard_operator.calls.admission import withdraw_barred_rings
from switchboard_operator.calls.hang_ups import end_ring, leave


def record(partnership: Partnership, kind: str, by: Person | None = None, **details: str) -> None:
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


def end_for(partnership: Partnership, by: Person | None = None) -> None:
    """Without `by`, the partner has ended it. Call it outside a transaction: each call ends in one of its own."""
    with transaction.atomic():
        mirror = Q(organisation_id=partnership.partner_id, partner_id=partnership.organisation_id)
        sides = live_partnerships().select_for_update(no_key=True).filter(Q(id=partnership.id) | mirror)
        ended = list(sides.order_by("organisation_id"))
        if partnership not in ended:  # it has ended already, and the two may have paired again since
            ended = []
        Partnership.objects.filter(id__in=[side.id for side in ended]).update(ended_at=timezone.now())
        for side in ended:
            record(side, "partner.ended", by if side.id == partnership.id else None)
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
