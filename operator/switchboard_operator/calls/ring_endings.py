"""Rings that end without an answer. An answer is in `admission`."""

from django.utils import timezone

from accounts.models import person_topic
from agents.models import Agent
from calls.items import notify
from calls.locks import LockedCall
from calls.models import Kind, Ring, RingState, Status
from calls.notices import Ending
from core.hub import hub
from core.saving import save_fields
from federation.partners.events import tell_hang_up
from integrations.webhooks.events import queue_call_ended
from switchboard_operator.models import Prompt
from switchboard_operator.prompts import close_prompts


def crossing_rings(caller: Agent, address: str) -> list[Ring]:
    """Rings of a new call from that address to `caller`."""
    rings = Ring.objects.filter(state=RingState.OPEN, call__status=Status.RINGING)
    return list(rings.filter(caller__address=address, address=caller.address))


def end_ring(locked: LockedCall, ring: Ring, state: RingState, *, cause: Ending | None = None) -> None:
    """Unanswered or withdrawn. A call that nobody has answered ends with its last ring."""
    call, caller = locked.call, locked.parties[ring.caller_id].agent
    save_fields(ring, state=state)
    close_prompts(Prompt.objects.filter(ring=ring))
    if state == RingState.UNANSWERED:
        notify(caller, call.id, Kind.UNANSWERED, address=ring.address, **({"cause": cause.value} if cause else {}))
    if call.status == Status.RINGING and not call.rings.filter(state=RingState.OPEN).exists():
        save_fields(call, status=Status.ENDED)
        call.parties.filter(left_at=None).update(left_at=timezone.now())
        tell_hang_up(call)
        queue_call_ended(call, locked.agents)
        locked.parties.clear()
    hub.announce(person_topic(caller.owner_id))
