"""A guest's own tasks and calls, and the answers that it reads. Fetching here is authorising."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from agents.identity import lock_agent
from calls.models import Call, Item, Line
from calls.receipts import mark_read
from core.refusals import Refusal
from core.text import check_storable
from federation.guests.models import Guest, GuestTask

_UNREAD_NAMED = 20


def tasks_of(guest: Guest) -> QuerySet[GuestTask]:
    return GuestTask.objects.filter(outsider=guest.outsider).select_related("call", "answer").defer("unsaid")


def access_task(guest: Guest, task_id: str) -> GuestTask:
    check_storable("id", task_id)
    task = tasks_of(guest).filter(public_id=task_id).first()
    if task is None:
        raise Refusal("no_such_task", "You have no task of that id. ListTasks gives yours.")
    return task


def find_call(guest: Guest, call_id: str) -> Call | None:
    check_storable("contextId", call_id)
    return Call.objects.filter(public_id=call_id, host=guest.outsider).first()


def unread_tasks(guest: Guest) -> list[str]:
    """The ids of the oldest whose answers it has not fetched."""
    unread = GuestTask.objects.filter(outsider=guest.outsider, is_unread=True).order_by("id")
    return list(unread.values_list("public_id", flat=True)[:_UNREAD_NAMED])


def is_readable(guest: Guest, answer: Line) -> bool:
    """A guest's record is kept here for it, so it goes when the Agent's organisation erases its own."""
    if answer.has_left(guest.agent.organisation_id) or answer.has_left(guest.outsider.organisation_id):
        return False
    return Item.objects.filter(agent=guest.outsider, line=answer).exists()  # a recalled line has none


def note_answers_read(*, guest: Guest, tasks: Sequence[GuestTask]) -> None:
    answer_ids = [task.answer_id for task in tasks if task.is_unread and task.answer_id]
    line_ids = answer_ids + [line_id for task in tasks for line_id in task.status_lines]
    unread = Item.objects.filter(line__in=line_ids, agent=guest.outsider).select_related("line")
    if answer_ids or any(item.first_handed_at is None for item in unread):
        with transaction.atomic():
            mark_read(agent=lock_agent(guest.outsider), items=sorted(unread.all(), key=lambda item: item.seq))
            GuestTask.objects.filter(outsider=guest.outsider, answer__in=answer_ids).update(is_unread=False)
