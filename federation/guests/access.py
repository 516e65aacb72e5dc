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
    if line_ids := [task.answer_id for task in tasks if task.is_unread and task.answer_id]:
        with transaction.atomic():
            reader = lock_agent(guest.outsider)
            mark_read(
                agent=reader, items=list(reader.items.filter(line__in=line_ids).select_related("line").order_by("seq"))
            )
            GuestTask.objects.filter(outsider=guest.outsider, answer__in=line_ids).update(is_unread=False)
