"""Posts a signed message, as the Standard Webhooks specification describes."""

import base64
import secrets
from collections.abc import Mapping, Sequence

from django.utils import timezone
from standardwebhooks import Webhook

from outbox import http
from outbox.failures import Reply, failure_for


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
