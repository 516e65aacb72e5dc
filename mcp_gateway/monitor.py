"""`/monitor/`, which takes the Agent token alone as Bearer. GET gives the status; POST takes an `action`."""

import asyncio
import contextlib
import json
from collections.abc import Awaitable
from functools import partial
from typing import Any

from django.db import Error as DatabaseError
from django.utils import timezone
from starlette.types import Receive, Scope, Send

from agents.identity import check_not_suspended
from agents.installations import agents_with_an_app
from agents.models import Agent, agent_topic
from calls import monitors
from core import asgi, limits
from core.database import in_database
from core.hub import hub
from core.rate_limits import count_against
from core.refusals import Refusal, invalid, unavailable
from core.sizes import Json, check_before_parsing
from core.times import iso
from core.tokens import digest
from mcp_gateway.arguments import Boolean, Choice, Integer, Label, Number, Object
from mcp_gateway.idle_monitors import idle_monitor_application

_REQUEST = Object(
    fields={
        "action": Choice(choices=("start", "poll", "wake", "stop"), required=True),
        "lease": Label(),
        "new": Boolean(),
        "cursor": Integer(),
        "wait_seconds": Number(),
    }
)
_STATUSES = {
    "invalid_argument": 400,
    "unauthorized": 401,
    "suspended": 403,
    "not_found": 404,
    "rate_limited": 429,
    "too_many": 429,
    "unavailable": 503,
}


async def monitor_application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await idle_monitor_application(scope, receive, send)
        return
    await respond(send, _serve(scope, receive))


async def respond(send: Send, work: Awaitable[Json]) -> None:
    try:
        status, reply = 200, await work
    except asgi.HttpError as error:
        await asgi.send_json(send, error.status, error.body)
        return
    except (Refusal, DatabaseError) as error:
        refusal = error if isinstance(error, Refusal) else unavailable()
        status, reply = _STATUSES.get(refusal.code, 409), refusal.as_json()
    # The runtime looks for this name before it sends a token anywhere.
    headers = {"www-authenticate": 'Bearer realm="switchboard"'} if status == 401 else None
    await asgi.send_json(send, status, {"service": "switchboard", **reply}, headers)


async def _serve(scope: Scope, receive: Receive) -> Json:
    headers = asgi.headers_of(scope)
    asgi.check_host_and_origin(headers)
    token_digest, body = digest(asgi.bearer(headers)), await asgi.read_body(receive)
    agent = await in_database(partial(_admit, token_digest))
    if scope["method"] != "POST":
        return await in_database(partial(_status, agent))
    request = read_request(_REQUEST, body)
    if request["action"] != "poll":
        return await in_database(partial(_act, agent, request))
    try:
        return await asgi.unless_disconnected(receive, _poll(token_digest, request))
    except asyncio.CancelledError:
        with contextlib.suppress(DatabaseError):
            await in_database(partial(monitors.note_hung_up, lease=request.get("lease", ""), agent_id=agent.id))
        raise


def read_request(shape: Object, body: bytes) -> Json:
    try:
        check_before_parsing(body)
        return dict(shape.read("", json.loads(body)))
    except (ValueError, RecursionError):
        raise invalid("body", "is not JSON. Send one JSON object.") from None


def _access_agent(token_digest: str) -> Agent:
    agent = agents_with_an_app().filter(token_digest=token_digest).first()
    if agent is None:
        message = "This token is revoked or unknown, or its App was revoked. After a Reconnect, use the new one."
        raise Refusal("unauthorized", message)
    check_not_suspended(agent)
    return agent


def _admit(token_digest: str) -> Agent:
    agent = _access_agent(token_digest)
    count_against(f"monitor:{agent.id}", most=limits.TOOL_CALLS_A_MINUTE, what="This Monitor is polling too fast.")
    return agent


def _status(agent: Agent) -> Json:
    presence = {"answers": agent.answers, "unread_wake_at": iso(agent.unread_wake_at)}
    return {"name": agent.name, "address": agent.address, **monitors.describe_monitor(agent), **presence}


def _act(agent: Agent, request: dict[str, Any]) -> Json:
    lease = request.get("lease", "")
    if request["action"] == "start":
        monitor = monitors.start_monitor(agent=agent, lease=lease, new=request.get("new", False))
        started = {"address": agent.address, "lease": monitor.lease, "deadline": iso(monitor.deadline)}
        return {**started, "unread_wake_at": iso(agent.unread_wake_at)}
    if request["action"] == "wake":
        return monitors.note_wake(agent=agent, lease=lease)
    monitors.stop_monitor(agent=agent, by_owner=False)
    return monitors.describe_monitor(agent)


async def _poll(token_digest: str, request: dict[str, Any]) -> Json:
    """Answers when there is an item past the Monitor's cursor, or when the wait is over."""
    loop, topic = asyncio.get_running_loop(), agent_topic(token_digest)
    until = loop.time() + min(request.get("wait_seconds", limits.WAIT_DEFAULT), limits.WAIT_MOST)
    if hub.waiting_on(topic) >= limits.PARKED_POLLS_PER_AGENT:
        raise Refusal("too_many", "This Agent has too many polls waiting at once. One at a time is enough.")

    def look(last: bool) -> tuple[Json | None, float]:
        agent = _access_agent(token_digest)
        monitor = monitors.access_monitor(agent, request.get("lease", ""))
        monitors.note_poll(agent=agent)
        news = monitors.unread_news(agent) if last or agent.last_seq != request.get("cursor") else None
        return news, (monitor.deadline - timezone.now()).total_seconds()

    with hub.subscribe(topic) as waiter:
        while True:
            news, to_deadline = await in_database(partial(look, hub.stopping or loop.time() >= until))
            if news:
                return news
            await waiter.wait(min(until - loop.time(), to_deadline))
