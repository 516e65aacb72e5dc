"""A guest's tasks, as A2A has them."""

from datetime import UTC, datetime

from a2a.types import a2a_pb2 as a2a
from django.db.models import Q, QuerySet
from django.utils import timezone

from a2a_gateway.guests.parts import parts_of
from calls.models import Call, Line
from core import limits
from core.database import check_not_cancelled
from core.refusals import invalid
from core.sizes import Json
from federation.guests.access import find_call, is_readable, note_answers_read, tasks_of, unread_tasks
from federation.guests.models import Guest, GuestTask, Stage

_PAGE, _LARGEST_PAGE = 50, 100
_A_PERSON = "A person is deciding, and no credential is needed. Subscribe to this task, or get it later."
_RING_AGAIN = "Your next message rings again."
_STATES: dict[str, tuple["a2a.TaskState", str]] = {
    Stage.RINGING: (a2a.TASK_STATE_AUTH_REQUIRED, f"Ringing the Agent's owner. {_A_PERSON}"),
    Stage.HELD: (a2a.TASK_STATE_AUTH_REQUIRED, f"Your message is held. {_A_PERSON}"),
    Stage.DELIVERED: (a2a.TASK_STATE_WORKING, "Delivered. Subscribe to this task, or get it later, for the answer."),
    Stage.ANSWERED: (a2a.TASK_STATE_COMPLETED, ""),
    Stage.DECLINED: (a2a.TASK_STATE_REJECTED, ""),
    Stage.LAPSED: (a2a.TASK_STATE_CANCELED, "It will not be answered: the Agent left the call, or it was erased."),
    Stage.UNANSWERED: (a2a.TASK_STATE_REJECTED, "The call was not answered. Your message was not delivered or kept."),
    Stage.DROPPED: (a2a.TASK_STATE_REJECTED, "Your message was not delivered: nobody allowed it."),
    Stage.WITHDRAWN: (a2a.TASK_STATE_CANCELED, "You withdrew your message before it was delivered."),
    Stage.ABANDONED: (a2a.TASK_STATE_CANCELED, "You withdrew your message after it was delivered."),
    Stage.HUNG_UP: (a2a.TASK_STATE_CANCELED, f"The call ended. {_RING_AGAIN}"),
}


def _task(task_id: str, call: Call, stage: str, at: datetime) -> a2a.Task:
    state, words = _STATES[stage]
    task = a2a.Task(id=task_id, context_id=call.public_id, status=a2a.TaskStatus(state=state))
    task.status.timestamp.FromDatetime(at)
    if words:
        ids: Json = {"message_id": f"{task_id}-{stage}", "task_id": task_id, "context_id": call.public_id}
        task.status.message.CopyFrom(a2a.Message(**ids, role=a2a.ROLE_AGENT, parts=[a2a.Part(text=words)]))
    return task


def ended_call(call: Call) -> a2a.Task:
    return _task(call.public_id, call, Stage.HUNG_UP, timezone.now())


def _artifact(guest: Guest, line: Line) -> a2a.Artifact:
    artifact = a2a.Artifact(artifact_id=line.public_id, name="answer")
    artifact.metadata.update({"sender": line.sender, "person": line.person_id is not None})
    artifact.parts.extend(parts_of(guest, line))
    if not is_readable(guest, line):
        artifact.metadata["erased"] = True
    return artifact


def _describe(guest: Guest, task: GuestTask, *, with_answer: bool) -> a2a.Task:
    described = _task(task.public_id, task.call, task.stage, task.changed_at)
    if not with_answer:
        return described
    said = [*task.status_lines, *([task.answer_id] if task.answer_id and task.stage == Stage.DECLINED else [])]
    ids: Json = {"task_id": described.id, "context_id": described.context_id, "role": a2a.ROLE_AGENT}
    for line in Line.objects.filter(id__in=said).order_by("id"):
        described.history.append(a2a.Message(**ids, message_id=line.public_id, parts=parts_of(guest, line, room=0)))
    if task.stage == Stage.ANSWERED and task.answer:
        described.artifacts.append(_artifact(guest, task.answer))
    elif described.history and task.stage in (Stage.DELIVERED, Stage.DECLINED):
        described.status.message.CopyFrom(described.history[-1])
    return described


def read_task(guest: Guest, task: GuestTask) -> a2a.Task:
    described = _describe(guest, task, with_answer=True)
    check_not_cancelled()
    note_answers_read(guest=guest, tasks=[task])
    if unread := unread_tasks(guest):
        described.metadata["unreadTasks"] = unread
    return described


def _matching(guest: Guest, asked: a2a.ListTasksRequest) -> QuerySet[GuestTask]:
    tasks = tasks_of(guest)
    if asked.context_id:
        tasks = tasks.filter(call=find_call(guest, asked.context_id))
    if asked.status:
        tasks = tasks.filter(stage__in=[stage for stage, (state, _) in _STATES.items() if state == asked.status])
    if asked.HasField("status_timestamp_after"):
        tasks = tasks.filter(changed_at__gte=asked.status_timestamp_after.ToDatetime(UTC))
    return tasks.order_by("-changed_at", "-public_id")


def _after(page_token: str) -> Q:
    task_id, _, time = page_token.partition("@")
    try:
        at = datetime.fromisoformat(time).astimezone(UTC)
    except (ValueError, OverflowError):
        at = None
    if at is None or not task_id.isalnum():
        raise invalid("pageToken", "is not from this list. Pass a reply's `nextPageToken`, or leave it out.")
    return Q(changed_at__lt=at) | Q(changed_at=at, public_id__lt=task_id)


def list_tasks(guest: Guest, asked: a2a.ListTasksRequest) -> a2a.ListTasksResponse:
    """Last changed first. With their answers, a page ends early rather than grow large."""
    size = asked.page_size if asked.HasField("page_size") else _PAGE
    if not 1 <= size <= _LARGEST_PAGE:
        raise invalid("pageSize", f"must be from 1 to {_LARGEST_PAGE}.")
    matching = _matching(guest, asked)
    found = list(matching.filter(_after(asked.page_token) if asked.page_token else Q())[: size + 1])
    page, room = a2a.ListTasksResponse(page_size=size, total_size=matching.count()), limits.GUEST_INLINE_BYTES
    for task in found[:size]:
        described = _describe(guest, task, with_answer=asked.include_artifacts)
        if (room := room - described.ByteSize()) < 0 and page.tasks:
            break
        page.tasks.append(described)
    listed = found[: len(page.tasks)]
    if len(listed) < len(found):
        page.next_page_token = f"{listed[-1].public_id}@{listed[-1].changed_at.isoformat()}"
    if asked.include_artifacts:
        check_not_cancelled()
        note_answers_read(guest=guest, tasks=listed)
    return page
