"""Which rules apply, for rings, lines, attachments and commitments alike.

`talk` loads its owner's and organisation's rows anyway, and rules are cached under a version on those rows. So they
cost it no statement, and a change takes effect in every process as it commits.
"""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from django.db.models import QuerySet
from django.utils import timezone

from accounts.models import Organisation, Person
from agents.models import Agent
from core.sizes import Json
from projects.models import Member
from switchboard_operator.models import Effect, Rule

Author = Person | Organisation


@dataclass(frozen=True)
class _Rulebook:
    rules: list[Rule] = field(default_factory=list)
    index: dict[tuple[str, str], list[Rule]] = field(default_factory=lambda: defaultdict(list))  # by action and `who`
    projects: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))  # of an organisation's Agents


class _Outdated(Exception):
    """Keeps a rulebook from being cached under a version that it is newer than."""


_NO_RULES = _Rulebook()


def stored_rules(author: Author) -> QuerySet[Rule]:
    """Those in force."""
    rules = author.rules.filter(removed_at=None, agent__retired_at=None).order_by("id")
    return rules if isinstance(author, Person) else rules.filter(owner=None)


@functools.lru_cache(maxsize=1024)
def _load(model: type[Author], author_id: int, version: str) -> _Rulebook:
    book = _Rulebook(list(stored_rules(model(id=author_id))))
    for rule in book.rules:
        book.index[rule.action, rule.who].append(rule)
    if model is Organisation:
        for member in Member.objects.filter(project__organisation_id=author_id):
            book.projects[member.agent_id].append(f"project:{member.project_id}")
    if not model._default_manager.filter(id=author_id, rules_version=version).exists():
        raise _Outdated(book)
    return book


def _rulebook(author: Author) -> _Rulebook:
    try:
        model = Person if isinstance(author, Person) else Organisation
        return _load(model, author.id, author.rules_version) if author.rules_version else _NO_RULES
    except _Outdated as outdated:
        book: _Rulebook = outdated.args[0]
        return book


def rules_of(author: Author) -> list[Rule]:
    return _rulebook(author).rules


def rules_binding(agent: Agent) -> list[Rule]:
    own = [rule for rule in rules_of(agent.owner) if rule.agent_id in (None, agent.id)]
    return sorted([*rules_of(agent.owner.organisation), *own], key=_strictness)


def _strictness(rule: Rule) -> tuple[int, bool, int]:
    return (Effect.DENY, Effect.ASK, Effect.ALLOW).index(rule.effect), rule.owner_id is not None, rule.id


def _is_within(hours: Json) -> bool:
    """By the wall clock. Hours that cross midnight belong to the day on which they begin."""
    now = timezone.now().astimezone(ZoneInfo(hours["time_zone"]))
    clock, today = f"{now.hour:02}:{now.minute:02}", now.isoweekday()
    if hours["from"] < hours["to"]:
        return today in hours["days"] and hours["from"] <= clock < hours["to"]
    yesterday = today - 1 or 7
    return (today in hours["days"] and clock >= hours["from"]) or (yesterday in hours["days"] and clock < hours["to"])


def _names_for(party: Agent, owner: Person, contact_ids: Collection[int]) -> set[str]:
    """Every `who` that covers this party, as that owner sees it."""
    names = {"anyone", f"person:{party.owner_id}", f"guest:{party.id}", f"organisation:{party.owner.organisation.code}"}
    if party.organisation_id != owner.organisation_id:
        return names | {"outsiders", *["my_contacts"] * (party.owner_id in contact_ids)}
    projects = _rulebook(owner.organisation).projects.get(party.id, ())
    return names | {"my_organisation", *projects, *["my_agents"] * (party.owner_id == owner.id)}


def has_rules(agent: Agent) -> bool:
    return bool(rules_of(agent.owner) or rules_of(agent.owner.organisation))


def evaluate(
    agent: Agent, actions: Iterable[str], parties: Sequence[Agent], contact_ids: Collection[int] | None = None
) -> list[Rule]:
    """The rules that apply now, strictest first. An `allow` is among them only if every party is covered by one.

    `contact_ids` are the owner's contacts among the parties' owners, if the caller has read them.
    """
    if not has_rules(agent):
        return []
    owner, all_are_allowed = agent.owner, True
    found: dict[int, Rule] = {}
    if contact_ids is None:
        outsiders = [each.owner_id for each in parties if each.organisation_id != owner.organisation_id]
        contact_ids = set(owner.contacts.filter(other_id__in=outsiders).values_list("other_id", flat=True))
    for party in parties:
        names = _names_for(party, owner, contact_ids)
        applying = {
            rule.id: rule
            for book in (_rulebook(owner.organisation), _rulebook(owner))
            for action in actions
            for name in names
            for rule in book.index.get((action, name), ())
            if rule.agent_id in (None, agent.id)
            and names.isdisjoint(rule.excepted)
            and (rule.hours is None or _is_within(rule.hours))
        }
        all_are_allowed &= any(rule.effect == Effect.ALLOW for rule in applying.values())
        found |= applying
    return sorted((rule for rule in found.values() if all_are_allowed or rule.effect != Effect.ALLOW), key=_strictness)


def denial_among(rules: Sequence[Rule]) -> Rule | None:
    return rules[0] if rules and rules[0].effect == Effect.DENY else None
