"""The hourly line budget, which stops runaway loops. Every function takes a locked Agent."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from agents.models import Agent
from calls.models import Delivery, Gate, Line
from core.batches import update
from switchboard_operator.models import Decision, PromptKind
from switchboard_operator.prompts import close_prompts, open_prompt

_HOUR = timedelta(hours=1)
_LIFT = timedelta(hours=24)


def _used(agent: Agent) -> int:
    began = agent.budget_hour_began_at
    return agent.budget_used if began and timezone.now() - began < _HOUR else 0


def budget_left(agent: Agent) -> int | None:
    """None if there is no limit. While the owner is being asked nothing is left, even in a new hour."""
    if agent.awaits_budget:
        return 0
    is_lifted = agent.budget_lifted_until and agent.budget_lifted_until > timezone.now()
    person = agent.sponsor or agent.owner
    budget = person.organisation.budget_under_policy(0 if is_lifted else person.allowances.hourly_line_budget)
    return max(0, budget - _used(agent)) if budget else None


def _ask_for_more(agent: Agent) -> None:
    if not agent.awaits_budget:
        update(agent, awaits_budget=True)
        open_prompt(kind=PromptKind.BUDGET, agent=agent, asker=agent)


def budget_for_a_turn(agent: Agent) -> int | None:
    """For a host, which starts no turn that it could not answer. An owner who said no is not asked again that hour."""
    if (left := budget_left(agent)) == 0:
        refused = agent.prompts.filter(kind=PromptKind.BUDGET, decision=Decision.DENY)
        if not refused.filter(closed_at__gte=agent.budget_hour_began_at or timezone.now()).exists():
            _ask_for_more(agent)
    return left


def _is_first_acceptance(line: Line) -> bool:
    if (line.facts or {}).get("state") != "accepted":
        return False
    others = Line.objects.filter(entry_id=line.entry_id, speaker_id=line.speaker_id).exclude(id=line.pk or 0)
    return not others.exists()


def pass_budget_gate(agent: Agent, line: Line) -> Gate:
    """Spends one line, or makes sure that the owner is being asked. Accepting is free once, so it cannot loop."""
    if _is_first_acceptance(line):
        return Gate.CLEAR
    left = budget_left(agent)
    if left == 0:
        _ask_for_more(agent)
        return Gate.BUDGET
    if left is not None:
        if used := _used(agent):
            update(agent, budget_used=used + 1)
        else:
            update(agent, budget_used=1, budget_hour_began_at=timezone.now())
    return Gate.CLEAR


def grant_budget(agent: Agent, *, lift: bool) -> None:
    update(agent, budget_used=0, budget_lifted_until=timezone.now() + _LIFT if lift else None)


def lines_over_budget(agent: Agent) -> QuerySet[Line]:
    held = Delivery.objects.filter(speaker=agent, held_until__isnull=False)
    return Line.objects.filter(id__in=held.values("line_id"), gate=Gate.BUDGET).order_by("id")


def withdraw_idle_budget_prompt(agent: Agent) -> None:
    if agent.awaits_budget and not lines_over_budget(agent).exists():
        update(agent, awaits_budget=False)
        close_prompts(agent.prompts.filter(kind=PromptKind.BUDGET))
