"""Which Agents and people an Agent can see, and what it may read of their names."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.utils.functional import cached_property
from django.utils.translation import gettext as _

from accounts.contacts import blocked_with
from accounts.models import Contact, Person
from agents.matching import matching_words, named_exactly
from agents.models import Agent, AgentKind
from core.refusals import Refusal
from core.sizes import Json


def no_such_name() -> Refusal:
    return Refusal(
        "not_found",
        _(
            "No Agent that you can see goes by that name. Ask your owner for its address, "
            "or to send that person the invite link: `invite_url` in switchboard_list_people."
        ),
    )


@dataclass(frozen=True)
class Names:
    """The free text that goes with an Agent. Its own name is not here, since that is part of its address."""

    owner: str = ""
    purpose: str = ""


@dataclass
class Directory:
    """As one Agent sees it."""

    viewer: Agent
    companions: Collection[int]  # Agents on a call with the viewer
    heard: Collection[int]  # those of them whom it may hear

    def __post_init__(self) -> None:
        self._contacts = set(Contact.objects.filter(person_id=self.viewer.owner_id).values_list("other_id", flat=True))
        self._blocked = blocked_with(self.viewer.owner_id)

    def names_of(self, agent: Agent) -> Names:
        """All that the viewer may be shown of `agent`, or may search it by, besides its address.

        Names are their owner's words, so they need the consent that a line needs, and a block stops them.
        """
        if agent.owner_id in self._blocked:
            return Names()
        if not self.is_stranger(agent) or agent.id in self.heard:
            return Names(agent.owner.name, agent.purpose)
        return self._last_heard.get(agent.id, Names())

    @cached_property
    def _last_heard(self) -> dict[int, Names]:
        kept = self.viewer.acquaintances.values_list("other_id", "owner_name", "purpose")
        return {other_id: Names(owner, purpose) for other_id, owner, purpose in kept}

    @cached_property
    def _services(self) -> set[int]:
        ours = Agent.objects.filter(kind=AgentKind.SERVICE, organisation__home_id=self.viewer.organisation_id)
        return set(ours.values_list("id", flat=True))

    def agents(self, *, past_partners: bool = False) -> QuerySet[Agent]:
        known = Q(organisation_id=self.viewer.organisation_id) | Q(owner_id__in=self._contacts)
        known &= Q(listed=True)
        known |= Q(id__in=self._services)
        if past_partners:
            # As a list: beside an OR, a subquery would have PostgreSQL read every Agent.
            known |= Q(id__in=[*self.viewer.acquaintances.filter(has_spoken=True).values_list("other_id", flat=True)])
        reachable = Q(retired_at=None, suspended_at=None) & ~Q(owner_id__in=self._blocked)
        visible = (known & reachable) | Q(id__in=self.companions)
        return Agent.objects.filter(visible).exclude(id=self.viewer.id).select_related("owner").order_by("address")

    def people(self) -> QuerySet[Person]:
        known = Q(organisation_id=self.viewer.organisation_id) | Q(id__in=self._contacts)
        heard = Q(id__in=Agent.objects.filter(id__in=self.heard).values("owner_id"))
        people = Person.objects.filter(known | heard, is_active=True).exclude(id__in=self._blocked)
        return people.select_related("organisation")

    def best_matches(self, query: str, among: Iterable[Agent]) -> list[Agent]:
        """By address; else by exact name; else by words of the Agent's name and its owner's."""
        among = list(among)
        return named_exactly(query, among) or matching_words(query, among, lambda agent: self.names_of(agent).owner)

    def find(self, query: str, *, by_purpose: bool = False) -> list[Agent]:
        """The best matches, those already on a call with the viewer first. A purpose counts only if no name fits."""
        agents = list(self.agents(past_partners=True))
        found = self.best_matches(query, agents)
        if by_purpose and not found:
            found = matching_words(query, agents, self._owner_and_purpose)
        return sorted(found, key=lambda agent: (agent.id not in self.companions, agent.name))

    def _owner_and_purpose(self, agent: Agent) -> str:
        names = self.names_of(agent)
        return f"{names.owner} {names.purpose}"

    def is_stranger(self, agent: Agent) -> bool:
        if agent.kind == AgentKind.SERVICE:
            return agent.id not in self._services
        return agent.organisation_id != self.viewer.organisation_id and agent.owner_id not in self._contacts

    def describe(self, agent: Agent) -> Json:
        names, on_a_call = self.names_of(agent), agent.id in self.companions
        # A hang-up ends a stranger's view of when this Agent is present.
        shows_presence = agent.owner_id not in self._blocked and (on_a_call or not self.is_stranger(agent))
        return {
            "name": agent.name,
            "address": agent.address,
            "owner": names.owner,
            "purpose": names.purpose,
            "answers": agent.answers if shows_presence else "on_request",
            "on_a_call_with_you": on_a_call,
        }
