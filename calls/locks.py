"""Row locks, always taken in one order: organisation, person, calls by id, Agents by id, event logs by id, Apps.

A call's lock guards its parties, permissions, rings and held lines. An Agent's lock guards its inbox, and must also be
held to add it to a call or to ring from or to it. So once an Agent is locked, the set of its calls cannot grow.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet

from agents.identity import lock_agents
from agents.models import Agent
from calls.models import Call, Party
from core.refusals import unavailable
from core.rows import prepared

_TRIES = 10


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


def lock_calls(find: Callable[[], Iterable[int]], *, also: Iterable[int]) -> Locks:
    """Locks the calls whose ids `find` gives, their parties, and the Agents in `also`. Call it once in a transaction.

    Which calls concern an Agent is certain only once it is locked, but calls are locked first. So `find` runs again
    afterwards, and if it has found another call meanwhile, every lock is let go and taken anew.
    """
    also, wanted = set(also), set(find())
    for _ in range(_TRIES):
        with transaction.atomic():
            locks = _lock(wanted, also)
            found = set(find())
            if found <= wanted:
                return locks
            transaction.set_rollback(True)
        wanted |= found
    raise unavailable()


def _lock(call_ids: set[int], also: set[int]) -> Locks:
    locking = Call.objects.select_for_update(no_key=True).filter(id__in=call_ids).order_by("id")
    calls = {call.id: LockedCall(call, {}) for call in locking}
    parties = list(Party.objects.filter(call_id__in=call_ids, left_at=None).order_by("id"))
    agents = {agent.id: agent for agent in lock_agents(also | {party.agent_id for party in parties})}
    for party in parties:
        party.agent = agents[party.agent_id]
        calls[party.call_id].parties[party.agent_id] = party
    return Locks(calls, agents)


@prepared
def _lock_call(call_id: int) -> QuerySet[Call]:
    return Call.objects.select_for_update(no_key=True).filter(id=call_id).defer("created_at")


@prepared
def _lock_parties(call_id: int) -> QuerySet[Party]:
    present = Party.objects.filter(call_id=call_id, left_at=None).select_related("agent__owner__organisation")
    # Dates are the slowest columns to load, and saying a line needs none of these.
    unused = ("agent__created_at", "agent__owner__joined_at", "agent__owner__last_login")
    present = present.defer("joined_at", *unused, "agent__owner__organisation__created_at")
    return present.select_for_update(no_key=True, of=["agent"]).order_by("agent_id")


def lock_call(call_id: int) -> LockedCall:
    """One call and its parties."""
    (call,) = _lock_call(call_id)
    parties = sorted(_lock_parties(call_id), key=lambda party: party.id)
    return LockedCall(call, {party.agent_id: party for party in parties})
