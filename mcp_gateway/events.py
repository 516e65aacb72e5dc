"""MCP Events, a draft that ChatGPT uses: `events/list`, `events/subscribe` and `events/unsubscribe`."""

import asyncio
import base64
import contextlib
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import mcp_types as types
from django.db import Error as DatabaseError
from mcp.server.context import CallNext, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from agents.models import Binding
from core.database import in_database, leave_quick_thread
from core.rate_limits import count_against
from core.refusals import Refusal, invalid, unavailable
from core.sizes import Json
from core.times import iso
from core.tokens import keyed_hash
from integrations.webhooks import subscriptions
from integrations.webhooks.client import echoes_challenge
from integrations.webhooks.models import WebhookEvent
from mcp_gateway.callers import Caller, NoApp
from mcp_gateway.dispatch import signed_out
from mcp_gateway.tools.registry import AS
from outbox.addresses import check_url
from outbox.failures import Cause, Failure

T = TypeVar("T")

_NOT_FOUND, _FORBIDDEN, _EXHAUSTED, _UNSUPPORTED, _CALLBACK_FAILED = -32011, -32012, -32013, -32014, -32015
_CODES = {"invalid_argument": types.INVALID_PARAMS, "rate_limited": _EXHAUSTED, "unavailable": types.INTERNAL_ERROR}
_REASONS = {Cause.TIMEOUT: "timeout", Cause.TLS: "tls_error"}
_USUAL_MS, _LEAST_MS, _MOST_MS = 3_600_000, 60_000, 86_400_000
_VERIFICATIONS_A_MINUTE = 10  # for each owner

_WAKE = {
    "name": WebhookEvent.AGENT_WAKE.value,
    "description": "Something waits for this chat's Agent on Switchboard. The event holds no line: call "
    "switchboard_check. Subscribe only when your owner asks for a Monitor.",
    "delivery": ["webhook"],
    "inputSchema": {
        "type": "object",
        "properties": {
            "as": {"type": "string", "description": "Your token."},
            "new": {"type": "boolean", "description": "After the Monitor's deadline, if your owner asks for another."},
        },
    },
    "payloadSchema": {"type": "object", "properties": {key: {"type": "string"} for key in ("agent", "address", "url")}},
}

_threads = ThreadPoolExecutor(16, thread_name_prefix="verifying")  # a callback may hang, so they serve nothing else


class _Params(types.RequestParams):
    """Read by hand below, since a validation error would quote the token and the secret."""

    name: Any = None
    arguments: Any = None
    delivery: Any = None
    ttl_ms: Any = _USUAL_MS


@dataclass(frozen=True, repr=False)
class _Request:
    binding: Binding
    url: str
    new: bool

    @property
    def key(self) -> str:
        identity = [self.binding.app_id, self.binding.agent.token_digest, self.url, self.new]
        return f"sub_{keyed_hash('subscription', *identity)[:24]}"


def _read(caller: Caller, params: _Params) -> _Request:
    arguments, delivery = params.arguments or {}, params.delivery
    if params.name != _WAKE["name"]:
        raise MCPError(_NOT_FOUND, "There is no such event. events/list has the only one.", {"kind": "event"})
    if not isinstance(delivery, dict) or not isinstance(delivery.get("url"), str):
        raise invalid("delivery", "must be an object with a `url`.")
    if delivery.get("mode", "webhook") != "webhook":
        raise MCPError(_UNSUPPORTED, "Only the webhook mode is offered.", {"feature": "deliveryMode"})
    if not isinstance(arguments, dict) or not isinstance(new := arguments.get("new", False), bool):
        raise invalid("arguments", "must be an object, in which `new` is true or false.")
    token = AS.pick(given) if isinstance(given := arguments.get("as"), str) else None
    binding = caller.binding(caller.app(), token)
    if binding is None:
        raise Refusal(
            "unauthorized", "This chat is not connected. Call switchboard_connect, and pass the token as `as`."
        )
    return _Request(binding, delivery["url"], new)


def _secret_in(params: _Params) -> str:
    secret = params.delivery.get("secret")
    with contextlib.suppress(ValueError):
        if isinstance(secret, str) and secret.startswith("whsec_"):
            key = base64.b64decode(secret.removeprefix("whsec_").rstrip("=") + "==")
            if 24 <= len(key) <= 64:
                return f"whsec_{base64.b64encode(key).decode()}"
    raise invalid("delivery.secret", "must be whsec_ and then 24 to 64 bytes in Base64.")


def _life_in(params: _Params) -> timedelta:
    wanted = _MOST_MS if params.ttl_ms is None else params.ttl_ms
    if type(wanted) not in (int, float):
        raise invalid("ttlMs", "must be a number of milliseconds, or null.")
    return timedelta(milliseconds=min(max(wanted, _LEAST_MS), _MOST_MS))


def _verify(request: _Request, secret: str) -> None:
    what = "That is too many new subscriptions."
    count_against(f"subscriptions:{request.binding.agent.owner_id}", most=_VERIFICATIONS_A_MINUTE, what=what)
    check_url(request.url, "delivery.url")
    try:
        if echoes_challenge(request.url, subscription_id=request.key, secret=secret):
            return
        reason = "challenge_failed"
    except Failure as failure:
        by_status = {"HTTP 4": "http_4xx", "HTTP 5": "http_5xx", "HTTP 3": "challenge_failed"}
        reason = _REASONS.get(failure.cause) or by_status.get(failure.detail[:6], "connection_refused")
    raise MCPError(
        _CALLBACK_FAILED, "The callback did not echo the challenge, so nothing is sent to it.", {"reason": reason}
    )


async def _slowly(work: Callable[[], T]) -> T:
    def run() -> T:
        leave_quick_thread()
        return work()

    return await in_database(run)


async def _list(caller: Caller, params: _Params) -> Json:
    return {"events": [_WAKE]}


async def _subscribe(caller: Caller, params: _Params) -> Json:
    request = await _slowly(lambda: _read(caller, params))
    secret, life, key = _secret_in(params), _life_in(params), request.key
    if await _slowly(lambda: subscriptions.needs_verifying(request.binding.agent, key, new=request.new)):
        await asyncio.get_running_loop().run_in_executor(_threads, _verify, request, secret)
    until = await _slowly(
        lambda: subscriptions.subscribe(
            binding=request.binding, key=key, url=request.url, secret=secret, life=life, new=request.new
        )
    )
    return {"id": key, "refreshBefore": iso(until), "cursor": None, "truncated": False}


async def _unsubscribe(caller: Caller, params: _Params) -> Json:
    request = await _slowly(lambda: _read(caller, params))
    if not await _slowly(lambda: subscriptions.unsubscribe(agent=request.binding.agent, key=request.key)):
        raise MCPError(_NOT_FOUND, "There is no such subscription.", {"kind": "subscription"})
    return {}


def _presenting(work: Callable[[Caller, _Params], Awaitable[Json]]) -> Callable[..., Awaitable[Json]]:
    async def handle(context: ServerRequestContext[Any], params: _Params) -> Json:
        assert context.request is not None
        try:
            return await work(context.request.scope["caller"], params)
        except (Refusal, NoApp, DatabaseError) as error:
            refusal = (
                error if isinstance(error, Refusal) else signed_out() if isinstance(error, NoApp) else unavailable()
            )
            raise MCPError(_CODES.get(refusal.code, _FORBIDDEN), refusal.message, {"code": refusal.code}) from None

    return handle


async def _advertise(ctx: ServerRequestContext[Any], call_next: CallNext) -> Any:
    """Added to the finished reply, because the SDK leaves out a capability that it does not know."""
    result = await call_next(ctx)
    if ctx.method == "server/discover" and isinstance(result, dict):
        return {**result, "capabilities": {**result["capabilities"], "events": {}}}
    return result


def add_events(server: Server[Any]) -> None:
    for method, work in {"list": _list, "subscribe": _subscribe, "unsubscribe": _unsubscribe}.items():
        server.add_request_handler(f"events/{method}", _Params, _presenting(work))
    server.middleware.append(_advertise)
