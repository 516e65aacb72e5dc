"""A2A's methods, for one request of one guest. The SDK's own stores, queues and executors are not used."""

import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from functools import partial
from typing import Any, NoReturn

from a2a.server.events import Event
from a2a.server.request_handlers import RequestHandler
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors

from a2a_gateway.guests.door import as_refusal
from a2a_gateway.guests.parts import message_from
from a2a_gateway.guests.tasks import ended_call, list_tasks, read_task
from a2a_gateway.guests.watching import changes, check_may_wait, for_guest
from core import limits
from core.refusals import Refusal
from federation.guests.access import access_task, find_call
from federation.guests.inbound import cancel_task, hang_up, send_message
from federation.guests.models import Guest, GuestTask, Stage

_NO_PUSH = "Push notifications are not sent. Subscribe to the task, or get it later."
_ERRORS: dict[str, type[errors.A2AError]] = {
    "no_such_task": errors.TaskNotFoundError,
    "not_cancelable": errors.TaskNotCancelableError,
    "no_push": errors.PushNotificationNotSupportedError,
    "task_ended": errors.UnsupportedOperationError,
    "unauthorized": errors.InvalidRequestError,
    "rate_limited": errors.InvalidRequestError,
    "too_many": errors.InvalidRequestError,
    "unavailable": errors.InternalError,
}


@contextlib.contextmanager
def _as_a2a_errors() -> Iterator[None]:
    """The SDK would send any other exception's text to the guest."""
    try:
        yield
    except Exception as error:
        refusal = as_refusal(error)
        details = {"code": refusal.code, **{name: str(value) for name, value in refusal.details.items()}}
        raise _ERRORS.get(refusal.code, errors.InvalidParamsError)(refusal.message, details) from None


class GuestHandler(RequestHandler):
    def __init__(self, guest: Guest, keep_alive: Callable[[], Awaitable[None]]) -> None:
        self.guest, self.keep_alive = guest, keep_alive

    async def _send(self, params: a2a.SendMessageRequest) -> GuestTask:
        if params.configuration.HasField("task_push_notification_config"):
            raise Refusal("no_push", _NO_PUSH)
        return await for_guest(self.guest, lambda: send_message(guest=self.guest, message=message_from(params.message)))

    async def _read(self, task: GuestTask) -> a2a.Task:
        return await for_guest(self.guest, partial(read_task, self.guest, task))

    async def on_message_send(self, params: a2a.SendMessageRequest, context: object) -> a2a.Task:
        with _as_a2a_errors():
            if params.configuration.return_immediately:
                return await self._read(await self._send(params))
            check_may_wait(self.guest)
            task = await self._send(params)
            if task.stage == Stage.DELIVERED:  # while a person decides, A2A has a send return
                wait = changes(self.guest, task.public_id, seconds=limits.WAIT_DEFAULT, keep_alive=self.keep_alive)
                task = [each async for each in wait][-1]
            return await self._read(task)

    async def on_message_send_stream(
        self, params: a2a.SendMessageRequest, context: object
    ) -> AsyncGenerator[Event, None]:
        with _as_a2a_errors():
            check_may_wait(self.guest)
            async for event in self._events(await self._send(params)):
                yield event

    async def on_subscribe_to_task(
        self, params: a2a.SubscribeToTaskRequest, context: object
    ) -> AsyncGenerator[Event, None]:
        with _as_a2a_errors():
            check_may_wait(self.guest)
            task = await for_guest(self.guest, partial(access_task, self.guest, params.id))
            if not task.is_open:
                raise Refusal("task_ended", "That task is over. GetTask gives its outcome.")
            async for event in self._events(task):
                yield event

    async def _events(self, task: GuestTask) -> AsyncGenerator[Event, None]:
        """A stream stays open while a person decides, since the guest has nothing to supply."""
        first = await self._read(task)
        yield first
        if not task.is_open:
            return
        ids: dict[str, Any] = {"task_id": first.id, "context_id": first.context_id}
        async for changed in changes(self.guest, first.id, seconds=limits.GUEST_STREAM_SECONDS):
            if changed.stage != task.stage:
                now = await self._read(changed)
                for artifact in now.artifacts:
                    yield a2a.TaskArtifactUpdateEvent(**ids, artifact=artifact, last_chunk=True)
                yield a2a.TaskStatusUpdateEvent(**ids, status=now.status, metadata=now.metadata)

    async def on_get_task(self, params: a2a.GetTaskRequest, context: object) -> a2a.Task:
        with _as_a2a_errors():
            return await for_guest(self.guest, lambda: read_task(self.guest, access_task(self.guest, params.id)))

    async def on_list_tasks(self, params: a2a.ListTasksRequest, context: object) -> a2a.ListTasksResponse:
        with _as_a2a_errors():
            return await for_guest(self.guest, partial(list_tasks, self.guest, params))

    async def on_cancel_task(self, params: a2a.CancelTaskRequest, context: object) -> a2a.Task:
        """A2A cannot end a context. Taking its id here lets any client hang up, with no extension."""

        def cancel() -> a2a.Task:
            if call := find_call(self.guest, params.id):
                hang_up(guest=self.guest, call=call)
                return ended_call(call)
            cancel_task(guest=self.guest, task_id=params.id)
            return read_task(self.guest, access_task(self.guest, params.id))

        with _as_a2a_errors():
            return await for_guest(self.guest, cancel)

    async def on_get_extended_agent_card(self, params: object, context: object) -> NoReturn:
        raise errors.UnsupportedOperationError("There is only the one card.")

    async def _no_push(self, params: object, context: object) -> NoReturn:
        raise errors.PushNotificationNotSupportedError(_NO_PUSH)

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push
