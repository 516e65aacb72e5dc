"""The draft MCP Events protocol's webhook mode: Standard Webhooks, with its own bodies and one more header."""

import hmac
import json
import secrets
from collections.abc import Sequence

from core.sizes import Json
from integrations.webhooks.client import send_webhook
from outbox.failures import Failure

_VERIFYING_SECONDS = 5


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
