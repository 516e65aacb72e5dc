"""The outgoing gate, at which a rule, or the review switch of one call, has an owner see a line before anyone else."""

from collections.abc import Collection, Sequence

from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.models import Person, person_topic
from agents.models import Agent
from calls.locks import LockedCall, lock_call
from calls.models import DECISION, TASK, Call, Gate, Line, Outcome, Party
from calls.notices import Reason
from calls.routing import own_parties
from core.hub import hub
from core.refusals import Refusal
from core.saving import save_fields
from switchboard_operator.lines.budgets import pass_budget_gate
from switchboard_operator.lines.hearing import record_outcome
from switchboard_operator.lines.undelivered import drop
from switchboard_operator.models import Action, Effect, PromptKind, PromptState, Rule
from switchboard_operator.prompts import ask_about_line
from switchboard_operator.rules.evaluation import denial_among, evaluate, has_rules


def _actions_of(line: Line) -> list[str]:
    facts = line.facts or {}
    commits = facts.get("kind") == DECISION or facts.get("state") == "agreed"
    if facts.get("state") == "accepted":
        commits = Line.objects.filter(id=line.entry_id or 0, facts__kind=TASK).exists()
    return [Action.LINE, *[Action.ATTACHMENT] * bool(line.artifact_name or line.files), *[Action.COMMITMENT] * commits]


def rules_on_line(
    speaker: Agent, line: Line, listeners: Sequence[Agent], contact_ids: Collection[int] | None = None
) -> list[Rule]:
    """Strictest first. An owner's own words are bound only by their organisation's `deny`."""
    rules = evaluate(speaker, _actions_of(line), listeners, contact_ids) if has_rules(speaker) else []
    return [each for each in rules if not line.person_id or (each.owner_id is None and each.effect == Effect.DENY)]


def rules_on_held_line(locked: LockedCall, line: Line) -> list[Rule]:
    """Its listeners were fixed when it was said."""
    speaker = locked.parties[line.speaker_id or 0].agent
    if not has_rules(speaker):
        return []
    listener_ids = set(line.deliveries.exclude(outcome=Outcome.UNDELIVERED).values_list("listener_id", flat=True))
    return rules_on_line(speaker, line, [each for each in locked.others(speaker) if each.id in listener_ids])


def asking_rule(party: Party, rules: Sequence[Rule]) -> Rule | None:
    """An `ask` that no choice for this call has waived."""

    def is_waived(rule: Rule) -> bool:
        return rule.id in (party.waived or []) or (rule.action == Action.LINE and party.review_outgoing is False)

    return next((each for each in rules if each.effect == Effect.ASK and not (each.owner_id and is_waived(each))), None)


def _review_rules(agent: Agent, on_the_call: list[Agent]) -> list[Rule]:
    rules = evaluate(agent, [Action.LINE], [each for each in on_the_call if each.id != agent.id])
    return [each for each in rules if each.effect == Effect.ASK]


def policy_requires_review(agent: Agent, on_the_call: list[Agent]) -> bool:
    return any(rule.owner_id is None for rule in _review_rules(agent, on_the_call))


def is_reviewed(party: Party, on_the_call: list[Agent]) -> bool:
    """Whether its plain lines wait."""
    return bool(party.review_outgoing or asking_rule(party, _review_rules(party.agent, on_the_call)))


def gate_after_secret(party: Party, line: Line, rules: Sequence[Rule]) -> Gate:
    """The next gate at which a line waits. An owner's own words need no review, and cost no budget.

    One that a rule denies is dropped as soon as it is clear.
    """
    if line.person_id or denial_among(rules):
        return Gate.CLEAR
    return Gate.OUTGOING if party.review_outgoing or asking_rule(party, rules) else pass_budget_gate(party.agent, line)


def ask_if_outgoing(party: Party, line: Line, rules: Sequence[Rule]) -> None:
    if line.gate == Gate.OUTGOING:
        ask_about_line(PromptKind.OUTGOING, line, party.agent, rule=asking_rule(party, rules))


def check_again(locked: LockedCall, line: Line) -> bool:
    """Whether a held line may still go on. If not, it is dropped, or back at this gate."""
    party, rules = locked.parties[line.speaker_id or 0], rules_on_held_line(locked, line)
    if rule := denial_among(rules):
        drop(locked, Q(line=line), Reason.DENIED, rule=rule)
        record_outcome(locked, "rule.dropped", rule, party.agent, line=line.public_id)
        return False
    if not party.agent.owner.rules_version and not party.agent.owner.organisation.rules_version:
        return True  # there has never been a rule that could send it back
    asked = set(line.prompts.filter(kind=PromptKind.OUTGOING).values_list("state", flat=True))
    if PromptState.OPEN not in asked and (PromptState.DECIDED in asked or not asking_rule(party, rules)):
        return True
    line.gate = Gate.OUTGOING
    # A delivery's seal covers the stored gate. So once anyone has the line, only its open prompt holds it.
    if not line.deliveries.filter(held_until=None).exclude(outcome=Outcome.UNDELIVERED).exists():
        line.save(update_fields=["gate"])
    if PromptState.OPEN not in asked:
        ask_if_outgoing(party, line, rules)
    return False


def waive(locked: LockedCall, party: Party, line: Line) -> None:
    """Ends, for this call, the owner's reasons for which this line waited. A rule about a later joiner still asks."""
    asking = {rule.id for rule in rules_on_held_line(locked, line) if rule.effect == Effect.ASK and rule.owner_id}
    switch = False if party.review_outgoing is False else None
    save_fields(party, review_outgoing=switch, waived=sorted({*(party.waived or []), *asking}) or None)


@transaction.atomic
def switch_review(*, owner: Person, call: Call, on: bool, agent_name: str | None = None) -> None:
    """For one of the owner's Agents on this call, or all. Lines that are already held wait for their prompts."""
    locked = lock_call(call.id)
    for party in own_parties(locked, owner, agent_name):
        if not on and policy_requires_review(party.agent, locked.agents):
            raise Refusal("forbidden", _("Your organisation requires review on this call. Ask an admin about it."))
        if is_reviewed(party, locked.agents) != on:
            save_fields(party, review_outgoing=on or (False if _review_rules(party.agent, locked.agents) else None))
            record_act(owner, "call.review_changed", party.agent.address, call=call.public_id, on=on)
    hub.announce(person_topic(owner.id))
