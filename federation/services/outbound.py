"""Takes each conversation a step further through the outbox: a line, a poll or a cancellation.

A queued message only says to look at the conversation. So one that is repeated or lost does no harm, and an answer is
said in the transaction that moves the conversation past it.
"""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from accounts.people import announce_to_admins
from calls.content import Content
from calls.entry_states import ANSWERED
from calls.minutes import find_minute
from calls.models import Line
from calls.notices import Trouble
from calls.receipts import mark_read
from core import limits
from core.inspection import inspect
from core.refusals import Refusal
from core.saving import save_fields
from core.secrets import decrypt
from core.text import quotable
from core.tokens import digest
from federation.services.answers import Prepared
from federation.services.client import Part, Result
from federation.services.conversations import LockedConversation, forget_if_deleted, lock_conversation
from federation.services.models import Conversation, Stage
from federation.services.requests import Progress, Request, TaskFailure, trouble_of
from outbox import kinds
from outbox.failures import Failure
from outbox.models import Message, id_in
from outbox.queue import enqueue
from switchboard_operator.lines.talk import say_on

_NAME = "service"
_SEND, _POLL, _CANCEL = "SendMessage", "GetTask", "CancelTask"
FIRST_POLL = timedelta(seconds=0.5)
SLOWEST_POLL = timedelta(seconds=15)
_POLL_TRIES = 3


def collect_conversations() -> None:
    """A service's messages count against its own outside organisation, so that a slow one uses no other's share."""
    due = Conversation.objects.filter(due_at__lte=timezone.now()).values_list("id", "service__agent__organisation_id")
    if shares := {f"{_NAME}:{conversation_id}": share for conversation_id, share in due}:
        queued = set(Message.objects.filter(kind=_NAME).values_list("destination", flat=True))
        enqueue(
            *(Message(organisation_id=shares[key], kind=_NAME, destination=key) for key in shares if key not in queued)
        )


@transaction.atomic
def _compose(messages: list[Message]) -> kinds.Send | None:
    stay = lock_conversation(id_in(messages[0].destination))
    if stay is None or stay.conversation.due_at is None or stay.conversation.due_at > timezone.now():
        return None
    conversation = stay.conversation
    if conversation.stage == Stage.SENDING:  # its worker died
        stay.give_up(Trouble.UNCONFIRMED)
    if stay.is_over:
        _drop_waiting_lines(stay)
    save_fields(conversation, step=conversation.step + 1)

    request = Request(conversation, stay.agent)
    send: kinds.Send | None
    if conversation.task_to_cancel:
        method, send = _CANCEL, request.cancel
    elif conversation.stage == Stage.WORKING:
        method, send = _POLL, _next_poll(request)
    else:
        method, send = _SEND, _next_line(stay, request)
    messages[0].data = {"method": method, "step": conversation.step}  # for the follow-up, and never saved
    if send is None and stay.is_over:
        conversation.delete()
        forget_if_deleted(conversation.service_id)
    elif send is None:
        save_fields(conversation, due_at=None)
    return send


def _drop_waiting_lines(stay: LockedConversation) -> None:
    for item in stay.waiting():
        stay.take(item)
        stay.tell(Trouble.HANG_UP)
    stay.go_on(to_cancel=stay.conversation.task_to_cancel or stay.conversation.task_id)


def _next_line(stay: LockedConversation, request: Request) -> kinds.Send | None:
    while item := stay.waiting().first():
        stay.take(item)
        line, files = item.line, {file.public_id: file for file in item.line.attached.all()}
        if line.has_left(stay.conversation.service.organisation_id) or _is_needless(stay, line):
            continue
        if sum(file.size for file in files.values()) > settings.FILE_BYTES:
            stay.tell(Trouble.FILES_TOO_LARGE)
            continue
        deadline = timezone.now() + limits.SERVICE_DEADLINE
        save_fields(stay.conversation, stage=Stage.SENDING, deadline=deadline, polls=0, failed_polls=0)
        in_order = [files[each["id"]] for each in line.files or []]
        return partial(request.send, _parts_of(line), in_order, stay.locked.call.public_id)
    return None


def _is_needless(stay: LockedConversation, line: Line) -> bool:
    """A service would take a bare move for a request, and work on a question that was withdrawn while it waited."""
    question = find_minute(stay.agent, line.public_id) if line.is_question else None
    if is_needless := Content.of(line).is_empty or bool(question and not question.is_owed):
        mark_read(agent=stay.agent, items=list(line.items.filter(agent=stay.agent).select_related("line")))
    return is_needless


def _parts_of(line: Line) -> list[Part]:
    artifact = Content.of(line).artifact
    return [Part(line.text), *([Part(artifact.content, artifact.name, artifact.media_type)] if artifact else [])]


def _next_poll(request: Request) -> kinds.Send:
    conversation = request.conversation
    save_fields(conversation, polls=conversation.polls + 1, due_at=_after(conversation.polls + 1))
    assert conversation.deadline
    late = timezone.now() >= conversation.deadline
    return partial(request.poll, may_retry=conversation.failed_polls + 1 < _POLL_TRIES, is_overdue=late)


def _after(polls: int) -> datetime:
    wait: timedelta = FIRST_POLL * 2 ** min(polls, 10)
    return timezone.now() + min(wait, SLOWEST_POLL)


def _still_awaited(message: Message) -> LockedConversation | None:
    """None too for a cancellation, which is tried once and needs no more."""
    stay = lock_conversation(id_in(message.destination))
    if stay is None or stay.conversation.step != message.data.get("step"):
        return None
    if message.data["method"] == _CANCEL:
        save_fields(stay.conversation, task_to_cancel="")
        return None
    return stay


def _note_taken(stay: LockedConversation, result: Result) -> None:
    conversation = stay.conversation
    if conversation.stage == Stage.SENDING:
        mark_read(agent=stay.agent, items=list(stay.agent.items.filter(seq=conversation.seq).select_related("line")))
    context_id = result.context_id or conversation.context_id or stay.locked.call.public_id
    save_fields(conversation, context_id=context_id, task_id=result.task_id)


def _note_failure(stay: LockedConversation, failure: str) -> None:
    """Its cause, its code and the service's words, each on a line, until the service next answers."""
    service = stay.conversation.service
    if failure:
        cause, detail, words = failure.split("\n", 2)
        words = words.replace(decrypt(service.token), "…") if service.token else words
        failure = "\n".join([cause, detail, "" if inspect(words[:2_000]) else quotable(words, 300)])
    if failure != service.failure:
        save_fields(service, failure=failure)
        announce_to_admins(service.organisation_id)


def _on_sent(messages: list[Message], progress: Progress) -> None:
    if (stay := _still_awaited(messages[0])) is None:
        return
    conversation, result = stay.conversation, progress.result
    _note_taken(stay, result)
    if progress.answer is None:
        due_at = timezone.now() if stay.is_over else _after(conversation.polls)
        save_fields(conversation, stage=Stage.WORKING, failed_polls=0, due_at=due_at)
        return
    _note_failure(stay, "")
    is_asking = result.state == "INPUT_REQUIRED"
    if not stay.is_over:
        _say(stay, progress.answer, is_asking=is_asking)
    if is_asking:
        stay.go_on(open_task=result.task_id, told=[*result.artifacts, *result.status_marks])
    else:
        stay.go_on()


def _say(stay: LockedConversation, answer: list[Prepared], *, is_asking: bool) -> None:
    party, question = stay.locked.parties[stay.agent.id], find_minute(stay.agent, stay.conversation.question_id)
    if not answer:
        stay.tell(Trouble.INPUT_REQUIRED if is_asking else Trouble.EMPTY)
    for number, each in enumerate(answer):
        state = ANSWERED if question and question.is_owed and not (is_asking or number) else None
        content = replace(each.content, about=question.line.public_id, state=state) if question else each.content
        key_digest = digest(f"{stay.conversation.line_id} {number}")
        try:
            say_on(stay.locked, party, content, findings=each.findings, key_digest=key_digest)
        except Refusal as refusal:
            stay.tell(Trouble.TOO_MANY if refusal.code == "too_many" else Trouble.NOT_KEPT)
            return
    if not is_asking:
        save_fields(stay.conversation, question_id="")


def _on_failed(messages: list[Message], failure: Failure) -> None:
    if (stay := _still_awaited(messages[0])) is None:
        return
    conversation, trouble = stay.conversation, trouble_of(failure)
    if isinstance(failure, TaskFailure):
        _note_taken(stay, failure.result)
        if failure.result.state in ("COMPLETED", "FAILED", "CANCELED", "REJECTED"):
            conversation.task_id = ""  # there is nothing to cancel
    if conversation.stage == Stage.WORKING and not failure.permanent and conversation.failed_polls + 1 < _POLL_TRIES:
        save_fields(conversation, failed_polls=conversation.failed_polls + 1)
        return
    _note_failure(stay, f"{failure.cause.value}\n{failure.detail}\n{getattr(failure, 'words', '')}")
    if conversation.stage == Stage.SENDING and trouble == Trouble.UNREACHABLE:
        stay.tell(trouble)
        stay.go_on(open_task=conversation.task_id, told=conversation.told)  # its question still stands
    else:
        stay.give_up(trouble)


KIND = kinds.Kind(
    _compose, on_sent=_on_sent, on_failed=_on_failed, label=lambda message: message.data.get("method", "")
)
