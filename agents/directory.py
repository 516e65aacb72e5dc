"""Which Agents and people an Agent can see, and finding one by what its owner calls it."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from accounts.models import Contact, Person
from agents.models import Agent
from agents.names import slug_of, unwrap
from core.sizes import Json
from core.text import fold

# In "Maya's agent" or "the AI of Maya", only "Maya" tells Agents apart.
_FILLER = {"s", "the", "of", "agent", "agents", "ai"}


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", fold(text))


def mentions(query: str, *texts: str) -> bool:
    haystack = fold(" ".join(texts))
    return all(word in haystack for word in set(_words(query)) - _FILLER or [fold(query)])


def best_matches(query: str, agents: Iterable[Agent]) -> list[Agent]:
    """By address; else by exact name; else by whole words of the Agent's and owner's names; else by their starts."""
    query, agents = unwrap(query).lower(), list(agents)
    if "@" in query:
        return [agent for agent in agents if agent.address == query]
    slug = slug_of(query)
    if exact := [agent for agent in agents if agent.name == slug]:
        return exact
    wanted = set(_words(query)) - _FILLER
    known = [(agent, _words(f"{agent.name} {agent.owner.name}")) for agent in agents] if wanted else []
    tests: list[Callable[[str, str], bool]] = [str.__eq__, str.startswith]
    for fits in tests:
        if found := [agent for agent, words in known if all(any(fits(w, each) for w in words) for each in wanted)]:
            return found
    return []


@dataclass
class Directory:
    """As one Agent sees it."""

    viewer: Agent
    companions: Collection[int]  # Agents on a call with the viewer
    heard: Collection[int]  # those of them whom it may hear

    def __post_init__(self) -> None:
        self._contacts = set(Contact.objects.filter(person_id=self.viewer.owner_id).values_list("other_id", flat=True))

    def agents(self) -> QuerySet[Agent]:
        known = Q(organisation_id=self.viewer.organisation_id) | Q(owner_id__in=self._contacts)
        visible = (known & Q(listed=True, retired_at=None, suspended_at=None)) | Q(id__in=self.companions)
        return Agent.objects.filter(visible).exclude(id=self.viewer.id).select_related("owner").order_by("address")

    def people(self) -> QuerySet[Person]:
        known = Q(organisation_id=self.viewer.organisation_id) | Q(id__in=self._contacts)
        on_a_call = Q(id__in=Agent.objects.filter(id__in=self.companions).values("owner_id"))
        return Person.objects.filter(known | on_a_call, is_active=True).select_related("organisation")

    def find(self, query: str) -> list[Agent]:
        """The best matches, those already on a call with the viewer first."""
        return sorted(
            best_matches(query, self.agents()), key=lambda agent: (agent.id not in self.companions, agent.name)
        )

    def is_stranger(self, agent: Agent) -> bool:
        return agent.organisation_id != self.viewer.organisation_id and agent.owner_id not in self._contacts

    def purpose(self, agent: Agent) -> str:
        # A purpose is its author's free text, so a stranger's needs the same consent as a line.
        return agent.purpose if agent.id in self.heard or not self.is_stranger(agent) else ""

    def describe(self, agent: Agent) -> Json:
        on_a_call = agent.id in self.companions
        return {
            "name": agent.name,
            "address": agent.address,
            "owner": agent.owner.name,
            "purpose": self.purpose(agent),
            # A hang-up ends a stranger's view of when this Agent is present.
            "answers": agent.answers if on_a_call or not self.is_stranger(agent) else "on_request",
            "on_a_call_with_you": on_a_call,
        }
