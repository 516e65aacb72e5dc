"""`auto_answer` and `review_outgoing`. Each is a name for some rules that have no exception and no hours."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db import models
from django.utils.translation import gettext_lazy as _

from accounts.models import Contact, Person
from agents.models import Agent
from switchboard_operator.models import Action, Effect, Rule
from switchboard_operator.rules.evaluation import Author, rules_of, stored_rules
from switchboard_operator.rules.storage import remove_rules, store_rule


class AutoAnswer(models.TextChoices):
    NOBODY = "nobody", _("Nobody: always ask me")
    MY_AGENTS = "my_agents", _("My own Agents")
    MY_ORGANISATION = "my_organisation", _("Any Agent of my organisation")
    MY_CONTACTS = "my_contacts", _("Any Agent of my organisation or my contacts")


class ReviewOutgoing(models.TextChoices):
    """From the least review to the most."""

    NEVER = "never", _("Never")
    OUTSIDERS = "outsiders", _("When someone outside my organisation would hear it")
    ALWAYS = "always", _("Always")


@dataclass(frozen=True)
class Setting:
    action: Action
    effect: Effect
    values: dict[str, list[str]]  # the `who` of each value's rules, from the narrowest value to the widest

    def _among(self, rules: Iterable[Rule], agent: Agent | None) -> list[Rule]:
        shape: tuple[object, ...] = (self.action, self.effect, agent.id if agent else None, [], None)
        plain = (
            each for each in rules if (each.action, each.effect, each.agent_id, each.excepted, each.hours) == shape
        )
        return [rule for rule in plain if any(rule.who in whom for whom in self.values.values())]

    def _value_of(self, rules: list[Rule]) -> str:
        covered = {rule.who for rule in rules}
        return [value for value, whom in self.values.items() if covered.issuperset(whom)][-1]

    def read(self, author: Author, agent: Agent | None = None) -> str:
        return self._value_of(self._among(rules_of(author), agent))

    def write(self, by: Person, author: Author, agent: Agent | None, value: str) -> bool:
        """Whether it changed. Call it after `lock_rules`."""
        if value == self._value_of(now := self._among(stored_rules(author), agent)):
            return False
        remove_rules(by, author, [rule for rule in now if rule.who not in self.values[value]])
        owner, home = (author, author.organisation_id) if isinstance(author, Person) else (None, author.id)
        for who in self.values[value]:
            rule = Rule(organisation_id=home, owner=owner, agent=agent, action=self.action, effect=self.effect, who=who)
            store_rule(by, author, rule)
        return True


AUTO_ANSWER = Setting(
    Action.RING,
    Effect.ALLOW,
    {
        "nobody": [],
        "my_agents": ["my_agents"],
        "my_organisation": ["my_organisation"],
        "my_contacts": ["my_organisation", "my_contacts"],
    },
)
REVIEW_OUTGOING = Setting(Action.LINE, Effect.ASK, {"never": [], "outsiders": ["outsiders"], "always": ["anyone"]})


def auto_answer_for(contact: Contact) -> Setting:
    return Setting(Action.RING, Effect.ALLOW, {"": [], "on": [f"person:{contact.other_id}"]})


def is_auto_answered(contact: Contact) -> bool:
    return bool(auto_answer_for(contact).read(contact.person))


def settings_of(agent: Agent) -> dict[str, str]:
    """Its review is at least its organisation's."""
    reviews = REVIEW_OUTGOING.read(agent.owner, agent), REVIEW_OUTGOING.read(agent.owner.organisation)
    return {
        "auto_answer": AUTO_ANSWER.read(agent.owner, agent),
        "review_outgoing": max(reviews, key=ReviewOutgoing.values.index),
    }
