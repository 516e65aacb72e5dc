"""Posts a signed message, as Standard Webhooks describes. MCP Events adds its own bodies and one header."""

import base64
import hmac
import json
import secrets
from collections.abc import Mapping, Sequence

from django.utils import timezone
from standardwebhooks import Webhook

from core.sizes import Json
from outbox import http
from outbox.failures import Failure, Reply, failure_for

_VERIFYING_SECONDS = 5


def new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def send_webhook(
    url: str,
    *,
    message_id: str,
    body: bytes,
    signed_with: Sequence[str],
    headers: Mapping[str, str] | None = None,
    seconds: float | None = None,
) -> Reply:
    """Signs with each secret now, since a receiver refuses an old signature. Anything but 2xx raises `Failure`."""
    now = timezone.now()
    signed = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(Webhook(secret).sign(message_id, now, body) for secret in signed_with),
    }
    reply = http.request("POST", url, headers={**signed, **(headers or {})}, body=body, seconds=seconds)
    if not reply.ok:
        raise failure_for(reply)
    return reply


def echoes_challenge(url: str, *, subscription_id: str, secret: str) -> bool:
    """Whether the address wants this subscription. Raises `Failure` if it does not answer with a success."""
    challenge = secrets.token_urlsafe(24)
    reply = send_webhook(
        url,
        message_id=f"msg_verification_{secrets.token_hex(8)}",
        body=json.dumps({"type": "verification", "challenge": challenge}).encode(),
        signed_with=[secret],
        headers={"X-MCP-Subscription-Id": subscription_id},
        seconds=_VERIFYING_SECONDS,
    )
    echo = (reply.json_object() or {}).get("challenge")
    return isinstance(echo, str) and echo.isascii() and hmac.compare_digest(echo, challenge)


def send_event(url: str, *, subscription_id: str, message_id: str, event: Json, signed_with: Sequence[str]) -> None:
    """`event` is a webhook's body. No cursor is sent, since the Agent's inbox is what it catches up from."""
    body = {"eventId": message_id, "name": event["type"], "timestamp": event["timestamp"], "data": event["data"]}
    try:
        send_webhook(
            url,
            message_id=message_id,
            body=json.dumps({**body, "cursor": None}).encode(),
            signed_with=signed_with,
            headers={"X-MCP-Subscription-Id": subscription_id},
        )
    except Failure as failure:
        if failure.gone or failure.detail == "HTTP 413":  # here they refuse one event, and the subscription goes on
            raise Failure(failure.cause, failure.detail, permanent=True) from None
        raise
