"""Changing rules, and settling the prompts that they now decide."""

from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.models import Contact, Organisation, Person
from accounts.people import check_admin
from agents.models import Agent
from calls.locks import lock_call
from calls.models import Party
from core.refusals import Refusal, invalid
from switchboard_operator.decisions import decide_by_rules
from switchboard_operator.lines.gates import settle
from switchboard_operator.lines.hearing import permit_by_rules
from switchboard_operator.models import Action, PromptKind, Rule
from switchboard_operator.prompts import live_prompts
from switchboard_operator.rules.evaluation import Author, stored_rules
from switchboard_operator.rules.settings import AUTO_ANSWER, REVIEW_OUTGOING, ReviewOutgoing, auto_answer_for
from switchboard_operator.rules.storage import draft_rule, lock_rules, remove_rules, store_rule


def _begin_change(by: Person, author: Author) -> None:
    if isinstance(author, Organisation):
        check_admin(by)
    lock_rules(author)


@transaction.atomic
def add_rule(*, by: Person, author: Author, **given: Any) -> Rule:
    """Takes what `draft_rule` does. `author` is `by`, or their organisation."""
    _begin_change(by, author)
    rule = store_rule(by, author, draft_rule(by, author, **given))
    if rule.action == Action.RING:
        _settle_after_commit(author)
    return rule


@transaction.atomic
def remove_rule(*, by: Person, author: Author, rule_id: str) -> Rule:
    """What it has decided stands, and the lines that it holds still wait for their prompts."""
    _begin_change(by, author)
    if (rule := stored_rules(author).filter(public_id=rule_id).first()) is None:
        raise Refusal("not_found", _("No such rule. It may have been removed already."))
    remove_rules(by, author, [rule])
    if rule.action == Action.RING:
        _settle_after_commit(author)
    return rule


def change_agent_settings(agent: Agent, auto_answer: str | None, review_outgoing: str | None) -> dict[str, str]:
    """Gives those that changed. Call it with the owner's rules locked, and then the Agent."""
    owner, changed = agent.owner, {}
    least = ReviewOutgoing(REVIEW_OUTGOING.read(owner.organisation))
    if review_outgoing and ReviewOutgoing.values.index(review_outgoing) < ReviewOutgoing.values.index(least):
        problem = _("cannot be less than your organisation requires, which is “%(least)s”. Ask an admin.")
        raise invalid("review_outgoing", problem % {"least": least.label})
    if auto_answer and AUTO_ANSWER.write(owner, owner, agent, auto_answer):
        changed["auto_answer"] = auto_answer
        _settle_after_commit(owner)
    if review_outgoing and REVIEW_OUTGOING.write(owner, owner, agent, review_outgoing):
        changed["review_outgoing"] = review_outgoing
    return changed


@transaction.atomic
def set_auto_answer(*, contact: Contact, on: bool) -> None:
    lock_rules(owner := contact.person)
    still_is = Contact.objects.filter(id=contact.id).exists()
    if still_is and auto_answer_for(contact).write(owner, owner, None, "on" if on else ""):
        record_act(owner, "contact.changed", contact.other.name, facts={"other": contact.other_id}, auto_answer=on)
        _settle_after_commit(owner)


def _settle_after_commit(author: Author) -> None:
    """Each call in a transaction of its own. If this is cut short, its prompts stay, and the gates still hold."""
    bound = {"agent__owner" if isinstance(author, Person) else "agent__organisation": author}

    def settle_all() -> None:
        for prompt in live_prompts().filter(kind=PromptKind.RING, **bound).order_by("id"):
            decide_by_rules(prompt)
        for call_id in Party.objects.filter(left_at=None, **bound).values_list("call_id", flat=True).distinct():
            with transaction.atomic():
                locked = lock_call(call_id)
                for speaker in locked.agents:
                    permit_by_rules(locked, speaker, locked.others(speaker))
                    settle(locked, speaker)

    transaction.on_commit(settle_all, robust=True)
