"""Leaving a call, being removed from it, and rings that end without an answer."""

from collections.abc import Collection

from django.db import connection, transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.events import record_event
from accounts.models import Person, person_topic
from agents.models import Agent
from agents.names import unwrap
from calls.access import access_party
from calls.entry_states import end_questions
from calls.items import notice, notify, notify_all, write_status
from calls.locks import LockedCall, lock_call
from calls.models import OWED, Call, Delivery, Kind, Minute, Party, Ring, RingState, Status
from calls.notices import Activity, Ending, Reason
from calls.past_parties import remember_parting
from calls.transports import TRANSPORTS
from core.hooks import Hook
from core.hub import hub
from core.refusals import Refusal
from core.saving import save_fields
from core.sweep import give_way
from switchboard_operator.lines.undelivered import drop
from switchboard_operator.models import Prompt
from switchboard_operator.prompts import close_prompts

_HELD_AT_ONCE = 500
call_left: Hook[[Call, list[Agent]]] = Hook()  # with the Agents for whom it is over


def hang_up_as_agent(*, agent: Agent, call_id: str, whom: str | None) -> str:
    return _hang_up_in_steps(access_party(agent, call_id).call_id, [agent], whom, agent.address, acting_agent=agent)


def hang_up_as_owner(*, owner: Person, call: Call, whom: str | None) -> str:
    """Without `whom`, every Agent of this owner leaves."""
    own = list(Agent.objects.filter(owner=owner, parties__call=call, parties__is_latest=True))
    return _hang_up_in_steps(call.id, own, whom, owner.email, acting_agent=None)


def _hang_up_in_steps(
    call_id: int, own: list[Agent], whom: str | None, actor: str, *, acting_agent: Agent | None
) -> str:
    """Thousands of held lines are dropped a speaker at a time first, since on SQLite all writers wait for each step."""
    present = Party.objects.filter(call_id=call_id, left_at=None).values_list("agent_id", flat=True)
    held = Delivery.objects.filter(call_id=call_id, speaker_id__in=present, held_until__isnull=False)
    if not (whom or connection.in_atomic_block) and held.count() > _HELD_AT_ONCE:
        for speaker_id in list(present):
            with give_way(), transaction.atomic():
                locked = lock_call(call_id)
                leavers = [agent for agent in locked.agents if agent in own]
                theirs = Q(speaker__in=leavers) | Q(listener__in=leavers)
                drop(locked, Q(theirs, speaker_id=speaker_id), Reason.HANG_UP)
    with transaction.atomic():
        return _hang_up(lock_call(call_id), own=own, whom=whom, actor=actor, acting_agent=acting_agent)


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
    if leavers:
        leave(locked, leavers, acting_agent=acting_agent)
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
    matches = list(Agent.objects.filter(Q(address=name) | Q(name=name), parties__call=locked.call).distinct())
    matches = [agent for agent in matches if agent.id in locked.parties] or matches[:1]
    rings = locked.call.rings.filter(Q(address=name) | Q(address__startswith=f"{name}@"), state=RingState.OPEN)
    if ring := rings.filter(caller__in=own).exclude(address__in=[agent.address for agent in locked.agents]).first():
        return ring
    if not any(agent.id == locked.call.host_id and agent.id in locked.parties for agent in own):
        matches = [agent for agent in matches if agent in own]
        if not matches:
            message = _(
                "Only the host, while on the call, may hang up another Agent. Leave out `agent` to leave yourself."
            )
            raise Refusal("not_host", message)
    if not matches:
        raise Refusal("not_found", _("`agent` names nobody on this call. Pass the address of one of its parties."))
    if len(matches) > 1:
        raise Refusal("ambiguous", _("`agent` fits several Agents on this call. Pass an address."))
    return matches[0]


def leave(
    locked: LockedCall, leavers: list[Agent], *, acting_agent: Agent | None = None, cause: Ending | None = None
) -> None:
    """Takes these Agents off the call, which ends when one is left. All are told but the one that is hanging up."""
    call, everyone = locked.call, locked.agents
    staying = [agent for agent in everyone if agent not in leavers]
    ending = len(staying) < 2
    gone = {agent.id for agent in (everyone if ending else leavers)}

    from_or_to = Q(speaker_id__in=gone) | Q(listener_id__in=gone)
    drop(locked, from_or_to, Reason.HANG_UP)
    remember_parting(locked, gone)
    call.permissions.filter(from_or_to).delete()
    for ring in call.rings.filter(state=RingState.OPEN, caller_id__in=gone):
        end_ring(locked, ring, RingState.WITHDRAWN)

    why = {"cause": cause.value} if cause else {}
    if ending:
        news = [(listener, Kind.ENDED, leavers[-1]) for listener in everyone]
    else:
        news = [(listener, Kind.LEFT, leaver) for leaver in leavers for listener in [*staying, leaver]]
    notify_all(
        [
            (listener, notice(listener.id, call.id, kind, agent=leaver.address, **why))
            for listener, kind, leaver in news
            if not (listener == acting_agent and listener in leavers)
        ]
    )
    if acting_agent and acting_agent in leavers:
        write_status([acting_agent], call.id, acting_agent, Activity.HUNG_UP)

    theirs = Minute.objects.filter(owner__in={each.owner_id for each in everyone}, state__in=OWED, line__call=call)
    end_questions(Minute.objects.filter(line__in=theirs.filter(agent_id__in=gone).exclude(side="").values("line")))
    _end_stays(locked, gone)
    if ending:
        save_fields(call, status=Status.ENDED, pair=None)
    hub.announce(*(person_topic(each.owner_id) for each in everyone))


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
        _end_stays(locked, set(locked.parties))
    hub.announce(person_topic(caller.owner_id))


def _end_stays(locked: LockedCall, agent_ids: Collection[int]) -> None:
    if leavers := [agent for agent in locked.agents if agent.id in agent_ids]:
        locked.call.parties.filter(agent_id__in=agent_ids, left_at=None).update(left_at=timezone.now())
        for transport in TRANSPORTS.values():
            transport.hang_up(locked.call)
        call_left(locked.call, leavers)
        locked.parties = {each: party for each, party in locked.parties.items() if each not in agent_ids}
