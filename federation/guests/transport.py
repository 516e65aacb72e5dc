"""Moves a guest's tasks on, in the transaction in which something happens on their call, which is locked."""

from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from agents.models import Agent
from calls.content import Content
from calls.entry_states import ANSWERED, UNANSWERED
from calls.files.attachments import discard_unsent
from calls.locks import LockedCall
from calls.models import QUESTION, Delivery, Kind, Line, Minute, Outcome
from calls.notices import Reason
from calls.transports import Transport
from core import limits
from core.checkpoints import scrub_log
from core.hub import hub
from core.refusals import Refusal
from core.saving import save_fields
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
    """As a question for the Agent that it may ring."""
    its_agent = [each.address for each in locked.agents if each.id == outsider.as_guest.agent_id]
    party, content = locked.parties[outsider.id], Content.from_json(unsaid | {"kind": QUESTION, "attention": its_agent})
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
            _pass_on(agent, tasks, line)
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

    def questions_ended(self, agent: Agent, minutes: list[Minute]) -> None:
        for minute in minutes:
            task = open_tasks(agent, minute.line.call_id).filter(line_id=minute.line_id)
            if minute.state in (ANSWERED, "declined"):
                # Its line came as a status message a moment ago, and is now the outcome instead.
                for each in task:
                    others = [line_id for line_id in each.status_lines if line_id != minute.last_line_id]
                    move(task, Stage(minute.state), answer_id=minute.last_line_id, is_unread=True, status_lines=others)
            elif minute.state == UNANSWERED:
                move(task, Stage.LAPSED)


def _pass_on(outsider: Agent, tasks: QuerySet[GuestTask], line: Line) -> None:
    """As a status message of the task that it is about, or else of the newest. With none open, as a task of its own."""
    facts = line.facts or {}
    task = (tasks.filter(line__public_id=facts["about"]) if "about" in facts else tasks.exclude(line=None)).last()
    if "answer" in facts:  # it only points to a line that has been passed on already
        return
    if task and (len(task.status_lines) < limits.GUEST_STATUS_LINES or facts.get("state") in (ANSWERED, "declined")):
        save_fields(task, status_lines=[*task.status_lines, line.id], changed_at=timezone.now())
    elif line.text or line.artifact_name or line.files:
        assert line.call_id
        GuestTask.objects.create(
            outsider=outsider, call_id=line.call_id, stage=Stage.ANSWERED, answer=line, is_unread=True
        )
