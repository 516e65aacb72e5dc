"""Carries out one tool call, from its raw arguments to its result."""

import asyncio
import contextlib
import json
import logging
import time
from dataclasses import dataclass, field
from functools import partial

from django.db import Error as DatabaseError
from django.utils import timezone
from prometheus_client import Histogram

from agents.lookups import owner_language
from agents.models import App, Binding, agent_topic
from core import limits
from core.database import Cancelled, Job, in_database, leave_quick_thread
from core.hub import Waiter, hub
from core.languages import Language, speaking
from core.rate_limits import count_against
from core.refusals import Refusal, unavailable
from core.sizes import Json
from core.tokens import digest
from mcp_gateway.arguments import decoded
from mcp_gateway.callers import Caller, NoApp
from mcp_gateway.tools.identity import Visit, connect, connect_question
from mcp_gateway.tools.inbox import check, get_call, listen
from mcp_gateway.tools.registry import AS, IMAGE, Tool, Wait
from mcp_gateway.tools.talk import talk

logger = logging.getLogger(__name__)
_requests = logging.getLogger("switchboard.requests")
_seconds = Histogram("switchboard_tool_seconds", "Tool calls, with a listen's wait.", ["tool", "outcome"])
_MOST_IGNORED = 5


def cancellation_topic(app_id: int, request_id: object) -> str:
    """By App and not by token, which a client may refresh while its call waits."""
    return f"cancel:{digest(f'{app_id} {request_id}')[:20]}"


def tool_result(reply: Json) -> Json:
    images = [reply.pop(IMAGE)] if IMAGE in reply else []
    text = json.dumps(reply, ensure_ascii=False, separators=(",", ":"))
    return {
        "content": [{"type": "text", "text": text}, *images],
        "structuredContent": reply,
        "isError": "error" in reply,
    }


@dataclass(slots=True)
class ToolCall:
    """While it is parked it holds no thread, no connection and no rows."""

    caller: Caller
    tool: Tool
    arguments: object
    request_id: object
    app_id: int = 0
    language: str | None = None  # None for English, which is what a thread speaks already
    wait: Wait | None = None
    ignored: list[str] = field(default_factory=list)
    job: Job = field(default_factory=Job)

    def __post_init__(self) -> None:
        self.arguments = decoded(self.arguments)

    @property
    def may_wait(self) -> bool:
        return self.tool is listen or self._has("wait_seconds")

    @property
    def ends_with_its_client(self) -> bool:
        """A call that waits or hands items is pointless once its client has gone. Any other is carried out."""
        return self.may_wait or self.tool in (check, get_call) or self._has("since")

    def _has(self, name: str) -> bool:
        return isinstance(self.arguments, dict) and name in self.arguments

    async def result(self) -> Json:
        """Raises only NoApp. Any other failure is a refusal, so that it can never look like an empty inbox."""
        began = time.perf_counter()
        try:
            reply = await self._reply()
        except NoApp:
            if self.wait is None or self.tool is listen:
                raise
            reply = self.wait.cut_short(signed_out().as_json())
        except Exception as error:
            with speaking(self.language):
                failure = self._refusal_for(error).as_json()
                reply = self.wait.cut_short(failure) if self.wait else failure
        outcome = reply["error"]["code"] if "error" in reply else "ok"
        _seconds.labels(self.tool.name, outcome).observe(time.perf_counter() - began)
        _requests.info("tool call", extra={"fields": {"tool": self.tool.name, "outcome": outcome}})
        return tool_result(reply | {"ignored": self.ignored} if self.ignored and outcome == "ok" else reply)

    def _refusal_for(self, error: Exception) -> Refusal:
        if isinstance(error, Refusal):
            return error
        if isinstance(error, DatabaseError):
            logger.error("The database failed during %s: %s", self.tool.name, type(error).__name__)
        elif not isinstance(error, Cancelled):
            logger.exception("%s failed", self.tool.name)
        return unavailable()

    async def _reply(self) -> Json:
        if not self.may_wait:
            # With `since`, or for a question, a `Wait` notes that the line was said.
            self.job.shares_commit = self.tool is talk and not (self._has("since") or self._has("kind"))
            reply = await in_database(self._start, self.job)
            assert reply is not None
            return reply
        loop = asyncio.get_running_loop()
        began = loop.time()
        with hub.subscribe(*self._topics()) as waiter:
            if (reply := await in_database(self._start, self.job)) is not None:
                return reply
            with hub.on(cancellation_topic(self.app_id, self.request_id), partial(self._cancel, waiter)):
                assert self.wait
                return await self._park(self.wait, waiter, until=began + self.wait.seconds)

    async def _park(self, wait: Wait, waiter: Waiter, *, until: float) -> Json:
        loop = asyncio.get_running_loop()
        while True:
            seconds = until - loop.time()
            if wait.look_by:
                seconds = min(seconds, (wait.look_by - timezone.now()).total_seconds())
            if not hub.stopping:
                await waiter.wait(seconds)
            if self.job.cancelled:
                return wait.cancelled()
            last = hub.stopping or loop.time() >= until
            with contextlib.suppress(Cancelled):
                if (reply := await in_database(partial(self._look_again, wait, last), self.job)) is not None:
                    return reply

    def _cancel(self, waiter: Waiter) -> None:
        """Older clients cancel with a notification and keep the connection. They must be handed nothing.

        Two chats on one App may use the same request id. Both then answer early and empty, which loses nothing.
        """
        self.job.cancelled = True
        waiter.wake()

    def _token(self) -> str | None:
        """Read before the other arguments, since a call that waits must subscribe ahead of its first query."""
        given = self.tool.arguments.given_as("as", self.arguments) if isinstance(self.arguments, dict) else None
        return AS.pick(given) if isinstance(given, str) else None

    def _topics(self) -> list[str]:
        return [agent_topic(digest(token)) for token in (self.caller.url_agent_token, self._token()) if token]

    def _identify(self) -> tuple[App, Binding | None]:
        known = self.caller.known_binding(self._token())
        app = known.app if known else self.caller.app()
        chosen = owner_language(known) if known else app.owner.language
        self.language = None if chosen == Language.ENGLISH else chosen
        return app, known

    def _start(self) -> Json | None:
        """None if the tool has to wait. If it is run again on a slow thread, it does not repeat what it has done."""
        if self.wait:
            return self._look_again(self.wait, last=not self.wait.seconds, first=True)
        app, binding = self._identify()
        with speaking(self.language):
            return self._run(app, binding)

    def _run(self, app: App, binding: Binding | None) -> Json | None:
        tool, arguments = self.tool, self.arguments or {}
        if not self.app_id:
            self.app_id = app.id
            count_against(
                f"tools:{app.id}", most=limits.TOOL_CALLS_A_MINUTE, what="This App is calling tools too fast."
            )
        self.job.tenant = (binding.agent if binding else app.owner).organisation_id
        if tool not in (talk, check, listen):
            leave_quick_thread()
        if tool is connect and isinstance(arguments, dict) and tool.arguments.given_as("attempt", arguments) is None:
            arguments = dict.fromkeys(arguments)  # the question comes first, whatever else was passed
        self.ignored = tool.arguments.unknown(arguments)[:_MOST_IGNORED]
        values = tool.arguments.read("", arguments)
        visit = Visit(self.caller, app, values.pop("as", None))
        if not tool.needs_agent:
            return dict(tool.handler(visit, **values))
        binding = binding or self.caller.binding(app, visit.token)
        if binding is None:
            return connect_question(app)
        if self.may_wait and hub.waiting_on(binding.agent.topic) > limits.PARKED_POLLS_PER_AGENT:
            raise Refusal("too_many", "This Agent has too many calls waiting at once. One at a time is enough.")
        outcome: Json | Wait = tool.handler(binding, **values)
        if not isinstance(outcome, Wait):
            return outcome
        self.wait = outcome
        return outcome.look(binding, first=True, last=not outcome.seconds)

    def _look_again(self, wait: Wait, last: bool, first: bool = False) -> Json | None:
        # Known afresh each time, so that Reconnect, revocation and suspension end the wait.
        app, binding = self._identify()
        with speaking(self.language):
            binding = binding or self.caller.binding(app, self._token())
            if binding is None:
                return wait.cut_short(connect_question(app))
            return wait.look(binding, first=first, last=last)


def signed_out() -> Refusal:
    return Refusal("unauthorized", "This App was revoked or signed out. Ask your owner to add it again.")
