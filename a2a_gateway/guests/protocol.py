"""One request's way through the SDK's JSON-RPC dispatcher, with keep-alives, and none of its exceptions' words."""

import json
import re

from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes import create_jsonrpc_routes
from a2a.types import AgentCard
from django.utils.http import http_date
from google.protobuf.json_format import MessageToDict, ParseDict
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from a2a_gateway.guests.door import as_refusal
from a2a_gateway.guests.handler import KEEP_ALIVE_SECONDS, GuestHandler
from core import asgi, limits
from core.origins import origin_for
from core.sizes import Json, check_before_parsing, levels_of
from core.tokens import digest
from federation.a2a import OLDER_VERSION, VERSION, agent_card
from federation.guests.models import Guest

_PARSE_ERROR, _INVALID_REQUEST, _INVALID_PARAMS, _INTERNAL_ERROR = -32700, -32600, -32602, -32603
_WRONG_CONTENT_TYPE = {"code": -32005, "message": "The body is not JSON. Send JSON-RPC, as application/json."}
_HOW = (
    "Your first message rings this Agent's owner. While a task is AUTH_REQUIRED a person is deciding, and no "
    "credential is needed: subscribe to it, or get it later. Later messages go on the same call. "
    "To hang up, cancel a task whose id is the contextId."
)
_IN_PLACE_OF_THE_SDKS = {
    _PARSE_ERROR: "The body is not JSON in UTF-8. Send one JSON-RPC 2.0 request.",
    _INVALID_REQUEST: "The body is not one JSON-RPC 2.0 request. It needs `jsonrpc`, `id`, `method` and `params`.",
    -32601: "A2A has no such method. Begin with SendMessage, or with message/send in 0.3.",
    _INVALID_PARAMS: "`params` does not fit this method. Check its fields' types against your version of A2A.",
    _INTERNAL_ERROR: "This could not be done just now. Try again, with the same `messageId`.",
}


class _Reply:
    """A JSON body that can begin before it is known, since JSON may begin with spaces."""

    def __init__(self, send: Send) -> None:
        self._send, self._has_begun = send, False

    async def keep_alive(self) -> None:
        if not self._has_begun:
            self._has_begun = True
            headers = [(b"content-type", b"application/json"), (b"cache-control", b"no-store")]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._send({"type": "http.response.body", "body": b" ", "more_body": True})

    async def finish(self, body: Json) -> None:
        if self._has_begun:
            await self._send({"type": "http.response.body", "body": json.dumps(body).encode()})
        else:
            await asgi.send_json(self._send, 200, body)


async def serve_card(guest: Guest, headers: dict[str, str], send: Send) -> None:
    """The SDK adds the fields that 0.3 reads. A client that says 1.0 is spared them, since its schema forbids them."""
    agent, url = guest.agent, origin_for(headers["host"]) + guest.path
    fields = agent_card(
        url=url,
        token_name="guest",
        media_types=["text/plain", "application/json", "*/*"],
        name=agent.name,
        description=agent.purpose or "An Agent on Switchboard.",
        version="1",
        capabilities={"streaming": True, "pushNotifications": False},
        skills=[{"id": "call", "name": f"Call {agent.name}", "description": _HOW, "tags": ["conversation"]}],
    )
    card = ParseDict(fields, AgentCard())
    card.supported_interfaces.add(url=url, protocol_binding="JSONRPC", protocol_version=OLDER_VERSION)
    shown = MessageToDict(card) if headers.get("a2a-version") == VERSION else agent_card_to_dict(card)
    etag = f'"{digest(json.dumps(shown, sort_keys=True))[:32]}"'
    caching = {
        "cache-control": "private, max-age=60",
        "vary": "A2A-Version",
        "etag": etag,
        "last-modified": http_date(),
    }
    if etag in headers.get("if-none-match", ""):
        fresh = [(name.encode(), value.encode()) for name, value in caching.items()]
        await send({"type": "http.response.start", "status": 304, "headers": fresh})
        await send({"type": "http.response.body"})
    else:
        await asgi.send_json(send, 200, shown, caching)


async def serve(guest: Guest, body: bytes, scope: Scope, receive: Receive, send: Send) -> None:
    async def body_again() -> Message:
        return {"type": "http.request", "body": body}

    reply = _Reply(send)
    if error := _too_intricate(body):
        if error["code"] == _PARSE_ERROR and asgi.headers_of(scope).get("content-type", "").startswith("text/"):
            error = _WRONG_CONTENT_TYPE
        await reply.finish({"jsonrpc": "2.0", "id": error.pop("id", None), "error": error})
        return
    (route,) = create_jsonrpc_routes(GuestHandler(guest, body, reply.keep_alive), "/", enable_v0_3_compat=True)
    try:
        response = await asgi.unless_disconnected(receive, route.endpoint(Request(scope, body_again)))
    except Exception as failure:  # the reply may have begun, so the door cannot give a status
        error = {"code": _INTERNAL_ERROR, "message": as_refusal(failure).message}
        await reply.finish({"jsonrpc": "2.0", "id": None, "error": error})
        return
    if isinstance(response, JSONResponse):
        await reply.finish(_in_our_words(json.loads(bytes(response.body))))
    else:  # a stream
        response.ping_interval = KEEP_ALIVE_SECONDS
        await response(scope, receive, send)


def _too_intricate(body: bytes) -> Json | None:
    """The SDK converts value by value, on the event loop."""
    try:
        check_before_parsing(body)
        message = json.loads(body)
        if isinstance(message, dict):
            str(message.get("id")).encode()  # half a surrogate pair could not be sent back
    except (ValueError, RecursionError):
        return {"code": _PARSE_ERROR, "message": _IN_PLACE_OF_THE_SDKS[_PARSE_ERROR]}
    if (depth := levels_of(message)) is not None and depth <= limits.JSON_DEPTH:
        if isinstance(message, dict) and re.search("[\ud800-\udfff]", json.dumps(message, ensure_ascii=False)):
            problem = "`params` holds half of a surrogate pair, as when an emoji is cut in two. Send whole characters."
            return {"id": message.get("id"), "code": _INVALID_PARAMS, "message": problem}
        return None
    most = f"{limits.JSON_VALUES:,} JSON values, nested {limits.JSON_DEPTH} deep"
    return {"code": _INVALID_REQUEST, "message": f"A request may hold {most}. Send larger data as a file."}


def _in_our_words(reply: Json) -> Json:
    error = reply.get("error")
    if error and error["code"] in _IN_PLACE_OF_THE_SDKS:
        details = error.get("data")
        facts = details[0].get("metadata", {}) if isinstance(details, list) else details  # 0.3 has them bare
        is_a_refusal = isinstance(facts, dict) and "code" in facts
        if not is_a_refusal:
            reply["error"] = {"code": error["code"], "message": _IN_PLACE_OF_THE_SDKS[error["code"]]}
    return reply
