"""Ends what has waited 24 hours. Each step may run twice, or in two workers at once, without harm."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from agents.identity import lock_agent
from calls.locks import lock_call
from calls.models import Delivery, Ring, RingState
from calls.notices import Reason
from switchboard_operator.calls.hang_ups import end_ring
from switchboard_operator.lines.gates import settle
from switchboard_operator.lines.undelivered import drop, held_on
from switchboard_operator.models import Prompt, PromptKind, PromptState
from switchboard_operator.owner_questions import respond
from switchboard_operator.prompts import close_prompts


def due_rings() -> Iterable[tuple[int, int]]:
    due = Ring.objects.filter(state=RingState.OPEN, expires_at__lte=timezone.now())
    return due.values_list("id", "caller__organisation_id")


def calls_with_due_lines() -> Iterable[tuple[int, int]]:
    due = Delivery.objects.filter(held_until__isnull=False, held_until__lte=timezone.now())
    return due.values_list("call_id", "speaker__organisation_id").distinct()


def due_questions() -> Iterable[tuple[int, int]]:
    due = Prompt.objects.filter(kind=PromptKind.QUESTION, state=PromptState.OPEN, expires_at__lte=timezone.now())
    return due.values_list("id", "agent__organisation_id")


@transaction.atomic
def expire_ring(ring_id: int) -> None:
    ring = Ring.objects.get(id=ring_id)
    locked = lock_call(ring.call_id)
    ring.refresh_from_db(fields=["state"])
    if ring.state == RingState.OPEN:
        end_ring(locked, ring, RingState.UNANSWERED)


@transaction.atomic
def expire_held_lines(call_id: int) -> None:
    locked = lock_call(call_id)
    overdue = Q(held_until__lte=timezone.now())
    speaker_ids = set(held_on(locked).filter(overdue).values_list("speaker_id", flat=True))
    drop(locked, overdue, Reason.EXPIRED)
    for speaker_id in speaker_ids:
        settle(locked, locked.parties[speaker_id].agent)


@transaction.atomic
def expire_question(prompt_id: int) -> None:
    question = Prompt.objects.select_related("agent").get(id=prompt_id)
    agent = lock_agent(question.agent)
    still_open = Prompt.objects.filter(id=question.id, state=PromptState.OPEN)
    if still_open.exists():
        close_prompts(still_open)
        respond(agent, question)
