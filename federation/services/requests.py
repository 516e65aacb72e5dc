"""One request to a service, as it runs on a sender's thread."""

from dataclasses import dataclass

from django.core.files.storage import default_storage

from agents.models import Agent
from calls.models import File
from calls.notices import Trouble
from core.refusals import Refusal
from federation.services import client
from federation.services.answers import Prepared, prepare
from federation.services.models import Conversation
from outbox.failures import Cause, Failure

_BAD_ENDS = {
    "FAILED": Trouble.FAILED,
    "CANCELED": Trouble.FAILED,
    "REJECTED": Trouble.REJECTED,
    "AUTH_REQUIRED": Trouble.AUTH_REQUIRED,
}
_TROUBLES = {
    Cause.ADDRESS: Trouble.UNREACHABLE,
    Cause.NO_HOST: Trouble.UNREACHABLE,
    Cause.CONNECTION: Trouble.UNREACHABLE,
    Cause.TLS: Trouble.UNREACHABLE,
    Cause.TIMEOUT: Trouble.UNCONFIRMED,
    Cause.INTERNAL: Trouble.UNCONFIRMED,
    Cause.MALFORMED: Trouble.MALFORMED,
    Cause.TOO_LARGE: Trouble.TOO_LARGE,
}
_UNUSABLE = {"secret_in_line": Trouble.SECRET, "invalid_argument": Trouble.MALFORMED, "unavailable": Trouble.NOT_KEPT}


class TaskFailure(client.ExplainedFailure):
    """The service took the line, and no answer came of it."""

    def __init__(self, cause: Cause, detail: str, trouble: Trouble, result: client.Result) -> None:
        super().__init__(
            cause, detail, " ".join(each.content for each in result.message if isinstance(each.content, str))
        )
        self.trouble, self.result = trouble, result


def trouble_of(failure: Failure) -> Trouble:
    return failure.trouble if isinstance(failure, TaskFailure) else _TROUBLES.get(failure.cause, Trouble.REFUSED)


@dataclass(frozen=True)
class Progress:
    result: client.Result
    answer: list[Prepared] | None = None  # None while the service works


@dataclass(frozen=True)
class Request:
    """`conversation` comes with its service, and `agent` with its owner's organisation."""

    conversation: Conversation
    agent: Agent

    def send(self, parts: list[client.Part], files: list[File], call_id: str) -> Progress:
        return self._progress(client.send_line(self.conversation, [*parts, *map(_part_for, files)], call_id))

    def poll(self, *, may_retry: bool, is_overdue: bool) -> Progress:
        result = client.get_task(self.conversation, may_retry=may_retry)
        progress = self._progress(result)
        if progress.answer is None and is_overdue:
            raise TaskFailure(Cause.TIMEOUT, f"TASK_STATE_{result.state}", Trouble.DEADLINE, result)
        return progress

    def cancel(self) -> None:
        client.cancel_task(self.conversation)

    def _progress(self, result: client.Result) -> Progress:
        if trouble := _BAD_ENDS.get(result.state):
            raise TaskFailure(Cause.REFUSED, f"TASK_STATE_{result.state}", trouble, result)
        told = self.conversation.told if result.task_id == self.conversation.task_id else []
        # A task that has just been answered may still show its last question.
        is_asking = result.state == "INPUT_REQUIRED" and result.status_marks[0] not in told
        if not (is_asking or result.state == "COMPLETED"):
            return Progress(result)
        new = [parts for mark, parts in result.artifacts.items() if mark not in told]
        if result.task_id and not (is_asking or result.artifacts or result.message):
            new = client.said_meanwhile(self.conversation.service, result.task_id)
        try:
            return Progress(result, prepare([*new, result.message], self.agent))
        except Refusal as refusal:
            trouble = _UNUSABLE.get(refusal.code, Trouble.TOO_LARGE)
            raise TaskFailure(Cause.UNUSABLE, refusal.code, trouble, result) from None


def _part_for(file: File) -> client.Part:
    with default_storage.open(file.public_id) as stream:
        return client.Part(stream.read(), file.name, file.media_type)
