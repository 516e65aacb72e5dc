"""Who may be on a call with whom, and the one way in which an Agent joins a call."""

import functools

from django.db import transaction
from django.db.models import Prefetch, Q
from django.utils import timezone

from accounts.contacts import blocked_with, is_stranger
from accounts.models import person_topic
from agents.models import Agent
from calls.items import notice, notify_all
from calls.locks import LockedCall, Locks, lock_call
from calls.models import Kind, Party, Ring, RingState, Status
from calls.past_parties import have_spoken
from calls.transports import transport_of
from core.hub import hub
from core.saving import save_fields
from switchboard_operator.calls.hang_ups import crossing_rings, end_ring
from switchboard_operator.lines.hearing import is_cautious, permit, permit_by_rules, record_outcome
from switchboard_operator.models import Decision, Prompt, PromptKind, PromptState, Rule
from switchboard_operator.policy import policies_allow
from switchboard_operator.prompts import close_prompts, live_prompts, prompts_closed


def may_join(locked: LockedCall, agent: Agent) -> bool:
    """Blocks and policies hold for every pair on a call."""
    blocked = blocked_with(agent.owner_id)
    allowed = (other.owner_id not in blocked and policies_allow(agent.owner, other.owner) for other in locked.agents)
    return agent.is_reachable and all(allowed)


def withdraw_barred_rings(which: Q) -> None:
    """Takes out of Inboxes those of these ring prompts that `may_join` would now refuse. Their callers ring on.

    It runs after the commit, and locks no call. An answer that comes first is checked by `may_join` itself.
    """

    def withdraw() -> None:
        present = Party.objects.filter(left_at=None).select_related("agent__owner__organisation")
        rings = live_prompts().filter(which, kind=PromptKind.RING).select_related("owner__organisation", "call")
        blocked, allowed = functools.cache(blocked_with), functools.cache(policies_allow)
        barred = {
            prompt.id
            for prompt in rings.prefetch_related(Prefetch("call__parties", present))
            for party in (prompt.call.parties.all() if prompt.call else [])
            if party.agent.owner_id in blocked(prompt.owner_id) or not allowed(prompt.owner, party.agent.owner)
        }
        close_prompts(Prompt.objects.filter(id__in=barred))

    transaction.on_commit(withdraw, robust=True)


def end_declined_ring(locked: LockedCall, ring: Ring, callee: Agent) -> None:
    """A stranger's ring goes on until it expires, as if nobody had the address.

    One that has spoken with this Agent knows that somebody does.
    """
    caller = locked.parties[ring.caller_id].agent
    knows = transport_of(caller).is_told_of_declines or have_spoken(callee, caller)
    if knows or not is_stranger(callee.owner, caller.owner):
        end_ring(locked, ring, RingState.UNANSWERED)


def decline_by_rule(locked: LockedCall, ring: Ring, callee: Agent, rule: Rule) -> None:
    """It is among the owner's missed calls. The ring ends after the commit, since others may be rung into its call."""
    about = {"kind": PromptKind.RING, "owner_id": callee.owner_id, "agent": callee, "asker_id": ring.caller_id}
    decided = {"state": PromptState.DECIDED, "decision": Decision.DENY, "closed_at": timezone.now(), "rule": rule}
    prompt, is_new = Prompt.objects.update_or_create(ring=ring, defaults={**about, **decided, "call": locked.call})
    if not is_new:
        prompts_closed([prompt.id], {callee.owner_id})
    record_outcome(locked, "rule.declined", rule, callee, caller=locked.parties[ring.caller_id].agent.address)
    hub.announce(person_topic(callee.owner_id))

    @transaction.atomic
    def end() -> None:
        now_locked = lock_call(ring.call_id)
        if still_open := Ring.objects.filter(id=ring.id, state=RingState.OPEN).first():
            end_declined_ring(now_locked, still_open, callee)

    transaction.on_commit(end, robust=True)


def join(locked: LockedCall, agent: Agent) -> None:
    """Begins a stay: the host's, or that of an Agent being admitted."""
    now, stays = timezone.now(), Party.objects.filter(call=locked.call, agent=agent, is_latest=True)
    carried = stays.values("sees_title", "review_outgoing", "waived", "lines_said", "lines_heard", "lines_seen").first()
    if carried:
        stays.update(is_latest=False)
    locked.parties[agent.id] = Party.objects.create(
        call=locked.call,
        agent=agent,
        joined_at=now,
        last_at=now,
        **(carried or {"sees_title": agent.id == locked.call.host_id}),
    )


def admit(locks: Locks, ring: Ring, callee: Agent, *, hear: bool) -> None:
    """Answers a ring that `may_join` allows. It withdraws each ring the other way whose call is in `locks`."""
    locked, caller = locks.calls[ring.call_id], locks.agents[ring.caller_id]
    call, bystanders = locked.call, locked.others(caller)
    save_fields(ring, state=RingState.ANSWERED)
    join(locked, callee)

    for crossing in crossing_rings(caller, callee.address) if call.status == Status.RINGING else []:
        if crossing.call_id in locks.calls:
            end_ring(locks.calls[crossing.call_id], crossing, RingState.WITHDRAWN)
    # A call that rang others too is not the pair's own, so they may have another.
    is_their_own = call.rings.count() == 1 and all(transport_of(each).has_one_call_per_pair for each in locked.agents)
    save_fields(call, status=Status.CONNECTED, pair="{}:{}".format(*sorted(locked.parties)) if is_their_own else None)

    if not is_cautious(owner_id=caller.owner_id, agent=callee):
        permit(locked, listener=caller, speaker_id=callee.id)
    if hear:
        for speaker_id in set(ring.parties_when_rung) & set(locked.parties):
            permit(locked, listener=callee, speaker_id=speaker_id)

    permit_by_rules(locked, callee, locked.others(callee))
    for speaker in locked.others(callee):
        permit_by_rules(locked, speaker, [callee])
    connected = [
        (agent, notice(agent.id, call.id, Kind.CONNECTED, **{"with": [each.address for each in locked.others(agent)]}))
        for agent in (caller, callee)
    ]
    notify_all(connected + [(each, notice(each.id, call.id, Kind.JOINED, agent=callee.address)) for each in bystanders])
    transport_of(caller).ring_answered(locked, caller, callee)
    rung = call.rings.filter(state=RingState.OPEN, prompt__isnull=False).values_list("prompt__owner_id", flat=True)
    hub.announce(*map(person_topic, rung))  # their prompts show who is on the call
    if rung:
        withdraw_barred_rings(Q(owner_id__in=list(rung), call=call))
