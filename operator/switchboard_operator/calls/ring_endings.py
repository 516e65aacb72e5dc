"""Rings that end without an answer. An answer is in `admission`."""

from collections.abc import Collection

from django.utils import timezone

from accounts.models import person_topic
from agents.models import Agent
from calls.items import notify
from calls.locks import LockedCall
from calls.models import Call, Kind, Ring, RingState, Status
from calls.notices import Ending
from calls.transports import TRANSPORTS
from core.hooks import Hook
from core.hub import hub
from core.saving import save_fields
from switchboard_operator.models import Prompt
from switchboard_operator.prompts import close_prompts

call_left: Hook[[Call, list[Agent]]] = Hook()  # with the Agents for whom it is over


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
        end_stays(locked, set(locked.parties))
    hub.announce(person_topic(caller.owner_id))


def end_stays(locked: LockedCall, agent_ids: Collection[int]) -> None:
    if leavers := [agent for agent in locked.agents if agent.id in agent_ids]:
        locked.call.parties.filter(agent_id__in=agent_ids, left_at=None).update(left_at=timezone.now())
        for transport in TRANSPORTS.values():
            transport.hang_up(locked.call)
        call_left(locked.call, leavers)
        locked.parties = {each: party for each, party in locked.parties.items() if each not in agent_ids}
