"""The lock order: calls by id, then their Agents by id, all in one go."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet

from agents.identity import lock_agents
from agents.models import Agent
from calls.models import Call, Party
from core.rows import prepared


@dataclass
class LockedCall:
    call: Call
    parties: dict[int, Party]  # those on it now, by Agent id

    @property
    def agents(self) -> list[Agent]:
        return [party.agent for party in self.parties.values()]

    def others(self, agent: Agent) -> list[Agent]:
        return [other for other in self.agents if other.id != agent.id]


@dataclass
class Locks:
    calls: dict[int, LockedCall]
    agents: dict[int, Agent]  # one instance each, however many calls it is on, so that its counters stay true


@prepared
def _lock_calls(call_ids: list[int]) -> QuerySet[Call]:
    return Call.objects.select_for_update(no_key=True).filter(id__in=call_ids).order_by("id")


@prepared
def _present(call_ids: list[int]) -> QuerySet[Party]:
    return Party.objects.filter(call_id__in=call_ids, left_at=None).order_by("id")


def lock_calls(call_ids: Iterable[int], *, also: Iterable[int] = ()) -> Locks:
    """Call it once in a transaction. `also` names Agents to lock that may be on none of these calls."""
    calls = {call.id: LockedCall(call, {}) for call in _lock_calls(list(set(call_ids)))}
    parties = _present(list(calls))
    agents = {agent.id: agent for agent in lock_agents(list({*also, *(party.agent_id for party in parties)}))}
    for party in parties:
        party.agent = agents[party.agent_id]
        calls[party.call_id].parties[party.agent_id] = party
    return Locks(calls, agents)


@prepared
def _lock_parties(call_id: int) -> QuerySet[Party]:
    present = Party.objects.filter(call_id=call_id, left_at=None).select_related("agent__owner__organisation")
    return present.select_for_update(no_key=True, of=["agent"]).order_by("agent_id")


def lock_call(call_id: int) -> LockedCall:
    """The same for one call, in one round trip."""
    calls = _lock_calls.ahead([call_id])
    parties = sorted(_lock_parties(call_id), key=lambda party: party.id)
    return LockedCall(calls()[0], {party.agent_id: party for party in parties})
