"""Which Agents and people an Agent can see, and finding one by what its owner calls it."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from accounts.contacts import blocked_with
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
        self._blocked = blocked_with(self.viewer.owner_id)

    def agents(self) -> QuerySet[Agent]:
        known = Q(organisation_id=self.viewer.organisation_id) | Q(owner_id__in=self._contacts)
        listed = Q(listed=True, retired_at=None, suspended_at=None) & ~Q(owner_id__in=self._blocked)
        visible = (known & listed) | Q(id__in=self.companions)
        return Agent.objects.filter(visible).exclude(id=self.viewer.id).select_related("owner").order_by("address")

    def people(self) -> QuerySet[Person]:
        known = Q(organisation_id=self.viewer.organisation_id) | Q(id__in=self._contacts)
        on_a_call = Q(id__in=Agent.objects.filter(id__in=self.companions).values("owner_id"))
        people = Person.objects.filter(known | on_a_call, is_active=True).exclude(id__in=self._blocked)
        return people.select_related("organisation")

    def find(self, query: str) -> list[Agent]:
        """The best matches, those already on a call with the viewer first."""
        return sorted(
            best_matches(query, self.agents()), key=lambda agent: (agent.id not in self.companions, agent.name)
        )

    def is_stranger(self, agent: Agent) -> bool:
        return agent.organisation_id != self.viewer.organisation_id and agent.owner_id not in self._contacts

    def describe(self, agent: Agent) -> Json:
        on_a_call, is_known = agent.id in self.companions, not self.is_stranger(agent)
        described = {"name": agent.name, "address": agent.address, "owner": "", "purpose": "", "answers": "on_request"}
        # An owner's name and a purpose are free text, so a block stops them as it stops a line.
        if agent.owner_id not in self._blocked:
            described["owner"] = agent.owner.name
            if is_known or agent.id in self.heard:
                described["purpose"] = agent.purpose
            if is_known or on_a_call:  # a hang-up ends a stranger's view of when this Agent is present
                described["answers"] = agent.answers
        return described | {"on_a_call_with_you": on_a_call}
