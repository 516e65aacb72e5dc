"""Leaving a call, or being removed from it."""

from django.db.models import Q
from django.utils import timezone

from accounts.events import record_event
from accounts.models import Person, person_topic
from agents.models import Agent
from agents.names import unwrap
from calls.access import access_party
from calls.items import notify, write_status
from calls.locking import LockedCall, lock_call
from calls.models import Call, Kind, Ring, RingState, Status
from core.hub import hub
from core.refusals import Refusal
from core.rows import update, update_all
from switchboard_operator.answering import end_ring
from switchboard_operator.gates import Reason, settle
from switchboard_operator.turns import in_turn


@in_turn
def hang_up_as_agent(*, agent: Agent, call_id: str, whom: str | None) -> str:
    locked = lock_call(access_party(agent, call_id).call_id)
    return _hang_up(locked, own=[agent], whom=whom, actor=agent.address, acting_agent=agent)


@in_turn
def hang_up_as_owner(*, owner: Person, call: Call, whom: str | None) -> str:
    """Without `whom`, every Agent of this owner leaves."""
    own = list(Agent.objects.filter(owner=owner, parties__call=call))
    return _hang_up(lock_call(call.id), own=own, whom=whom, actor=owner.email, acting_agent=None)


def _hang_up(locked: LockedCall, *, own: list[Agent], whom: str | None, actor: str, acting_agent: Agent | None) -> str:
    call = locked.call
    if call.status == Status.ENDED:
        return "ended"
    targets, status = own, "left"
    if whom:
        named = _named(locked, own, whom)
        if isinstance(named, Ring):
            end_ring(locked, named, RingState.WITHDRAWN)
            return "removed" if locked.parties else "ended"
        targets, status = [named], "left" if named in own else "removed"

    leavers = [agent for agent in locked.agents if agent in targets]
    for agent in leavers:
        if agent.id in locked.parties:  # the first of two may have ended the call
            leave(locked, agent, tell_leaver=agent != acting_agent)
    for agent in leavers:
        record_event(
            organisation_id=own[0].organisation_id,
            actor=actor,
            kind="call.hung_up",
            subject=agent.address,
            call=call.public_id,
        )
    return status if locked.parties else "ended"


def _named(locked: LockedCall, own: list[Agent], whom: str) -> Agent | Ring:
    """The Agent or open ring that `whom` names, if `own` may end it."""
    # Exact names only, and leavers too: a retry must not fall on the next Agent with a similar name.
    name = unwrap(whom).lower()
    matches = list(Agent.objects.filter(Q(address=name) | Q(name=name), parties__call=locked.call))
    matches = [agent for agent in matches if agent.id in locked.parties] or matches[:1]
    rings = locked.call.rings.filter(Q(address=name) | Q(address__startswith=f"{name}@"), state=RingState.OPEN)
    if ring := rings.filter(caller__in=own).exclude(address__in=[agent.address for agent in locked.agents]).first():
        return ring
    if all(agent.id != locked.call.host_id for agent in own):
        matches = [agent for agent in matches if agent in own]
        if not matches:
            raise Refusal("not_host", "Only the host may hang up another Agent. Leave out `agent` to leave yourself.")
    if not matches:
        raise Refusal("not_found", "`agent` names nobody on this call. Pass the address of one of its parties.")
    if len(matches) > 1:
        raise Refusal("ambiguous", "`agent` fits several Agents on this call. Pass an address.")
    return matches[0]


def leave(locked: LockedCall, agent: Agent, *, tell_leaver: bool) -> None:
    """Takes `agent` off the call, which ends when one Agent is left."""
    call, others, everyone = locked.call, locked.others(agent), locked.agents
    ending = len(others) < 2
    leavers = {each.id for each in everyone} if ending else {agent.id}

    for speaker in everyone:
        settle(locked, speaker, drop=lambda d: bool({d.speaker_id, d.listener_id} & leavers), because=Reason.HANG_UP)
    call.permissions.filter(Q(speaker_id__in=leavers) | Q(listener_id__in=leavers)).delete()
    for ring in call.rings.filter(state=RingState.OPEN, caller_id__in=leavers):
        end_ring(locked, ring, RingState.WITHDRAWN)

    kind, text = (Kind.ENDED, "The call ended.") if ending else (Kind.LEFT, f"{agent.address} left the call.")
    for listener in everyone if tell_leaver else others:
        notify(listener, call.id, kind, text, agent=agent.address)
    if not tell_leaver:
        write_status([agent], call.id, f"{agent.name} hung up")

    update_all([locked.parties.pop(each) for each in leavers & set(locked.parties)], left_at=timezone.now())
    if ending:
        update(call, status=Status.ENDED, pair=None)
    hub.announce(*(person_topic(each.owner_id) for each in everyone))
