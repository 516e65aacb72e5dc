"""Outgoing review: an owner sees their Agent's lines before anyone else does."""

from django.db import transaction
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.models import Person, ReviewOutgoing, person_topic
from agents.models import Agent
from calls.locks import LockedCall, lock_call
from calls.models import Call, Gate, Line, Party
from core.hub import hub
from core.refusals import Refusal
from core.saving import save_fields
from switchboard_operator.lines.budgets import pass_budget_gate
from switchboard_operator.lines.routing import own_parties
from switchboard_operator.models import PromptKind
from switchboard_operator.prompts import ask_about_line


def _applies(setting: str, organisation_id: int, on_the_call: list[Agent]) -> bool:
    if setting == ReviewOutgoing.OUTSIDERS:
        return any(other.organisation_id != organisation_id for other in on_the_call)
    return setting == ReviewOutgoing.ALWAYS


def _agent_is_reviewed(agent: Agent, on_the_call: list[Agent]) -> bool:
    return _applies(agent.review_outgoing, agent.organisation_id, on_the_call)


def policy_requires_review(owner: Person, on_the_call: list[Agent]) -> bool:
    return _applies(owner.organisation.review_outgoing, owner.organisation_id, on_the_call)


def is_reviewed(party: Party, on_the_call: list[Agent]) -> bool:
    if policy_requires_review(party.agent.owner, on_the_call):
        return True
    if party.review_outgoing is None:
        return _agent_is_reviewed(party.agent, on_the_call)
    return party.review_outgoing


def gate_after_secret(locked: LockedCall, party: Party, line: Line) -> Gate:
    """The next gate at which a line waits. An owner's own words need no review, and cost no budget."""
    if line.person_id:
        return Gate.CLEAR
    return Gate.OUTGOING if is_reviewed(party, locked.agents) else pass_budget_gate(party.agent, line)


def ask_if_outgoing(line: Line, speaker: Agent) -> None:
    if line.gate == Gate.OUTGOING:
        ask_about_line(PromptKind.OUTGOING, line, speaker)


@transaction.atomic
def switch_review(*, owner: Person, call: Call, on: bool, agent_name: str | None = None) -> None:
    """For one of the owner's Agents on this call, or all. Lines that are already held wait for their prompts."""
    locked = lock_call(call.id)
    for party in own_parties(locked, owner, agent_name):
        if not on and policy_requires_review(party.agent.owner, locked.agents):
            raise Refusal("forbidden", _("Your organisation requires review on this call. Ask an admin about it."))
        if is_reviewed(party, locked.agents) != on:
            save_fields(party, review_outgoing=None if _agent_is_reviewed(party.agent, locked.agents) == on else on)
            record_act(owner, "call.review_changed", party.agent.address, call=call.public_id, on=on)
    hub.announce(person_topic(owner.id))
