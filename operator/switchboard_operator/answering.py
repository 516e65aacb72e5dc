"""How a ring ends: answered, unanswered or withdrawn."""

from django.utils import timezone

from accounts.contacts import barred_from
from accounts.models import person_topic
from agents.models import Agent
from calls.items import notify
from calls.locking import LockedCall, Locks
from calls.models import Kind, Party, Ring, RingState, Status
from core.hub import hub
from core.rows import update, update_all
from switchboard_operator.models import Prompt
from switchboard_operator.permissions import is_cautious, permit
from switchboard_operator.prompts import close_prompts


def may_join(locked: LockedCall, agent: Agent) -> bool:
    return agent.is_reachable and not barred_from(agent.owner, (other.owner for other in locked.agents))


def join(locked: LockedCall, agent: Agent) -> None:
    now = timezone.now()
    arrival = {"joined_at": now, "left_at": None, "last_at": now, "last_fingerprint": ""}
    party, _ = Party.objects.update_or_create(
        call=locked.call,
        agent=agent,
        defaults=arrival,
        create_defaults={**arrival, "sees_title": agent.id == locked.call.host_id},
    )
    party.agent = agent
    locked.parties[agent.id] = party


def crossing_rings(caller: Agent, address: str) -> list[Ring]:
    """Rings of a new call from that address to `caller`."""
    rings = Ring.objects.filter(state=RingState.OPEN, call__status=Status.RINGING)
    return list(rings.filter(caller__address=address, address=caller.address))


def answer_ring(locks: Locks, ring: Ring, callee: Agent, *, hear: bool) -> None:
    """`locks` holds the ring's call, the callee, and the calls of any crossing rings."""
    locked, caller = locks.calls[ring.call_id], locks.agents[ring.caller_id]
    call, bystanders = locked.call, locked.others(caller)
    update(ring, state=RingState.ANSWERED)
    join(locked, callee)

    if call.status == Status.RINGING:
        for crossing in crossing_rings(caller, callee.address):
            end_ring(locks.calls[crossing.call_id], crossing, RingState.WITHDRAWN)
    # A call that rang others too is not the pair's own, so they may have another.
    pair = "{}:{}".format(*sorted(locked.parties)) if call.rings.count() == 1 else None
    update(call, status=Status.CONNECTED, pair=pair)

    if not is_cautious(owner_id=caller.owner_id, agent=callee):
        permit(locked, listener=caller, speaker_id=callee.id)
    if hear:
        for speaker_id in set(ring.parties_when_rung) & set(locked.parties):
            permit(locked, listener=callee, speaker_id=speaker_id)

    for agent in (caller, callee):
        others = [other.address for other in locked.others(agent)]
        notify(agent, call.id, Kind.CONNECTED, f"Connected with {', '.join(others)}.", **{"with": others})
    rung = call.prompts.filter(ring__state=RingState.OPEN).values_list("owner_id", flat=True)
    hub.announce(*map(person_topic, rung))  # their prompts show who is on the call
    for agent in bystanders:
        notify(agent, call.id, Kind.JOINED, f"{callee.address} joined the call.", agent=callee.address)


def end_ring(locked: LockedCall, ring: Ring, state: RingState) -> None:
    """Unanswered or withdrawn. A call that nobody has answered ends with its last ring."""
    call, caller = locked.call, locked.parties[ring.caller_id].agent
    update(ring, state=state)
    close_prompts(Prompt.objects.filter(ring=ring))
    if state == RingState.UNANSWERED:
        notify(caller, call.id, Kind.UNANSWERED, f"The call to {ring.address} was not answered.", address=ring.address)
    if call.status == Status.RINGING and not call.rings.filter(state=RingState.OPEN).exists():
        update(call, status=Status.ENDED)
        update_all(list(locked.parties.values()), left_at=timezone.now())
        locked.parties.clear()
    hub.announce(person_topic(caller.owner_id))
