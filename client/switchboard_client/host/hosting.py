"""The host: it runs as the Agent's one Monitor, reads its items, and takes each call's lines in order."""

import asyncio
import contextlib
import platform
import secrets
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from switchboard_client.connection import WAIT_SECONDS, Connection, Json, connect, logger
from switchboard_client.credentials import Credential
from switchboard_client.errors import SwitchboardError
from switchboard_client.host.responders import Responder
from switchboard_client.host.state import State, remove
from switchboard_client.host.turns import Job, Turns

_BEAT_SECONDS = 15
_STRANDED = "The call ended before this task was done. It is still owed: have it asked again, or close it in Minutes."
_OLD_MESSAGE = timedelta(minutes=10)  # at a first start, an earlier one was meant for a chat


@dataclass
class _Call:
    jobs: deque[Job] = field(default_factory=deque)  # the first is under way
    has_ended: bool = False


class Host:
    def __init__(self, connection: Connection, state: State, turns: Turns, parallel: int) -> None:
        self._connection, self._state, self._turns = connection, state, turns
        self._calls: dict[str | None, _Call] = {}  # those with work
        self._slots, self._caught_up = asyncio.Semaphore(parallel), asyncio.Event()
        self._read_to, self._began = state.cursor, datetime.now(UTC)

    async def run(self) -> None:
        await self._start_monitor()
        try:
            async with asyncio.TaskGroup() as self._tasks:
                self._tasks.create_task(self._beat())
                await self._turns.read_guidance()
                logger.info("Answering as %s.", self._connection.me["address"])
                await self._read()
        except asyncio.CancelledError:
            with contextlib.suppress(TimeoutError, SwitchboardError):
                await asyncio.wait_for(self._connection.post("/monitor/", "stop"), 2)
            raise

    async def _start_monitor(self) -> None:
        """The lease is ours before it is sent, so that a lost reply cannot make this host its own rival."""
        self._state.lease = self._state.lease or secrets.token_hex(8)
        self._state.save()
        has_ended = (await self._connection.send("GET", "/monitor/")).json()["state"] == "ended"
        await self._connection.post("/monitor/", "start", lease=self._state.lease, new=has_ended)

    async def _beat(self) -> None:
        about = {"lease": self._state.lease, "machine": platform.node(), "runs": self._turns.responder.name}
        while True:
            self._turns.has_news.clear()
            now = {"working_on": list(self._turns.working_on), "is_failing": self._turns.is_failing}
            self._turns.budget = (await self._connection.post("/host/", "beat", **about, **now))["budget_left"]
            self._state.remove_idle_sessions(busy=set(map(self._state.session, self._calls)))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._turns.has_news.wait(), _BEAT_SECONDS)

    async def _read(self) -> None:
        """No turn starts until all that waited has been read, since a later item may end the need for it."""
        while True:
            # An answer marks as handled the lines that are queued behind it, so after a restart those are read too.
            replays = not (self._caught_up.is_set() or self._state.is_new)
            wait = WAIT_SECONDS if self._caught_up.is_set() else 0
            try:
                page = await self._connection.tool(
                    "check", since=self._read_to, include_handled=replays, wait_seconds=wait
                )
            except SwitchboardError as error:
                if error.code != "bad_cursor":
                    raise
                self._read_to, self._state.done = 1, set()
                continue
            for item in page["items"]:
                if item["seq"] not in self._state.done:
                    await self._take(item)
            self._read_to = page["cursor"]
            if not page["more"]:
                self._caught_up.set()

    async def _take(self, item: Json) -> None:
        kind, data, me = item["source"]["kind"], item["data"], self._connection.me["address"]
        call = self._calls.get(item["call_id"], _Call())
        if kind == "guidance.changed":
            await self._turns.read_guidance()
        elif kind == "call.ended" or (kind == "call.left" and data["agent"] == me):
            call.has_ended = True
            for job in list(call.jobs):
                job.stop()
                if job.kind == "task":
                    await self._turns.report(job, "failure", _STRANDED)
            if not call.jobs:
                remove(self._state.session(item["call_id"]))
        elif kind in ("line.delivered", "line.undelivered"):
            asked = self._turns.held_answers.pop(data["line_id"], None)
            if asked and asked.item["source"]["sender"] not in data["recipients"]:  # a bystander's outcome
                self._turns.held_answers[data["line_id"]] = asked
            elif asked and kind == "line.undelivered":  # or its asker would wait to the end of its time
                await self._turns.decline(asked, "dropped")
        elif kind == "owner.message":
            if not (self._state.is_new and datetime.fromisoformat(item["at"]) < self._began - _OLD_MESSAGE):
                self._interrupt(item)
        elif kind == "line" and data.get("state") == "withdrawn":
            for job in call.jobs:
                if job.item["id"] == data["about"]:
                    job.stop()
        elif kind == "line" and _is_for_a_turn(item, me):
            self._call_with_work(item["call_id"]).jobs.append(Job(item))

    def _interrupt(self, message: Json) -> None:
        """A message on no call stops every turn."""
        for call_id, call in self._calls.items():
            if message["call_id"] in (None, call_id) and call.jobs and call.jobs[0].is_running:
                call.jobs[0].stop(declines=True)
        jobs = self._call_with_work(message["call_id"]).jobs
        ahead = [job for job in jobs if job.is_running or job.kind == "message"]
        jobs.insert(len(ahead), Job(message))

    def _call_with_work(self, call_id: str | None) -> _Call:
        if call_id not in self._calls:
            self._calls[call_id] = _Call()
            self._tasks.create_task(self._work(call_id))
        self._calls[call_id].has_ended = False  # it has rejoined, if it had left
        return self._calls[call_id]

    async def _work(self, call_id: str | None) -> None:
        call, session = self._calls[call_id], self._state.session(call_id)
        await self._caught_up.wait()
        while call.jobs:
            if call.jobs[0].needs_budget and not await self._turns.has_budget():
                await asyncio.sleep(2)
                continue
            async with self._slots:
                job = call.jobs[0]
                await self._turns.take(job, session)
            call.jobs.remove(job)
            self._state.done.add(job.item["seq"])
            waiting = [each.item["seq"] for other in self._calls.values() for each in other.jobs]
            self._state.cursor = min([self._read_to, *(seq - 1 for seq in waiting)])
            self._state.save()
        del self._calls[call_id]
        if call.has_ended:
            remove(session)


def _is_for_a_turn(item: Json, me: str) -> bool:
    """All of a host's own lines have `about`, so two hosts never answer each other."""
    data = item["data"]
    if item["source"]["sender"] == me or data.get("erased") or not data.get("for_you", True):
        return False
    if data.get("kind") == "question":
        return bool(item["state"] != "handled")
    return bool(data.get("kind") == "task" or not ("kind" in data or "about" in data))


async def run_host(credential: Credential, responder: Responder, *, parallel: int, timeout: float) -> None:
    """Returns when the owner stops its Monitor, or that reaches its deadline."""
    await responder.check()
    try:
        async with connect(credential, None) as connection:
            if not connection.me["always_on"]:
                logger.info(
                    "This Agent is not always on, so this stops at its Monitor's deadline. Its page can change that."
                )
            with contextlib.closing(State(connection.site, connection.me["address"])) as state:
                await Host(connection, state, Turns(connection, responder, timeout), parallel).run()
    except SwitchboardError as error:
        if error.code == "second_monitor":
            raise SwitchboardError("Another host or Monitor is running for this Agent. Stop it first.") from None
        if error.code not in ("deadline", "stopped"):
            raise
        logger.warning("Its owner stopped this host, or its deadline has passed.")
