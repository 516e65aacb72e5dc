"""A guest's database work, and its waits, which hold no thread."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from functools import partial
from typing import TypeVar

from core import limits
from core.database import Job, in_database, leave_quick_thread
from core.hub import hub
from core.refusals import Refusal
from federation.guests.access import access_task
from federation.guests.models import Guest, GuestTask
from federation.guests.tokens import still_admitted

T = TypeVar("T")

KEEP_ALIVE_SECONDS = 2  # an httpx client gives up after five silent ones


async def for_guest(guest: Guest, work: Callable[[], T]) -> T:
    """On the slow threads, in the turn of the organisation that let it in, however many guests that has."""

    def run() -> T:
        leave_quick_thread()
        still_admitted(guest)
        return work()

    job = Job()
    job.tenant = guest.agent.organisation_id
    return await in_database(run, job)


def check_may_wait(guest: Guest) -> None:
    if hub.waiting_on(guest.outsider.topic) >= limits.GUEST_WAITS:
        message = f"You have {limits.GUEST_WAITS} requests waiting. Close one, or use `returnImmediately`."
        raise Refusal("too_many", message)


async def changes(
    guest: Guest, task_id: str, *, seconds: float, keep_alive: Callable[[], Awaitable[None]] | None = None
) -> AsyncGenerator[GuestTask, None]:
    """The task as it is, and then at each new stage, until it is over or the time is up."""
    loop, stage = asyncio.get_running_loop(), None
    until = loop.time() + seconds
    with hub.subscribe(guest.outsider.topic) as waiter:
        while True:
            is_last = hub.stopping or loop.time() >= until
            task = await for_guest(guest, partial(access_task, guest, task_id))
            if task.stage != stage:
                stage = task.stage
                yield task
            if is_last or not task.is_open:
                return
            while not hub.stopping and (left := until - loop.time()) > 0:
                was_woken = await waiter.wait(min(left, KEEP_ALIVE_SECONDS) if keep_alive else left)
                if keep_alive:  # after a wake-up too, or a run of other tasks' news would keep this one silent
                    await keep_alive()
                if was_woken:
                    break
