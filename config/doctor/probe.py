"""The server's half: tells the doctor how its request arrived, on the very paths that clients use."""

import hmac
from typing import Any

from django.conf import settings
from starlette.types import Receive, Scope, Send

from core import asgi
from core.tokens import hash_with

HEADER = "switchboard-doctor"
AUTHORIZATION = "Bearer not-a-token"
_PATHS = ("/healthz", "/mcp", "/ws/")


def signed(nonce: str) -> str:
    return f"{nonce}.{hash_with(settings.SECRET_KEY, 'doctor asks', nonce)}"


def proof(nonce: str) -> str:
    return hash_with(settings.SECRET_KEY, "doctor is answered", nonce)


def is_probe(scope: Scope) -> bool:
    return scope.get("path") in _PATHS and any(name == HEADER.encode() for name, _ in scope["headers"])


async def answer(scope: Scope, receive: Receive, send: Send) -> None:
    """Comes before the check of Host, so that it can report a wrong one. Only the key's holder learns anything."""
    headers = asgi.headers_of(scope)
    nonce = headers[HEADER].partition(".")[0]
    has_key = hmac.compare_digest(headers[HEADER].encode(), signed(nonce).encode())
    if scope["type"] == "websocket":
        await receive()
        if has_key:
            await send({"type": "websocket.accept"})
        await send({"type": "websocket.close"})
    elif has_key:
        await asgi.send_json(send, 200, {"proof": proof(nonce), **_seen(scope, headers)})
    else:
        refusal = asgi.error(403, "other_key", "This server has another secret key. Run the doctor with its settings.")
        await asgi.send_json(send, refusal.status, refusal.body)


def _seen(scope: Scope, headers: dict[str, str]) -> dict[str, Any]:
    forwarded = b",".join(value for name, value in scope["headers"] if name == b"x-forwarded-for").decode("latin-1")
    return {
        "host": headers.get("host", ""),
        "forwarded_proto": headers.get("x-forwarded-proto", ""),
        "forwarded_for": [address.strip() for address in forwarded.split(",")] if forwarded else [],
        "peer": (scope.get("client") or [""])[0],
        "authorization_arrived": headers.get("authorization") == AUTHORIZATION,
        "site_url": settings.SITE_URL if settings.SITE_URL_IS_SET else "",
        "proxies": settings.ALLAUTH_TRUSTED_PROXY_COUNT,
    }
