"""A2A's methods, for one request of one guest. The SDK's own stores, queues and executors are not used."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from typing import Any, NoReturn, TypeVar

from a2a.server.events import Event
from a2a.server.request_handlers import RequestHandler
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors

from a2a_gateway.guests.door import as_refusal
from a2a_gateway.guests.parts import message_from
from a2a_gateway.guests.tasks import ended_call, list_tasks, read_task
from core import limits
from core.database import Job, in_database, leave_quick_thread
from core.hub import hub
from core.refusals import Refusal
from federation.guests.access import access_task, find_call
from federation.guests.inbound import cancel_task, hang_up, send_message
from federation.guests.models import Guest, GuestTask, Stage
from federation.guests.tokens import still_admitted

T = TypeVar("T")

KEEP_ALIVE_SECONDS = 2  # an httpx client gives up after five silent ones
_NO_PUSH = "Push notifications are not sent. Subscribe to the task, or get it later."
_ERRORS: dict[str, type[errors.A2AError]] = {
    "no_such_task": errors.TaskNotFoundError,
    "not_cancelable": errors.TaskNotCancelableError,
    "no_push": errors.PushNotificationNotSupportedError,
    "unknown_part": errors.ContentTypeNotSupportedError,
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
    def __init__(self, guest: Guest, body: bytes, keep_alive: Callable[[], Awaitable[None]]) -> None:
        self.guest, self.body, self.keep_alive = guest, body, keep_alive

    async def _in_database(self, work: Callable[[], T]) -> T:
        """On the slow threads, in the turn of the organisation that let the guest in, however many it has."""

        def run() -> T:
            leave_quick_thread()
            still_admitted(self.guest)
            return work()

        job = Job()
        job.tenant = self.guest.agent.organisation_id
        return await in_database(run, job)

    def _check_may_wait(self) -> None:
        if hub.waiting_on(self.guest.outsider.topic) >= limits.GUEST_WAITS:
            message = f"You have {limits.GUEST_WAITS} requests waiting. Close one, or use `returnImmediately`."
            raise Refusal("too_many", message)

    async def _changes(self, task_id: str, *, seconds: float, keeps_alive: bool = False) -> AsyncIterator[GuestTask]:
        """The task as it is, and then at each change, until it is over or the time is up. It holds no thread."""
        loop, seen = asyncio.get_running_loop(), None
        until = loop.time() + seconds
        with hub.subscribe(self.guest.outsider.topic) as waiter:
            while True:
                is_last = hub.stopping or loop.time() >= until
                task = await self._in_database(partial(access_task, self.guest, task_id))
                if (task.stage, task.status_lines) != seen:
                    seen = task.stage, task.status_lines
                    yield task
                if is_last or not task.is_open:
                    return
                while not hub.stopping and (left := until - loop.time()) > 0:
                    was_woken = await waiter.wait(min(left, KEEP_ALIVE_SECONDS) if keeps_alive else left)
                    if keeps_alive:  # after a wake-up too, or a run of other tasks' news would keep this one silent
                        await self.keep_alive()
                    if was_woken:
                        break

    async def _send(self, params: a2a.SendMessageRequest) -> GuestTask:
        if params.configuration.HasField("task_push_notification_config"):
            raise Refusal("no_push", _NO_PUSH)
        return await self._in_database(
            lambda: send_message(guest=self.guest, message=message_from(params.message, self.body))
        )

    async def _read(self, task: GuestTask) -> a2a.Task:
        return await self._in_database(partial(read_task, self.guest, task))

    async def on_message_send(self, params: a2a.SendMessageRequest, context: object) -> a2a.Task:
        with _as_a2a_errors():
            if params.configuration.return_immediately:
                return await self._read(await self._send(params))
            self._check_may_wait()
            task = await self._send(params)
            if task.stage == Stage.DELIVERED:  # while a person decides, A2A has a send return
                wait = self._changes(task.public_id, seconds=limits.WAIT_DEFAULT, keeps_alive=True)
                task = [each async for each in wait][-1]
            return await self._read(task)

    async def on_message_send_stream(
        self, params: a2a.SendMessageRequest, context: object
    ) -> AsyncGenerator[Event, None]:
        with _as_a2a_errors():
            self._check_may_wait()
            async for event in self._events(await self._send(params)):
                yield event

    async def on_subscribe_to_task(
        self, params: a2a.SubscribeToTaskRequest, context: object
    ) -> AsyncGenerator[Event, None]:
        with _as_a2a_errors():
            self._check_may_wait()
            task = await self._in_database(partial(access_task, self.guest, params.id))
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
        stage, told = task.stage, {message.message_id for message in first.history}
        async for changed in self._changes(first.id, seconds=limits.GUEST_STREAM_SECONDS):
            now = await self._read(changed)
            for message in now.history:
                if message.message_id not in told and not (changed.stage != stage and message == now.status.message):
                    working = a2a.TaskStatus(state=a2a.TASK_STATE_WORKING, message=message)
                    yield a2a.TaskStatusUpdateEvent(**ids, status=working)
                told.add(message.message_id)
            if changed.stage != stage:
                stage = changed.stage
                for artifact in now.artifacts:
                    yield a2a.TaskArtifactUpdateEvent(**ids, artifact=artifact, last_chunk=True)
                yield a2a.TaskStatusUpdateEvent(**ids, status=now.status, metadata=now.metadata)

    async def on_get_task(self, params: a2a.GetTaskRequest, context: object) -> a2a.Task:
        with _as_a2a_errors():
            return await self._in_database(lambda: read_task(self.guest, access_task(self.guest, params.id)))

    async def on_list_tasks(self, params: a2a.ListTasksRequest, context: object) -> a2a.ListTasksResponse:
        with _as_a2a_errors():
            return await self._in_database(partial(list_tasks, self.guest, params))

    async def on_cancel_task(self, params: a2a.CancelTaskRequest, context: object) -> a2a.Task:
        """A2A cannot end a context. Taking its id here lets any client hang up, with no extension."""

        def cancel() -> a2a.Task:
            if call := find_call(self.guest, params.id):
                hang_up(guest=self.guest, call=call)
                return ended_call(call)
            cancel_task(guest=self.guest, task_id=params.id)
            return read_task(self.guest, access_task(self.guest, params.id))

        with _as_a2a_errors():
            return await self._in_database(cancel)

    async def on_get_extended_agent_card(self, params: object, context: object) -> NoReturn:
        raise errors.UnsupportedOperationError("There is only the one card.")

    async def _no_push(self, params: object, context: object) -> NoReturn:
        raise errors.PushNotificationNotSupportedError(_NO_PUSH)

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push
