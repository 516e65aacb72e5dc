"""MCP over Streamable HTTP, at `/mcp`, `/mcp/t/<App token>` and `/mcp/t/<App token>/<Agent token>`.

The SDK handles the protocol, with two exceptions. Its parser rejects a whole message for one unpaired surrogate,
so tool arguments go around it. And for a pre-2026 tool call it would start a session's worth of tasks that outlive
a disconnect, so such a call, when well formed, is answered here.
"""

import json
import re
from dataclasses import replace
from typing import Any, NoReturn

from django.db import Error as DatabaseError
from mcp_types import CLIENT_INFO_META_KEY, HEADER_MISMATCH, INVALID_REQUEST, PARSE_ERROR, PROTOCOL_VERSION_META_KEY
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.types import Message, Receive, Scope, Send

from core import asgi, limits
from core.database import in_database
from core.hub import hub
from core.origins import origin_for
from core.refusals import Refusal, unavailable
from core.sizes import check_before_parsing, levels_of
from mcp_gateway.callers import Caller, NoApp
from mcp_gateway.dispatch import ToolCall, cancellation_topic
from mcp_gateway.server import SdkApplication
from mcp_gateway.tools import TOOLS
from runtime.plugin import sealing

_PATH = re.compile(r"/mcp(?:/t/([^/]+)(?:/([^/]+))?)?/?")


class McpApplication:
    def __init__(self) -> None:
        self._sdk = SdkApplication()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._serve(scope, receive, send)
        except NoApp:
            await _challenge(send, asgi.headers_of(scope)["host"])
        except DatabaseError:
            await asgi.send_json(send, 503, unavailable().as_json(), {"retry-after": "5"})
        except asgi.HttpError as error:
            await asgi.send_json(send, error.status, error.body)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, path = asgi.headers_of(scope), _PATH.fullmatch(scope["path"])
        asgi.check_host_and_origin(headers)
        if path is None:
            raise asgi.error(404, "not_found", "No such address. MCP is at /mcp.")
        host = headers["host"]
        caller = Caller(host, path[1], path[2] or "") if path[1] else Caller.with_bearer(host, asgi.bearer(headers))
        body = await asgi.read_body(receive)
        try:
            message = _parse(body) if scope["method"] == "POST" else {}
        except asgi.HttpError:
            await in_database(caller.app)
            raise
        method, params = message.get("method"), _object(message.get("params"))
        name, meta = params.get("name"), _object(params.get("_meta"))
        tool = TOOLS.get(name) if method == "tools/call" and isinstance(name, str) else None
        is_older = headers.get("mcp-protocol-version", "2025-03-26") in HANDSHAKE_PROTOCOL_VERSIONS
        mismatched = is_older and meta.get(PROTOCOL_VERSION_META_KEY) not in (None, *HANDSHAKE_PROTOCOL_VERSIONS)

        if tool and is_older and not mismatched and _is_well_formed(message, headers):
            call = ToolCall(caller, tool, _unsealed(params.get("arguments"), headers), message["id"])
            reply = call.result()
            result = await (asgi.unless_disconnected(receive, reply) if call.ends_with_its_client else reply)
            await asgi.send_json(send, 200, {"jsonrpc": "2.0", "id": message["id"], "result": result})
            return

        client = _object(params.get("clientInfo") or meta.get(CLIENT_INFO_META_KEY))
        try:
            app = await in_database(replace(caller, client_name=str(client.get("name", ""))).app)
        except DatabaseError:
            if not tool:  # which goes on to fail as a tool does, in words for the model
                raise
        if mismatched:
            problem = "The MCP-Protocol-Version header must name the version that `_meta` does."
            raise _rpc_error(message.get("id"), HEADER_MISMATCH, problem)
        if method == "notifications/cancelled":
            await in_database(lambda: hub.announce(cancellation_topic(app.id, params.get("requestId"))))
        scope = {**scope, "caller": caller}
        if method == "tools/call":
            scope["arguments"] = _unsealed(params.pop("arguments", None), headers)
            body = json.dumps(message).encode()
        await self._sdk(scope, _replaying(body, receive), send)


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _unsealed(arguments: object, headers: dict[str, str]) -> object:
    """The Claude Code plugin passes `as` encrypted."""
    key, given = headers.get(sealing.HEADER), _object(arguments).get("as")
    return _object(arguments) | {"as": sealing.unseal(key, given)} if key and isinstance(given, str) else arguments


def _is_well_formed(message: dict[str, Any], headers: dict[str, str]) -> bool:
    return (
        message.get("jsonrpc") == "2.0"
        and type(message.get("id")) in (int, str)
        and headers.get("content-type", "").lower().startswith("application/json")
    )


def _not_json(constant: str) -> NoReturn:
    raise ValueError(constant)


def _parse(body: bytes) -> dict[str, Any]:
    try:
        check_before_parsing(body)
        message = json.loads(body.decode(), parse_constant=_not_json)
    except ValueError:
        raise _rpc_error(None, PARSE_ERROR, "The body is not JSON in UTF-8. Send one JSON-RPC message.") from None
    except RecursionError:
        raise _too_deep(None) from None
    request, depth = _object(message), levels_of(message)
    if depth is None and request.get("method") == "tools/call" and (params := _object(request.get("params"))):
        # A tool refuses its own arguments, in words for the model.
        depth = levels_of(request | {"params": params | {"arguments": None}})
    if depth is None:
        problem = f"A request may hold {limits.JSON_VALUES:,} JSON values at most. Send fewer."
        raise _rpc_error(request.get("id"), INVALID_REQUEST, problem)
    if depth > limits.JSON_DEPTH:
        raise _too_deep(request.get("id"))
    return request


def _too_deep(request_id: object) -> asgi.HttpError:
    return _rpc_error(request_id, INVALID_REQUEST, f"JSON may nest {limits.JSON_DEPTH} deep at most. Flatten it.")


def _rpc_error(request_id: object, code: int, message: str) -> asgi.HttpError:
    request_id = request_id if type(request_id) in (int, str) else None
    return asgi.HttpError(400, {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}})


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


async def _challenge(send: Send, host: str) -> None:
    metadata = f"{origin_for(host)}/.well-known/oauth-protected-resource/mcp"
    message = "No valid App. Sign in from your AI app, or add an App in Switchboard and use its URL."
    challenge = {"www-authenticate": f'Bearer resource_metadata="{metadata}", scope="mcp"'}
    await asgi.send_json(send, 401, Refusal("unauthorized", message).as_json(), challenge)
