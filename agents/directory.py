"""Which Agents and people an Agent can see, and what it may read of their names."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.utils.functional import cached_property
from django.utils.translation import gettext as _

from accounts.contacts import blocked_with
from accounts.models import Contact, Person
from agents.matching import is_name_of, matching_words, named_exactly, ranked_by_stems, telling_words
from agents.models import Agent, AgentKind
from agents.names import slug_of, unwrap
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

    def agents(self, *, past_parties: bool = False, also: Iterable[int] = ()) -> QuerySet[Agent]:
        known = Q(organisation_id=self.viewer.organisation_id) | Q(owner_id__in=self._contacts)
        known &= Q(listed=True)
        known |= Q(id__in=self._services)
        if past_parties:
            # As a list: beside an OR, a subquery would have PostgreSQL read every Agent.
            known |= Q(id__in=[*self.viewer.acquaintances.filter(has_spoken=True).values_list("other_id", flat=True)])
        reachable = Q(retired_at=None, suspended_at=None) & ~Q(owner_id__in=self._blocked)
        visible = (known & reachable) | Q(id__in=[*self.companions, *also])
        return Agent.objects.filter(visible).exclude(id=self.viewer.id).select_related("owner").order_by("address")

    def people(self) -> QuerySet[Person]:
        known = Q(organisation_id=self.viewer.organisation_id) | Q(id__in=self._contacts)
        heard = Q(id__in=Agent.objects.filter(id__in=self.heard).values("owner_id"))
        people = Person.objects.filter(known | heard, is_active=True).exclude(id__in=self._blocked)
        return people.select_related("organisation")

    def identify(self, name: str, among: QuerySet[Agent]) -> Agent | None:
        """The Agent to ring or to send words to, or None if there is nothing like `name`. A guess is refused."""
        if "@" in name:
            return among.filter(address=unwrap(name).lower()).first()
        exact = self.named(name, among)
        if len(exact) == 1 and self.may_go_by(name, exact[0]):
            return exact[0]
        if candidates := exact if len(exact) > 1 else {*exact, *self._resembling(name, among)}:
            message = _(
                "That name could reach the wrong Agent, so nothing was done. "
                "Pass the address of the candidate that your owner means, and ask them if you are not sure."
            )
            raise Refusal("ambiguous", message, candidates=self.describe_candidates(candidates))
        return None

    def named(self, name: str, among: QuerySet[Agent]) -> list[Agent]:
        """Those with this whole name; else those whose owner has it as a first or whole name."""
        if agents := list(among.filter(name=slug_of(name))):
            return agents
        # A guest or a service has no owner: the row that stands for one repeats its own name.
        owned, fits = among.filter(kind__in=[AgentKind.CHAT, AgentKind.REMOTE]), is_name_of(name)
        return [agent for agent in owned if fits(self.names_of(agent).owner)]

    def may_go_by(self, name: str, agent: Agent) -> bool:
        """A name in the viewer's organisation never passes to another, even if its bearer is unlisted or gone."""
        ours = Q(organisation_id=self.viewer.organisation_id)
        slugs = [agent.name] if agent.name == slug_of(name) else [slug_of(name), slug_of(" ".join(telling_words(name)))]
        namesakes = Agent.objects.filter(name__in=slugs).exclude(id=agent.id)
        if agent.organisation_id == self.viewer.organisation_id or agent.id in self._services:
            return not namesakes.filter(ours).exists()
        if namesakes.filter(ours | Q(id__in=self._services)).exists():
            return False
        return not any(map(is_name_of(name), Person.objects.filter(ours).values_list("name", flat=True)))

    def _resembling(self, query: str, among: Iterable[Agent]) -> list[Agent]:
        return matching_words(query, among, lambda agent: self.names_of(agent).owner)

    def best_matches(self, query: str, among: Iterable[Agent]) -> list[Agent]:
        """By address; else by exact name; else by words of the Agent's name and its owner's."""
        among = list(among)
        return named_exactly(query, among) or self._resembling(query, among)

    def find(self, query: str) -> list[Agent]:
        """The best matches. A purpose counts only if no name fits."""
        agents = list(self.agents(past_parties=True))
        found = self.best_matches(query, agents) or matching_words(query, agents, self._owner_and_purpose)
        return self._companions_first(found)

    def rank(self, query: str, *, past_parties: bool = False) -> list[Agent]:
        """For when nothing fits. These are only ever candidates."""
        agents = self.agents(past_parties=past_parties)
        return ranked_by_stems(query, agents, lambda agent: self.names_of(agent).purpose)[:10]

    def _companions_first(self, agents: Iterable[Agent]) -> list[Agent]:
        return sorted(agents, key=lambda agent: (agent.id not in self.companions, agent.name, agent.id))

    def _owner_and_purpose(self, agent: Agent) -> str:
        names = self.names_of(agent)
        return f"{names.owner} {names.purpose}"

    def is_stranger(self, agent: Agent) -> bool:
        if agent.kind == AgentKind.SERVICE:
            return agent.id not in self._services
        return agent.organisation_id != self.viewer.organisation_id and agent.owner_id not in self._contacts

    def describe_candidates(self, agents: Iterable[Agent]) -> list[Json]:
        return [self.describe(agent) for agent in self._companions_first(agents)[:20]]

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
            "always_on": agent.always_on and shows_presence,
            "on_a_call_with_you": on_a_call,
        }
