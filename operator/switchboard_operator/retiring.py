"""Taking Agents out of service: for good, or until an admin lifts it."""

from collections.abc import Iterable

from django.utils import timezone

from accounts.events import record_act
from accounts.models import Person, person_topic
from agents.identity import replace_token
from agents.models import Agent
from calls.listening import pause
from calls.locking import lock_calls
from calls.models import Party
from core.hub import hub
from core.rows import update
from switchboard_operator.hang_ups import leave
from switchboard_operator.models import PromptKind
from switchboard_operator.prompts import close_prompts
from switchboard_operator.turns import in_turn


def _withdraw(agents: Iterable[Agent]) -> list[Agent]:
    """Takes these Agents off their calls and out of their rings. Returns them locked."""
    ids = [agent.id for agent in agents]
    parties = list(Party.objects.filter(agent_id__in=ids, left_at=None))
    locks = lock_calls((party.call_id for party in parties), also=ids)
    for party in parties:
        locked = locks.calls[party.call_id]
        if party.agent_id in locked.parties:
            leave(locked, locks.agents[party.agent_id], tell_leaver=True)
    withdrawn = [locks.agents[each] for each in ids]
    for agent in withdrawn:
        close_prompts(agent.prompts.filter(kind=PromptKind.RING))
        pause(agent=agent)
        hub.announce(agent.topic, person_topic(agent.owner_id))
    return withdrawn


@in_turn
def retire_agents(*, agents: Iterable[Agent], by: Person) -> None:
    for agent in _withdraw(agents):
        if agent.retired_at is None:
            close_prompts(agent.prompts.all())
            update(agent, retired_at=timezone.now())
            replace_token(agent, by=by, token=None)
            record_act(by, "agent.retired", agent.address)


@in_turn
def suspend_agent(*, agent: Agent, by: Person) -> None:
    (agent,) = _withdraw([agent])
    if agent.is_reachable:
        update(agent, suspended_at=timezone.now(), monitor_polled_at=None)
        record_act(by, "agent.suspended", agent.address)


@in_turn
def resume_agent(*, agent: Agent, by: Person) -> None:
    if Agent.objects.filter(id=agent.id).exclude(suspended_at=None).update(suspended_at=None):
        record_act(by, "agent.resumed", agent.address)
        hub.announce(person_topic(agent.owner_id))
