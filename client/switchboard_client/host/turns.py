"""One turn. The host speaks, not the model, and every line that it says has a key made from the line that it is for."""

import asyncio
import contextlib
import os
import uuid
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from switchboard_client.connection import WAIT_SECONDS, Connection, Json, logger
from switchboard_client.content import as_arguments, read_content
from switchboard_client.errors import SwitchboardError
from switchboard_client.host.responders import Reply, Responder, Turn
from switchboard_client.host.state import remove
from switchboard_client.lines import Line, unused_path

_ACCEPT_AFTER_SECONDS = 3
_PERMISSION_SECONDS = 600
_LOW_BUDGET = 10  # from here down, `talk` reports it
_DECLINED = "I could not do this. My owner has been told."
_FINISHED = {"question": "answered", "task": "done"}
_FATAL = ("unauthorized", "suspended")
_OVER = ("call_ended", "key_reused", "not_found")  # nobody waits for it any more, or it was said before a crash


@dataclass(eq=False)
class Job:
    item: Json
    is_running: bool = False
    declines: bool = False  # once stopped. If not, nobody waits for an answer.
    stopped: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def kind(self) -> str:
        return "message" if self.item["source"]["kind"] == "owner.message" else self.item["data"].get("kind", "line")

    @property
    def needs_budget(self) -> bool:
        return self.kind != "message" and not self.stopped.is_set()

    def stop(self, *, declines: bool = False) -> None:
        self.declines = declines and (self.declines or not self.stopped.is_set())
        self.stopped.set()


class Turns:
    def __init__(self, connection: Connection, responder: Responder, timeout: float) -> None:
        self._connection, self.responder, self._timeout, self._guidance = connection, responder, timeout, ""
        self.budget: int | None = 0  # lines left, when last heard. None is no limit, or plenty.
        self.working_on: list[str] = []
        self.held_answers: dict[str, Job] = {}  # by the id of the line that its owner has yet to decide on
        self.is_failing, self.has_news = False, asyncio.Event()  # for the owner's page

    async def read_guidance(self) -> None:
        self._guidance = (await self._connection.tool("whoami"))["guidance"]["text"]

    async def has_budget(self) -> bool:
        """If not, the server asks the owner for more."""
        if self.budget is not None and self.budget <= _LOW_BUDGET:
            self.budget = (await self._connection.post("/host/", "turn"))["budget_left"]
        return self.budget != 0

    async def take(self, job: Job, session: Path) -> None:
        if job.stopped.is_set():
            return
        job.is_running = True
        try:
            is_cleared = job.kind != "task" or await self._clear_with_owner(job)
            if reply := is_cleared and await self._unless_stopped(job, session):
                await self._deliver(job, reply)
                self._note_health(is_failing=False)
            elif job.declines:
                await self.decline(job)
        except Exception as error:
            if isinstance(error, SwitchboardError) and error.code in _FATAL:
                raise
            cause = str(error) if isinstance(error, SwitchboardError) else f"{type(error).__name__}: {error}"
            logger.warning("A turn failed. The Agent's page has the cause.")
            self._note_health(is_failing=True)
            await self.report(job, "failure", cause)
            await self.decline(job)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.utime(session)
            if job.item["id"] in self.working_on:
                self.working_on.remove(job.item["id"])
                self.has_news.set()

    def _note_health(self, *, is_failing: bool) -> None:
        if is_failing != self.is_failing:
            self.is_failing = is_failing
            self.has_news.set()

    async def _clear_with_owner(self, job: Job) -> bool:
        """Doing a task commits the Agent to it. So where rules bind its lines, the acceptance must pass them first."""
        if not (await self._connection.tool("whoami"))["consent_rules"]:
            return True
        while not job.stopped.is_set() and (said := await self._accept(job)):
            if said["status"] == "undelivered":
                job.stop(declines=True)
            elif all(each.get("reason") != "outgoing" for each in said["recipients"]):
                return True
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(job.stopped.wait(), 2)
        return False

    async def _unless_stopped(self, job: Job, session: Path) -> Reply | None:
        work, stopping = asyncio.create_task(self._respond(job, session)), asyncio.create_task(job.stopped.wait())
        either = partial(asyncio.wait, [work, stopping], return_when=asyncio.FIRST_COMPLETED)
        try:
            if not (await either(timeout=_ACCEPT_AFTER_SECONDS))[0]:
                self.working_on.append(job.item["id"])
                self.has_news.set()
                if job.kind in _FINISHED and not await self._accept(job):
                    job.stop()
                await either()
            return None if job.stopped.is_set() else work.result()
        finally:
            work.cancel(), stopping.cancel()
            await asyncio.gather(work, return_exceptions=True)

    async def _respond(self, job: Job, session: Path) -> Reply:
        item = job.item
        text, files = await read_content(self._connection, item["id"], item["call_id"], item["data"], "question.txt")
        remove(inputs := session / "input")
        paths = []
        for name, content in files.items():
            inputs.mkdir(parents=True, exist_ok=True)
            paths.append(path := unused_path(inputs, name))
            path.write_bytes(content)
        line = Line(item["id"], item["call_id"], job.kind, item["source"]["sender"], text, tuple(paths), self._guidance)
        try:
            async with asyncio.timeout(self._timeout) as limit:
                return await self.responder.respond(Turn(line, session, partial(self._ask_owner, item["call_id"])))
        except TimeoutError:
            if limit.expired():
                raise SwitchboardError(f"The turn took over {self._timeout:g} seconds. Raise --timeout.") from None
            raise

    async def _deliver(self, job: Job, reply: Reply) -> None:
        text = reply.text if reply.text.strip() else ", ".join(reply.files)
        if not text and job.kind == "question":
            raise SwitchboardError("The turn ended with no answer.")
        if job.kind == "message":
            await self.report(job, "reply", text)
        elif text or job.kind == "task":
            content = await as_arguments(self._connection, text, reply.files, "answer.txt")
            said = await self._say(job, "reply", state=_FINISHED.get(job.kind), usage=reply.usage, **content)
            if job.kind == "question" and said.get("status") == "held":
                self.held_answers[said["id"]] = job

    async def decline(self, job: Job, purpose: str = "reply") -> None:
        if job.kind != "message":
            try:
                await self._say(job, purpose, state="declined" if job.kind in _FINISHED else None, text=_DECLINED)
            except SwitchboardError as error:
                if error.code in _FATAL:
                    raise
                logger.warning("It could not be declined: %s", error)

    async def _accept(self, job: Job) -> Json:
        return await self._say(job, "accepted", state="accepted", text="Received: working on it.")

    async def _say(self, job: Job, purpose: str, **arguments: Any) -> Json:
        """Gives `talk`'s reply, or an empty one if the line is over."""
        about = {"call_id": job.item["call_id"], "about": job.item["id"], "key": f"{job.item['id']}-{purpose}"}
        try:
            said = await self._connection.tool("talk", **about, **arguments)
        except SwitchboardError as error:
            if error.code in _OVER or error.argument == "state":
                return {}
            raise
        self.budget = said.get("budget_left")
        return said

    async def report(self, job: Job, action: str, text: str) -> None:
        storable = text[:32_000].replace("\x00", "").encode(errors="replace").decode()
        try:
            await self._connection.post("/host/", action, line_id=job.item["id"], text=storable)
        except SwitchboardError as error:
            if error.code != "not_found":  # it has been erased
                raise

    async def _ask_owner(self, call_id: str | None, question: str) -> bool:
        asked = {
            "question": question[:8_000],
            "call_id": call_id,
            "key": uuid.uuid4().hex,
            "wait_seconds": WAIT_SECONDS,
        }
        with contextlib.suppress(TimeoutError, SwitchboardError):
            async with asyncio.timeout(_PERMISSION_SECONDS):
                while "decision" not in (reply := await self._connection.tool("ask_user", **asked)):
                    pass
                return bool(reply["decision"] == "allow")
        return False
