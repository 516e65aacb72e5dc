"""Carries out one tool call, from its raw arguments to its result."""

import asyncio
import json
import logging
import time
from dataclasses import dataclass
from functools import partial

from django.db import Error as DatabaseError
from django.utils import timezone
from prometheus_client import Histogram

from agents.identity import lock_live_binding
from agents.models import App, Binding, agent_topic
from calls.listening import Window
from core import limits
from core.database import in_database
from core.hub import Waiter, hub
from core.rate_limits import count_against
from core.refusals import Refusal, unavailable
from core.sizes import Json
from core.statements import batching
from core.text import quotable
from core.tokens import digest
from mcp_gateway.arguments import decoded
from mcp_gateway.callers import Caller, NoApp
from mcp_gateway.tools import TOOLS
from mcp_gateway.tools.identity import Visit, connect, connect_question
from mcp_gateway.tools.inbox import Poll, listen
from mcp_gateway.tools.registry import AS

logger = logging.getLogger(__name__)
_requests = logging.getLogger("switchboard.requests")
_seconds = Histogram("switchboard_tool_seconds", "Tool calls, with a listen's wait.", ["tool", "outcome"])


def cancellation_topic(caller: Caller, request_id: object) -> str:
    return f"cancel:{digest(f'{caller.app_token} {request_id}')[:20]}"


def tool_result(reply: Json) -> Json:
    text = json.dumps(reply, ensure_ascii=False, separators=(",", ":"))
    return {"content": [{"type": "text", "text": text}], "structuredContent": reply, "isError": "error" in reply}


async def call_tool(caller: Caller, name: str, arguments: object, request_id: object) -> Json:
    """Raises only NoApp. Any other failure is a refusal, so that it can never look like an empty inbox."""
    began = time.perf_counter()
    reply = await _reply(caller, name, decoded(arguments), request_id)
    tool, outcome = name if name in TOOLS else "unknown", reply["error"]["code"] if "error" in reply else "ok"
    _seconds.labels(tool, outcome).observe(time.perf_counter() - began)
    _requests.info("tool call", extra={"fields": {"tool": tool, "outcome": outcome}})
    return tool_result(reply)


async def _reply(caller: Caller, name: str, arguments: object, request_id: object) -> Json:
    try:
        if name == listen.name:
            return await _Listen(caller, arguments).run(request_id)
        return await in_database(partial(_run, caller, name, arguments))
    except Refusal as refusal:
        return refusal.as_json()
    except NoApp:
        raise
    except DatabaseError as error:
        logger.error("The database failed during %s: %s", quotable(name), type(error).__name__)
    except Exception:
        logger.exception("%s failed", quotable(name))
    return unavailable().as_json()


def _identify(caller: Caller, token: str | None) -> tuple[App, Binding | None]:
    known = caller.known_binding(token)
    return (known.app if known else caller.app()), known


def _token_in(arguments: object) -> str | None:
    """Before the arguments are checked, since a listen must subscribe ahead of its first query."""
    given = arguments.get("as") if isinstance(arguments, dict) else None
    return AS.pick(given) if isinstance(given, str) and given != "null" else None


def _admit(caller: Caller, name: str, arguments: object) -> tuple[Visit, Binding | None, Json]:
    app, binding = _identify(caller, _token_in(arguments))
    count_against(f"tools:{app.id}", most=limits.TOOL_CALLS_A_MINUTE, what="This App is calling tools too fast.")
    if name not in TOOLS:
        raise Refusal("not_found", f"There is no tool named {quotable(name)}. switchboard_rules lists them.")
    if name == connect.name and isinstance(arguments, dict) and not arguments.get("attempt"):
        arguments = dict.fromkeys(arguments)  # the question comes first, whatever else was passed
    values = TOOLS[name].arguments.read("", arguments or {})
    visit = Visit(caller, app, values.pop("as", None))
    return visit, (binding or caller.binding(app, visit.token)) if TOOLS[name].needs_agent else None, values


def _run(caller: Caller, name: str, arguments: object) -> Json:
    visit, binding, values = _admit(caller, name, arguments)
    subject = binding if TOOLS[name].needs_agent else visit
    reply: Json = TOOLS[name].handler(subject, **values) if subject else connect_question(visit.app)
    return reply


@dataclass(slots=True)
class _Listen:
    """A long poll. While it is parked it holds no thread, no connection and no rows."""

    caller: Caller
    arguments: object
    poll: Poll | None = None
    binding_id: int = 0
    agent_digest: str = ""
    cancelled: bool = False

    async def run(self, request_id: object) -> Json:
        loop = asyncio.get_running_loop()
        began = loop.time()
        cancellation = cancellation_topic(self.caller, request_id)
        with hub.subscribe(*self._topics()) as waiter, hub.on(cancellation, partial(self._cancel, waiter)):
            reply, window = await in_database(self._first_look)
            last = False
            while self.poll and window and window.ends_at and not reply["items"] and not last:
                until = began + self.poll.wait_seconds
                seconds = min(until - loop.time(), (window.ends_at - timezone.now()).total_seconds())
                woken = not hub.stopping and await waiter.wait(seconds)
                if self.cancelled:
                    break
                last = hub.stopping or loop.time() >= until
                # Without the link, everyone is woken just in case.
                look = self._look_for_news if woken and hub.linked and not last else self._look_again
                try:
                    seen = await in_database(partial(look, last))
                except asyncio.CancelledError:
                    self.cancelled = True  # the client has gone, but the look's thread goes on
                    raise
                reply, window = seen or (reply, window)
        return reply | {"listen": window.as_json()} if window else reply

    def _topics(self) -> list[str]:
        tokens = [self.caller.url_agent_token, _token_in(self.arguments)]
        return [agent_topic(digest(token)) for token in tokens if token]

    def _cancel(self, waiter: Waiter) -> None:
        """Older clients cancel with a notification and keep the connection. They must be handed nothing.

        Two chats on one App may use the same request id. Both then answer early and empty, which loses nothing.
        """
        self.cancelled = True
        waiter.wake()

    def _first_look(self) -> tuple[Json, Window | None]:
        visit, binding, values = _admit(self.caller, listen.name, self.arguments)
        if binding is None:
            return connect_question(visit.app), None
        if hub.waiting_on(binding.agent.topic) > limits.PARKED_POLLS_PER_AGENT:
            raise Refusal("too_many", "This Agent has too many listens waiting at once. One at a time is enough.")
        poll: Poll = listen.handler(binding, **values)
        self.poll = poll if poll.wait_seconds else None
        self.binding_id, self.agent_digest = binding.id, binding.agent.token_digest or ""
        return poll.look(binding, first=True, last=not poll.wait_seconds)

    def _look_for_news(self, last: bool) -> tuple[Json, Window | None] | None:
        """After a wake-up there is nearly always an item to hand, so this goes straight for the lock."""
        with batching():
            binding = lock_live_binding(self.binding_id, self.agent_digest)
            # Only now, since a client can leave, or lose its access token, during the wait for the lock.
            if self.cancelled:
                return None
            if self.caller.is_oauth:
                self.caller.app()
            if self.poll and binding:
                return self.poll.look(binding, first=False, last=last, locked=True)
        return self._look_again(last)

    def _look_again(self, last: bool) -> tuple[Json, Window | None]:
        # Known afresh each time, so that Reconnect, revocation and suspension end a parked listen.
        token = _token_in(self.arguments)
        app, binding = _identify(self.caller, token)
        binding = binding or self.caller.binding(app, token)
        if binding is None or self.poll is None:
            return connect_question(app), None
        return self.poll.look(binding, first=False, last=last)
