"""The people and organisations behind addresses, as far as one organisation has been shown them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from django.db.models import QuerySet

from accounts.email_history import EmailHistory
from accounts.leaving.kept_names import names_on_record
from accounts.models import Organisation
from agents.models import Agent
from calls.access import stays_beside
from calls.models import Party
from core.searching import Words
from core.sizes import Json
from switchboard_operator.models import Prompt


@dataclass(frozen=True)
class Name:
    """An Agent's owner and organisation, or one of our own people."""

    person: str
    organisation: str

    def __str__(self) -> str:
        return self.person if self.organisation == self.person else f"{self.person}, {self.organisation}"


def _outsiders_shown(organisation_id: int) -> QuerySet[Agent]:
    """Those that a call's page or a prompt has named. Ringing an address is not enough, or it would unmask anyone."""
    met = stays_beside(Party.objects.filter(agent__organisation_id=organisation_id)).values("agent_id")
    asked = Prompt.objects.filter(agent__organisation_id=organisation_id).values("asker_id")
    return Agent.objects.filter(id__in=met.union(asked)).exclude(organisation_id=organisation_id)


class Names:
    """Looks up Agents' addresses and our people's emails in sets, and each only once however long an export is."""

    def __init__(self, organisation: Organisation) -> None:
        self.organisation = organisation
        self._known: dict[str, Name | None] = {}
        self._former_holders: dict[int, Name | None] = {}

    def is_ours(self, address: str) -> bool:
        return address.endswith(f"@{self.organisation.host}")

    def learn(self, addresses: Iterable[str]) -> None:
        new = {address for address in addresses if "@" in address} - self._known.keys()
        self._known |= dict.fromkeys(new)
        agents = {address for address in new if address.endswith(".switchboard")}
        ours = set(filter(self.is_ours, agents))
        on_record = names_on_record(self.organisation.id, "owner")
        for shown, wanted in [(Agent.objects.all(), ours), (_outsiders_shown(self.organisation.id), agents - ours)]:
            rows = shown.filter(address__in=wanted).values_list("address", *on_record)
            self._known |= {address: Name(owner, organisation) for address, owner, organisation in rows}
        for email, name in self.organisation.people.filter(email__in=new - agents).values_list("email", "name"):
            self._known[email] = Name(name, self.organisation.name)

    @cached_property
    def _history(self) -> EmailHistory:
        return EmailHistory(self.organisation.id)

    def at_link(self, link: int, addresses: Iterable[str]) -> "Names":
        """These learnt addresses, as one event meant them. An email may have been someone else's then."""
        then = Names(self.organisation)
        for address in addresses:
            holder = self._history.former_holder(address, link)
            then._known[address] = self._member(holder) if holder else self.of(address)
        return then

    def _member(self, person_id: int) -> Name | None:
        if person_id not in self._former_holders:
            person = self.organisation.people.filter(id=person_id).first()
            self._former_holders[person_id] = Name(person.name, self.organisation.name) if person else None
        return self._former_holders[person_id]

    def of(self, address: str | None) -> Name | None:
        """Of an address that `learn` has been given."""
        return self._known.get(address or "")

    def as_json(self, address: str, prefix: str = "") -> Json:
        name = self.of(address)
        return {f"{prefix}owner": name and name.person, f"{prefix}organisation": name and name.organisation}

    def listed(self, addresses: Iterable[str]) -> list[Json]:
        """Those that have a name, each once."""
        known = ((address, self.of(address)) for address in dict.fromkeys(addresses))
        return [
            {"address": address, "name": name.person, "organisation": name.organisation}
            for address, name in known
            if name
        ]

    def label(self, address: str) -> str:
        """For a sentence. An outsider keeps its whole address, since anyone can take any name."""
        name = self.of(address)
        if name is None:
            return address
        if self.is_ours(address):
            return f"{address.partition('@')[0]} ({name.person})"
        return f"{address} ({name})" if address.endswith(".switchboard") else name.person


def names_in_words(listed: list[Json]) -> str:
    return "; ".join(f"{each['address']} ({Name(each['name'], each['organisation'])})" for each in listed)


def _matching(words: Words, rows: Iterable[tuple[str, ...]]) -> list[str]:
    """The first column of each row that holds all the words. In Python, since SQLite folds no accents."""
    return [row[0] for row in rows if words and words.found_in(" ".join(row)) == words.all]


def outsiders_named(organisation_id: int, typed: str) -> list[str]:
    """Addresses, by words of the address, the owner's name and the organisation's."""
    rows = _outsiders_shown(organisation_id).values_list("address", *names_on_record(organisation_id, "owner"))
    return _matching(Words(typed), rows.iterator())


def people_named(organisation: Organisation, typed: str, history: EmailHistory) -> list[tuple[int, str]]:
    """Our own people's ids and emails, by words of the name and the email.

    A whole email means whoever has it, or if nobody does, whoever had it.
    """
    people, email = organisation.people.values_list("id", "email"), typed.lower()
    if whole := list(people.filter(email=email) or people.filter(id__in=history.former_holders(email))):
        return whole
    found = set(_matching(Words(typed), organisation.people.values_list("email", "name").iterator()))
    return [person for person in people.iterator() if person[1] in found]
