"""One request's way through the SDK's JSON-RPC dispatcher, with keep-alives, and none of its exceptions' words."""

import json

from a2a.server.routes import create_jsonrpc_routes
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from a2a_gateway.guests.door import as_refusal
from a2a_gateway.guests.handler import KEEP_ALIVE_SECONDS, GuestHandler
from core import asgi, limits
from core.sizes import Json, check_before_parsing, levels_of
from federation.guests.models import Guest

_PARSE_ERROR, _INVALID_REQUEST, _INTERNAL_ERROR = -32700, -32600, -32603
_IN_PLACE_OF_THE_SDKS = {
    _PARSE_ERROR: "The body is not JSON in UTF-8. Send one JSON-RPC 2.0 request.",
    _INVALID_REQUEST: "The body is not one JSON-RPC 2.0 request. It needs `jsonrpc`, `id`, `method` and `params`.",
    -32601: "A2A 1.0 has no such method. Begin with SendMessage; the methods of 0.3 are not served.",
    -32602: "`params` does not fit this method. Check its fields' types against A2A 1.0.",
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


async def serve(guest: Guest, body: bytes, scope: Scope, receive: Receive, send: Send) -> None:
    async def body_again() -> Message:
        return {"type": "http.request", "body": body}

    reply = _Reply(send)
    if error := _too_intricate(body):
        await reply.finish({"jsonrpc": "2.0", "id": None, "error": error})
        return
    (route,) = create_jsonrpc_routes(GuestHandler(guest, reply.keep_alive), "/")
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
        return None
    most = f"{limits.JSON_VALUES:,} JSON values, nested {limits.JSON_DEPTH} deep"
    return {"code": _INVALID_REQUEST, "message": f"A request may hold {most}. Send larger data as a file."}


def _in_our_words(reply: Json) -> Json:
    error = reply.get("error")
    if error and error["code"] in _IN_PLACE_OF_THE_SDKS:
        details = error.get("data")
        is_a_refusal = isinstance(details, list) and "code" in details[0].get("metadata", {})
        if not is_a_refusal:
            reply["error"] = {"code": error["code"], "message": _IN_PLACE_OF_THE_SDKS[error["code"]]}
    return reply
