"""Moves a guest's tasks on, in the transaction in which something happens on their call, which is locked."""

from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from agents.models import Agent
from calls.content import Content
from calls.files.attachments import discard_unsent
from calls.locks import LockedCall
from calls.models import Delivery, Item, Kind, Line, Outcome
from calls.notices import Reason
from calls.transports import Transport
from core.checkpoints import scrub_log
from core.hub import hub
from core.refusals import Refusal
from core.sizes import Json
from federation.guests.models import OPEN_STAGES, GuestTask, Stage
from switchboard_operator.lines.talk import say_on


def open_tasks(outsider: Agent, call_id: int | None) -> QuerySet[GuestTask]:
    return GuestTask.objects.filter(outsider=outsider, call=call_id, stage__in=OPEN_STAGES)


def move(tasks: QuerySet[GuestTask], stage: Stage, **columns: Any) -> int:
    return tasks.update(stage=stage, changed_at=timezone.now(), **columns)


def close(outsider: Agent, tasks: QuerySet[GuestTask], stage: Stage) -> None:
    """Nothing is kept of a message that never became a line."""
    if unsaid := list(tasks.filter(stage=Stage.RINGING).values_list("unsaid", flat=True)):
        discard_unsent([file_id for each in unsaid if each for file_id in each["files"]])
        transaction.on_commit(scrub_log, robust=True)
    move(tasks, stage, unsaid=None)
    hub.announce(outsider.topic)


def say(locked: LockedCall, outsider: Agent, unsaid: Json, key_digest: str | None) -> tuple[Line, Stage]:
    party, content = locked.parties[outsider.id], Content.from_json(unsaid)
    line, deliveries = say_on(
        locked, party, content, findings=unsaid["findings"], key_digest=key_digest, fingerprint=unsaid["fingerprint"]
    )
    outcomes = {each.outcome for each in deliveries}
    if Outcome.DELIVERED in outcomes:
        return line, Stage.DELIVERED
    return line, Stage.HELD if Outcome.HELD in outcomes else Stage.DROPPED


class GuestTransport(Transport):
    has_owner_here = False
    is_told_of_declines = True

    def dependants_of(self, agent_ids: list[int]) -> list[int]:
        guests = Agent.objects.filter(as_guest__agent_id__in=agent_ids, retired_at=None)
        return list(guests.values_list("id", flat=True))

    def ring_answered(self, locked: LockedCall, caller: Agent, callee: Agent) -> None:
        """Says the messages that waited for the answer."""
        for task in list(open_tasks(caller, locked.call.id).filter(stage=Stage.RINGING).order_by("id")):
            this = GuestTask.objects.filter(id=task.id)
            try:
                line, stage = say(locked, caller, task.unsaid or {}, task.key_digest)
            except Refusal:  # as when its files have expired, which must not undo the owner's answer
                close(caller, this, Stage.DROPPED)
            else:
                move(this, stage, line=line, unsaid=None)

    def hand_over(self, agent: Agent, line: Line) -> None:
        tasks, facts = open_tasks(agent, line.call_id), line.facts or {}
        if line.is_spoken:
            _answer(agent, tasks, line)
        elif line.kind == Kind.UNANSWERED:
            close(agent, tasks, Stage.UNANSWERED)
        elif line.kind == Kind.ENDED or (line.kind == Kind.LEFT and facts["agent"] == agent.address):
            close(agent, tasks, Stage.HUNG_UP)
        elif line.kind == Kind.DELIVERED:
            move(tasks.filter(stage=Stage.HELD, line__public_id=facts["line_id"]), Stage.DELIVERED)
        elif line.kind == Kind.UNDELIVERED:
            to_others = Delivery.objects.filter(line=OuterRef("line")).exclude(outcome=Outcome.UNDELIVERED)
            lost = tasks.filter(~Exists(to_others), stage=Stage.HELD, line__public_id=facts["line_id"])
            move(lost, Stage.HUNG_UP if facts["reason"] == Reason.HANG_UP else Stage.DROPPED)


def _answer(outsider: Agent, tasks: QuerySet[GuestTask], line: Line) -> None:
    """A line answers all that its speaker had read, so one that crossed a question is not taken for its answer."""
    heard = Item.objects.filter(line=OuterRef("line"), agent=line.speaker_id)
    if not line.person_id:  # an owner reads on the page, which leaves no mark
        heard = heard.filter(first_handed_at__lte=line.at)
    is_for_guest = not line.attention or outsider.address in line.attention
    answered = {"answer_id": line.id, "is_unread": True}
    if not (is_for_guest and move(tasks.filter(Exists(heard)), Stage.ANSWERED, **answered)):
        assert line.call_id
        GuestTask.objects.create(outsider=outsider, call_id=line.call_id, stage=Stage.ANSWERED, **answered)
