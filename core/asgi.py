"""The little that the Agents' routes need of ASGI. They bypass Django's request cycle, which holds a thread."""

import asyncio
import json
from collections.abc import Awaitable
from typing import TypeVar

from starlette.types import Receive, Scope, Send

from core import limits
from core.origins import is_our_host, is_our_origin
from core.refusals import Refusal, body_too_large

T = TypeVar("T")


class HttpError(Exception):
    def __init__(self, status: int, body: object) -> None:
        self.status, self.body = status, body


def headers_of(scope: Scope) -> dict[str, str]:
    return {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}


def bearer(headers: dict[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def error(status: int, code: str, message: str) -> HttpError:
    return HttpError(status, Refusal(code, message).as_json())


_EXTENSIONS = ("chrome-extension://", "moz-extension://", "safari-web-extension://")


def check_host_and_origin(headers: dict[str, str]) -> None:
    """Keeps out web pages that reach a private server through DNS rebinding."""
    if not is_our_host(headers.get("host", "")):
        raise error(421, "wrong_host", "This server does not answer to that name. Set SWITCHBOARD_SITE_URL to it.")
    is_extension = headers.get("origin", "").startswith(_EXTENSIONS)  # no page can have such an origin
    if "origin" in headers and not (is_extension or is_our_origin(headers["origin"], headers["host"])):
        raise error(403, "wrong_origin", "Other sites' pages may not call this server. Use an MCP client.")


async def read_body(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        body += message.get("body", b"")
        if len(body) > limits.BODY_BYTES:
            raise HttpError(413, body_too_large().as_json())
        if not message.get("more_body"):
            return bytes(body)


async def send_json(send: Send, status: int, body: object, headers: dict[str, str] | None = None) -> None:
    content = json.dumps(body, separators=(",", ":")).encode()
    fields = {"content-type": "application/json", "content-length": str(len(content)), "cache-control": "no-store"}
    encoded = [(name.encode(), value.encode()) for name, value in (fields | (headers or {})).items()]
    await send({"type": "http.response.start", "status": status, "headers": encoded})
    await send({"type": "http.response.body", "body": content})


async def unless_disconnected(receive: Receive, work: Awaitable[T]) -> T:
    """Cancels the request's task if its client goes away. The body must have been read."""
    task, disconnect = asyncio.current_task(), asyncio.ensure_future(receive())
    assert task

    def cancel(_: object) -> None:
        task.cancel()

    disconnect.add_done_callback(cancel)
    try:
        return await work
    finally:
        disconnect.remove_done_callback(cancel)
        disconnect.cancel()
