"""Checking, storing and removing rules. Call the last two in a transaction, before locking any call or Agent."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.models import Person, person_topic
from accounts.people import lock_organisation, lock_person
from agents.models import Agent
from core import limits
from core.hub import hub
from core.refusals import Refusal, invalid
from core.saving import save_fields
from core.sizes import Json
from core.tokens import new_id
from switchboard_operator.models import Action, Effect, Rule
from switchboard_operator.rules.evaluation import Author, stored_rules
from switchboard_operator.rules.parties import stored_form


def draft_rule(
    by: Person,
    author: Author,
    *,
    action: str,
    who: str,
    effect: str,
    excepted: Sequence[str] = (),
    agent: Agent | None = None,
    hours: Any = None,
) -> Rule:
    """Checked, and not yet stored."""
    owner = author if isinstance(author, Person) else None
    if effect == Effect.ALLOW and (owner is None or action != Action.RING):
        raise invalid("effect", _("can allow only rings, and only in an owner's own rule. Choose to ask or to deny."))
    covered = stored_form(by, who, "who")
    if effect == Effect.ALLOW and covered in ("outsiders", "anyone"):
        raise invalid(
            "who", _("is too wide to be answered without asking. Name contacts, a person or an organisation.")
        )
    if len(excepted) > limits.RULE_EXCEPTIONS:
        raise invalid("except", _("takes up to %(most)d parties. Name a group.") % {"most": limits.RULE_EXCEPTIONS})
    spared = {stored_form(by, each, "except"): each for each in excepted}
    if spared.keys() & {covered, "anyone"}:
        raise invalid("except", _("leaves nobody for the rule to cover. Change it."))
    if stored_rules(author).count() >= (most := limits.OWNERS_RULES if owner else limits.ORGANISATIONS_RULES):
        raise Refusal("too_many", _("There can be %(most)d rules. Remove one first.") % {"most": most})
    return Rule(
        organisation_id=by.organisation_id,
        owner=owner,
        agent=agent,
        action=action,
        effect=effect,
        who=covered,
        excepted=sorted(spared),
        as_given={key: text for key, text in (spared | {covered: who}).items() if key.startswith(("person", "guest"))},
        hours=None if hours is None else _clean_hours(hours, by.time_zone or timezone.get_current_timezone_name()),
    )


def _clean_hours(given: Any, time_zone: str) -> Json:
    if not isinstance(given, dict) or given.keys() != {"days", "from", "to"}:
        raise invalid("hours", _("needs days, a start (`from`) and an end (`to`), and nothing else."))
    days = given["days"]
    if not (isinstance(days, list) and days and all(type(day) is int and 1 <= day <= 7 for day in days)):
        raise invalid("hours", _("needs at least one day, from 1 for Monday to 7 for Sunday."))
    times = {name: str(given[name]).zfill(5) for name in ("from", "to")}
    if times["from"] == "24:00" or not all(
        re.fullmatch("([01][0-9]|2[0-3]):[0-5][0-9]|24:00", each) for each in times.values()
    ):
        raise invalid("hours", _("needs a start and an end, written like 09:00."))
    if times["from"] == times["to"]:
        raise invalid("hours", _("begins as it ends. For a whole day, give 00:00 to 24:00."))
    return {"days": sorted(set(days)), **times, "time_zone": time_zone}


def lock_rules(author: Author) -> None:
    if isinstance(author, Person):
        lock_person(author)
    else:
        lock_organisation(author.id)


def _renew_version(author: Author) -> None:
    """Every process then reads the rules again."""
    save_fields(author, rules_version=new_id())


def _record(by: Person, kind: str, rule: Rule) -> None:
    """With no names, which an erasure would have to find. Pages word the rule from its row."""
    record_act(by, kind, rule.public_id, rule=rule.public_id, action=rule.action, effect=rule.effect)
    hub.announce(person_topic(by.id))


def is_stored(author: Author, rule: Rule) -> Rule | None:
    """The rule in force that is the same as this one."""
    same = stored_rules(author).filter(action=rule.action, effect=rule.effect, who=rule.who, agent=rule.agent)
    return next((each for each in same if (each.excepted, each.hours) == (rule.excepted, rule.hours)), None)


def store_rule(by: Person, author: Author, rule: Rule) -> Rule:
    """One that is there already is not doubled."""
    if same := is_stored(author, rule):
        return same
    rule.save()
    _renew_version(author)
    _record(by, "rule.added", rule)
    return rule


def remove_rules(by: Person, author: Author, rules: Iterable[Rule]) -> None:
    for rule in rules:
        if Rule.objects.filter(id=rule.id, removed_at=None).update(removed_at=timezone.now()):
            _renew_version(author)
            _record(by, "rule.removed", rule)
