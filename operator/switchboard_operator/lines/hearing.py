"""A listener's permission to hear a speaker, which its owner gives by a choice or by a rule."""

from collections.abc import Iterable, Sequence
from typing import Any

from accounts.events import OPERATOR, lock_log, record_event
from agents.models import Agent
from calls.locks import LockedCall
from calls.models import Permission
from core.saving import save_fields
from switchboard_operator.models import Action, Caution, Effect, Rule
from switchboard_operator.rules.evaluation import evaluate


def permit(locked: LockedCall, *, listener: Agent, speaker_id: int, from_line_id: int = 0) -> None:
    permission, _ = Permission.objects.get_or_create(
        call=locked.call, speaker_id=speaker_id, listener=listener, defaults={"from_line_id": from_line_id}
    )
    if from_line_id < permission.from_line_id:
        save_fields(permission, from_line_id=from_line_id)
    if speaker_id == locked.call.host_id:
        save_fields(locked.parties[listener.id], sees_title=True)


def is_cautious(*, owner_id: int, agent: Agent) -> bool:
    return Caution.objects.filter(owner_id=owner_id, agent=agent).exists()


def rule_for_ring(callee: Agent, parties: Sequence[Agent]) -> Rule | None:
    """The rule that decides a ring from these parties, or hearing one. An owner's last choice outranks an `allow`."""
    rule = next(iter(evaluate(callee, [Action.RING], parties)), None)
    if (
        rule
        and rule.effect == Effect.ALLOW
        and any(is_cautious(owner_id=callee.owner_id, agent=each) for each in parties)
    ):
        return None
    return rule


def permit_by_rules(locked: LockedCall, speaker: Agent, listeners: Iterable[Agent]) -> list[int]:
    """Gives the ids of those whom a rule has now let hear the speaker."""
    permitted = []
    for listener in listeners:
        rule = rule_for_ring(listener, [speaker])
        hears = Permission.objects.filter(call=locked.call, speaker=speaker, listener=listener)
        if rule and rule.effect == Effect.ALLOW and not hears.exists():
            permit(locked, listener=listener, speaker_id=speaker.id)
            record_outcome(locked, "rule.heard", rule, listener, caller=speaker.address)
            permitted.append(listener.id)
    return permitted


def record_outcome(locked: LockedCall, kind: str, rule: Rule, agent: Agent, **details: Any) -> None:
    """Several parties' rules may act in one transaction, and logs are locked in order."""
    for organisation_id in sorted({each.organisation_id for each in (agent, *locked.agents)}):
        lock_log(organisation_id)
    details |= {"call": locked.call.public_id, "rule": rule.public_id}
    record_event(organisation_id=agent.organisation_id, actor=OPERATOR, kind=kind, subject=agent.address, **details)
