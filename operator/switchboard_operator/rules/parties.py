"""A rule's `who`: as its author writes it, as it is stored, and in words."""

from collections.abc import Iterable
from functools import cached_property

from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from accounts.models import Organisation, Person
from accounts.people import public_id_of
from agents.models import Agent
from calls.models import Party
from core.refusals import invalid
from core.text import quotable
from projects.models import Project
from switchboard_operator.models import Rule

GROUPS = {
    "my_agents": _("my own Agents"),
    "my_organisation": _("any Agent of my organisation"),
    "my_contacts": _("my contacts' Agents"),
    "outsiders": _("anyone outside my organisation"),
    "anyone": _("anyone"),
}
_NAMED = {
    "project": _("any Agent on the project %(name)s"),
    "person": _("any Agent of %(name)s"),
    "organisation": _("any Agent of the organisation %(name)s"),
    "guest": _("my guest %(name)s"),
}


def people_known_to(author: Person) -> QuerySet[Person]:
    """Colleagues, contacts, and the owners of Agents that have rung theirs or been on a call with them."""
    calls = Party.objects.filter(agent__owner=author).values("call_id")
    return Person.objects.filter(
        Q(organisation_id=author.organisation_id)
        | Q(id__in=author.contacts.values("other_id"))
        | Q(id__in=author.prompts.values("asker__owner_id"))
        | Q(id__in=Party.objects.filter(call_id__in=calls).values("agent__owner_id")),
        Q(is_active=True) | Q(is_deactivated=True),
    )


def guests_known_to(author: Person) -> QuerySet[Agent]:
    sponsored = Q(sponsor__organisation_id=author.organisation_id) if author.is_admin else Q(sponsor=author)
    return Agent.objects.filter(sponsored, retired_at=None)


def _organisations(home_id: int) -> QuerySet[Organisation]:
    return Organisation.objects.filter(Q(home=None) | Q(home_id=home_id))


def stored_form(author: Person, given: str, argument: str) -> str:
    kind, _colon, name = (each.strip() for each in given.partition(":"))
    found: Iterable[object] = []
    match kind:
        case _ if kind in GROUPS and not name:
            return kind
        case "project":
            found = [each.id for each in author.organisation.projects.all() if each.name.casefold() == name.casefold()]
        case "person":
            known = people_known_to(author).values_list("id", flat=True)
            found = author.contacts.filter(public_id=name).values_list("other_id", flat=True) or [
                each for each in known if public_id_of(each) == name
            ]
        case "organisation":
            found = _organisations(author.organisation_id).filter(code=name.lower()).values_list("code", flat=True)
        case "guest":
            found = guests_known_to(author).filter(as_guest__public_id=name).values_list("id", flat=True)
        case _:
            kinds = ", ".join([*GROUPS, "project:<name>", "person:<id>", "organisation:<code>", "guest:<id>"])
            raise invalid(argument, _("must be one of %(kinds)s.") % {"kinds": kinds})
    for each in found:
        return f"{kind}:{each}"
    raise invalid(
        argument, _("names “%(party)s”, which you do not know of. Pick one from Rules.") % {"party": quotable(given)}
    )


class PartyNames:
    """For some rules of one organisation. Each kind of party is fetched once, if any rule names one."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules = list(rules)

    def _keys(self, kind: str) -> list[str]:
        named = (each.partition(":") for rule in self._rules for each in (rule.who, *rule.excepted))
        return [key for its_kind, _colon, key in named if its_kind == kind]

    @cached_property
    def _people(self) -> dict[str, Person]:
        return {f"person:{each.id}": each for each in Person.objects.filter(id__in=self._keys("person"))}

    @cached_property
    def _names(self) -> dict[str, str]:
        organisations = _organisations(self._rules[0].organisation_id).filter(code__in=self._keys("organisation"))
        rows: dict[str, Iterable[tuple[object, str]]] = {
            "project": Project.objects.filter(id__in=self._keys("project")).values_list("id", "name"),
            "guest": Agent.objects.filter(id__in=self._keys("guest")).values_list("id", "owner__name"),
            "agent": Agent.objects.filter(id__in={each.agent_id for each in self._rules if each.agent_id}).values_list(
                "id", "name"
            ),
            # Its code too, since an organisation chooses its own name.
            "organisation": [(each.code, f"{each.name} ({each.code})") for each in organisations],
        }
        named = {f"{kind}:{key}": name for kind, found in rows.items() for key, name in found}
        return named | {who: person.name for who, person in self._people.items()}

    def name(self, who: str) -> str:
        return self._names.get(who, "?")

    def in_words(self, who: str) -> str:
        return str(GROUPS.get(who) or _NAMED[who.partition(":")[0]] % {"name": self.name(who)})

    def as_written(self, rule: Rule, who: str) -> str:
        kind, _colon, key = who.partition(":")
        if kind == "project":
            return f"project:{self.name(who)}"
        return str(rule.as_given.get(who) or (f"person:{public_id_of(int(key))}" if kind == "person" else who))

    def groups_holding(self, who: str, organisation: Organisation) -> set[str]:
        """Each `who` that covers all that this one does."""
        person = self._people.get(who)
        is_inside = who.startswith(("my_agents", "my_organisation", "project:", f"organisation:{organisation.code}"))
        if is_inside or (person and person.organisation_id == organisation.id):
            return {who, "anyone", "my_organisation", f"organisation:{organisation.code}"}
        return {who, "anyone", *["outsiders"] * (who != "anyone")}
