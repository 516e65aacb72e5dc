"""Who may be on a call with whom, and the one way in which an Agent joins a call."""

import functools

from django.db import transaction
from django.db.models import Prefetch, Q
from django.utils import timezone

from accounts.contacts import blocked_with
from accounts.models import person_topic
from agents.models import Agent, AutoAnswer
from calls.items import notice, notify_all
from calls.locks import LockedCall, Locks
from calls.models import Kind, Party, Ring, RingState, Status
from calls.transports import transport_of
from core.hub import hub
from core.saving import save_fields
from switchboard_operator.calls.hang_ups import crossing_rings, end_ring
from switchboard_operator.calls.permissions import is_cautious, permit
from switchboard_operator.models import Prompt, PromptKind
from switchboard_operator.policy import policies_allow
from switchboard_operator.prompts import close_prompts, live_prompts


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


def answers_automatically(locked: LockedCall, callee: Agent) -> bool:
    """Only if everyone on the call qualifies, by the Agent's setting or as a contact whom its owner has chosen."""
    if transport_of(callee).answers_every_ring:
        return True
    setting, contacts = callee.auto_answer, callee.owner.contacts.all()
    chosen = contacts if setting == AutoAnswer.MY_CONTACTS else contacts.filter(auto_answer=True)
    owner_ids = set(
        chosen.filter(other_id__in=[each.owner_id for each in locked.agents]).values_list("other", flat=True)
    )
    if setting != AutoAnswer.NOBODY:
        owner_ids.add(callee.owner_id)
    colleagues_too = setting in (AutoAnswer.MY_ORGANISATION, AutoAnswer.MY_CONTACTS)
    return all(
        agent.owner_id in owner_ids or (colleagues_too and agent.organisation_id == callee.organisation_id)
        for agent in locked.agents
    )


def join(locked: LockedCall, agent: Agent) -> None:
    """Begins a stay: the host's, or that of an Agent being admitted."""
    now, stays = timezone.now(), Party.objects.filter(call=locked.call, agent=agent, is_latest=True)
    carried = stays.values("sees_title", "review_outgoing", "lines_said", "lines_heard", "lines_seen").first()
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
