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
    waived = [*(party.waived or []), *[Action.LINE] * (party.review_outgoing is False)]
    return next(
        (each for each in rules if each.effect == Effect.ASK and not (each.owner_id and each.action in waived)), None
    )


def _review_rule(agent: Agent, on_the_call: list[Agent]) -> Rule | None:
    rules = evaluate(agent, [Action.LINE], [each for each in on_the_call if each.id != agent.id])
    return next((each for each in rules if each.effect == Effect.ASK), None)


def policy_requires_review(agent: Agent, on_the_call: list[Agent]) -> bool:
    return (rule := _review_rule(agent, on_the_call)) is not None and rule.owner_id is None


def is_reviewed(party: Party, on_the_call: list[Agent]) -> bool:
    """Whether its plain lines wait."""
    rule = _review_rule(party.agent, on_the_call)
    return bool(party.review_outgoing or (rule and asking_rule(party, [rule])))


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
    if (
        asking_rule(party, rules)
        and not line.prompts.filter(kind=PromptKind.OUTGOING, state=PromptState.DECIDED).exists()
    ):
        save_fields(line, gate=Gate.OUTGOING)
        ask_if_outgoing(party, line, rules)
        return False
    return True


def waive(locked: LockedCall, party: Party, line: Line) -> None:
    """Ends, for this call, the reasons for which this line waited. The organisation's stay."""
    asking = [rule for rule in rules_on_held_line(locked, line) if rule.effect == Effect.ASK]
    actions = {rule.action for rule in asking} - {rule.action for rule in asking if rule.owner_id is None}
    if Action.LINE in actions or party.review_outgoing:
        save_fields(party, review_outgoing=False if Action.LINE in actions else None)
    save_fields(party, waived=sorted({*(party.waived or []), *actions} - {Action.LINE}) or None)


@transaction.atomic
def switch_review(*, owner: Person, call: Call, on: bool, agent_name: str | None = None) -> None:
    """For one of the owner's Agents on this call, or all. Lines that are already held wait for their prompts."""
    locked = lock_call(call.id)
    for party in own_parties(locked, owner, agent_name):
        if not on and policy_requires_review(party.agent, locked.agents):
            raise Refusal("forbidden", _("Your organisation requires review on this call. Ask an admin about it."))
        if is_reviewed(party, locked.agents) != on:
            save_fields(party, review_outgoing=on or (False if _review_rule(party.agent, locked.agents) else None))
            record_act(owner, "call.review_changed", party.agent.address, call=call.public_id, on=on)
    hub.announce(person_topic(owner.id))
