"""Rules as sentences, in the words of the owner whom they bind."""

from collections.abc import Iterable, Sequence

from django.utils.dates import WEEKDAYS_ABBR
from django.utils.translation import gettext_lazy as _

from accounts.models import Organisation
from core.refusals import Refusal
from core.sizes import Json
from switchboard_operator.models import Action, Effect, Rule
from switchboard_operator.rules.parties import PartyNames

_OPENINGS = {
    "ring allow": _("Always answer %(who)s"),
    "ring ask": _("Ask me before answering %(who)s"),
    "ring deny": _("Never answer or listen to %(who)s"),
    "line ask": _("Ask me before saying anything to %(who)s"),
    "line deny": _("Never say anything to %(who)s"),
    "attachment ask": _("Ask me before sending files to %(who)s"),
    "attachment deny": _("Never send files to %(who)s"),
    "commitment ask": _("Ask me before committing to anything with %(who)s"),
    "commitment deny": _("Never commit to anything with %(who)s"),
}


def opening(action: str, effect: str, who: object) -> str:
    return _OPENINGS[f"{action} {effect}"] % {"who": who}


def sentence(rule: Rule, names: PartyNames | None = None) -> str:
    names = names or PartyNames([rule])
    parts = [opening(rule.action, rule.effect, names.in_words(rule.who))]
    if rule.excepted:
        parts.append(_("except %(who)s") % {"who": _(" and ").join(map(names.in_words, rule.excepted))})
    if rule.agent_id:
        parts.append(_("for the Agent %(name)s") % {"name": names.name(f"agent:{rule.agent_id}")})
    if hours := rule.hours:
        days = " ".join(str(WEEKDAYS_ABBR[day - 1]) for day in hours["days"])
        when = hours | {"days": _("every day") if len(hours["days"]) == 7 else days}
        parts.append(_("%(days)s from %(from)s to %(to)s (%(time_zone)s)") % when)
    return ", ".join(parts) + "."


def attributed(rule: Rule, names: PartyNames | None = None) -> str:
    text = sentence(rule, names)
    return text if rule.owner_id else _("Set by the organisation: %(rule)s") % {"rule": text}


def sentences(rules: Sequence[Rule]) -> list[str]:
    names = PartyNames(rules)
    return [attributed(rule, names) for rule in rules]


def describe_rule(rule: Rule, names: PartyNames) -> Json:
    return {
        "id": rule.public_id,
        "text": sentence(rule, names),
        "action": rule.action,
        "who": names.as_written(rule, rule.who),
        "effect": rule.effect,
        "except": [names.as_written(rule, each) for each in rule.excepted],
        "agent": names.name(f"agent:{rule.agent_id}") if rule.agent_id else None,
        "hours": rule.hours and {name: rule.hours[name] for name in ("days", "from", "to")},
        "time_zone": rule.hours and rule.hours["time_zone"],
    }


def not_allowed(rule: Rule, *, to_owner: bool) -> Refusal:
    message = (
        _("Nothing was sent, because of this rule. %(rule)s Ask an admin about it.")
        if to_owner
        else _("Nothing was sent, because of this rule. %(rule)s Turn to your owner, and do not try another way.")
    )
    return Refusal("not_allowed", message % {"rule": attributed(rule)}, rule=rule.public_id)


def made_void_by(rule: Rule, others: Iterable[Rule], names: PartyNames, organisation: Organisation) -> Rule | None:
    """A stricter rule that applies whenever this one does."""
    actions = {rule.action} if rule.action == Action.RING else {rule.action, Action.LINE}
    wider, stricter = names.groups_holding(rule.who, organisation), Effect.values[: Effect.values.index(rule.effect)]
    for other in others:
        is_as_wide = other.who in wider and other.agent_id in (None, rule.agent_id) and other.action in actions
        spares_no_more = other.hours in (None, rule.hours) and set(other.excepted) <= set(rule.excepted)
        if other.effect in stricter and is_as_wide and spares_no_more:
            return other
    return None
