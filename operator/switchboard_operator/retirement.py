"""Taking Agents out of service: for good, or until an admin lifts it."""

from collections.abc import Iterable

from django.db import transaction
from django.utils import timezone

from accounts.events import Actor, record_act
from accounts.models import Person, person_topic
from agents.identity import agents_of, replace_token
from agents.models import Agent
from calls.listen_windows import pause
from calls.locks import LockedCall, lock_call, lock_calls
from calls.models import Party
from calls.transports import TRANSPORTS
from core.hub import hub
from core.saving import save_fields
from core.tokens import digest, new_id
from switchboard_operator.calls.hang_ups import leave
from switchboard_operator.models import Prompt, PromptKind, PromptState
from switchboard_operator.prompts import close_prompts

_CALLS_AT_ONCE = 5


def _open_calls(agent_ids: list[int]) -> set[int]:
    return set(Party.objects.filter(agent_id__in=agent_ids, left_at=None).values_list("call_id", flat=True))


def _dependants_of(agent_ids: list[int]) -> list[int]:
    return [each for transport in TRANSPORTS.values() for each in transport.dependants_of(agent_ids)]


def _leave(locked: LockedCall, agent_ids: list[int]) -> None:
    if leavers := [agent for agent in locked.agents if agent.id in agent_ids]:
        leave(locked, leavers)


def leave_most_calls(agents: Iterable[Agent]) -> None:
    """Comes before retiring or suspending, so that no one transaction holds hundreds of other people's calls."""
    ids = [agent.id for agent in agents]
    ids += _dependants_of(ids)
    for call_id in sorted(_open_calls(ids))[:-_CALLS_AT_ONCE]:
        with transaction.atomic():
            _leave(lock_call(call_id), ids)


def withdraw(agents: Iterable[Agent], *, also_lock: Iterable[Agent] = ()) -> list[Agent]:
    """Takes these Agents, and their dependants, off their calls and out of their rings. Returns the Agents locked."""
    ids = [agent.id for agent in agents]
    rings = Prompt.objects.filter(agent_id__in=ids, kind=PromptKind.RING, state=PromptState.OPEN)
    dependant_ids = _dependants_of(ids)
    going = ids + dependant_ids
    also = going + [agent.id for agent in also_lock]
    locks = lock_calls(lambda: {*_open_calls(going), *rings.values_list("call", flat=True)}, also=also)
    for locked in locks.calls.values():
        _leave(locked, going)
    for dependant in (locks.agents[each] for each in dependant_ids):
        hub.announce(dependant.topic)
        save_fields(dependant, token_digest=digest(new_id() + new_id()))  # which ends its file URLs
    close_prompts(rings)
    withdrawn = [locks.agents[each] for each in ids]
    for agent in withdrawn:
        if agent.cap_ends_at or agent.listen_ended_at:
            pause(agent=agent)
        hub.announce(agent.topic, person_topic(agent.owner_id))
    return withdrawn


def retire_agent(*, agent: Agent, by: Person) -> None:
    leave_most_calls([agent])
    retire_together(agents=[agent], by=by)


@transaction.atomic
def retire_together(*, agents: Iterable[Agent], by: Actor) -> None:
    for agent in withdraw(agents):
        if agent.retired_at is None:
            close_prompts(agent.prompts.all())
            save_fields(agent, retired_at=timezone.now())
            Agent.objects.filter(id__in=_dependants_of([agent.id])).update(retired_at=agent.retired_at)
            replace_token(agent, by=by, token=None)
            record_act(by, "agent.retired", agent.address)


def suspend_agent(*, agent: Agent, by: Person) -> bool:
    """False if it was suspended or retired already."""
    leave_most_calls([agent])
    with transaction.atomic():
        (agent,) = withdraw([agent])
        if not (agent.is_reachable or agent.is_suspended_with_owner):
            return False
        save_fields(agent, suspended_at=timezone.now(), monitor_polled_at=None)
        record_act(by, "agent.suspended", agent.address)
    return True


@transaction.atomic
def resume_agent(*, agent: Agent, by: Person) -> bool:
    """False if it was not suspended, has been retired, or its owner is deactivated."""
    if not Person.objects.select_for_update(no_key=True).get(id=agent.owner_id).is_active:
        return False
    if not Agent.objects.filter(id=agent.id, retired_at=None).exclude(suspended_at=None).update(suspended_at=None):
        return False
    record_act(by, "agent.resumed", agent.address)
    hub.announce(person_topic(agent.owner_id))
    return True


def suspend_with_owner(*, owner: Person, by: Actor) -> None:
    """For deactivation, which has locked the owner. Its time marks these Agents apart from any that an admin chose."""
    for agent in withdraw(agents_of(owner)):
        if agent.is_reachable:
            save_fields(agent, suspended_at=owner.deactivated_at, monitor_polled_at=None)
            record_act(by, "agent.suspended", agent.address)


def resume_with_owner(*, owner: Person, by: Actor) -> None:
    marked = agents_of(owner).filter(suspended_at__isnull=False, suspended_at=owner.deactivated_at)
    for agent in list(marked.select_for_update(no_key=True, of=["self"]).order_by("id")):
        save_fields(agent, suspended_at=None)
        record_act(by, "agent.resumed", agent.address)
