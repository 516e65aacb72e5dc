"""Web Push: one encrypted message to one browser."""

import base64
import functools
import json
import re
import time
from collections.abc import Mapping
from email.utils import parseaddr

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.conf import settings
from django.http.request import validate_host

from core import limits
from core.origins import is_loopback
from core.tokens import keyed_hash
from outbox import http
from outbox.addresses import is_listed, parse_url
from outbox.failures import PERMANENT_STATUSES, Cause, Failure, failure_for

_SIGNATURE_SECONDS = 12 * 3600
_REAL_DOMAIN = re.compile(r"@.+\.(?!(?:local|localhost|invalid|internal|test)$)[a-z][\w-]+$", re.IGNORECASE)


@functools.cache
def _key() -> ec.EllipticCurvePrivateKey:
    # Derived, so every process has it and nothing more needs a backup. 248 bits are below the curve's order.
    return ec.derive_private_key(int(keyed_hash("vapid")[:62], 16) + 1, ec.SECP256R1())


def public_key() -> str:
    point = _key().public_key().public_bytes(serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint)
    return base64.urlsafe_b64encode(point).decode().rstrip("=")


def is_push_service(endpoint: str) -> bool:
    """An endpoint comes from a user, and this server posts to it, so only known hosts will do."""
    url = parse_url(endpoint) if endpoint.isascii() else None
    if url is None or url.userinfo or not validate_host(url.host, settings.PUSH_HOSTS):
        return False
    return url.scheme == "https" or is_loopback(url.host) or is_listed(url)


def _contact() -> str:
    """Whom a push service may write to. Apple refuses a push whose contact has no real domain."""
    sender = parseaddr(settings.DEFAULT_FROM_EMAIL)[1]
    return f"mailto:{sender if _REAL_DOMAIN.search(sender) else 'switchboard@example.com'}"


def send_push(endpoint: str, keys: Mapping[str, str], content: Mapping[str, str]) -> None:
    from py_vapid import Vapid  # these take a while to import, and only the worker needs them
    from pywebpush import WebPusher

    url = parse_url(endpoint)
    if url is None or not is_push_service(endpoint):
        raise Failure(Cause.ADDRESS, gone=True)
    origin = f"{url.scheme}://{url.netloc.decode()}"
    headers = Vapid(_key()).sign({"sub": _contact(), "aud": origin, "exp": int(time.time()) + _SIGNATURE_SECONDS})
    headers |= {"Content-Encoding": "aes128gcm", "TTL": str(int(limits.PROMPT_LIFE.total_seconds())), "Urgency": "high"}
    body = WebPusher({"endpoint": endpoint, "keys": dict(keys)}).encode(json.dumps(content).encode())["body"]
    reply = http.request("POST", endpoint, headers=headers, body=body, from_settings=True)
    if not reply.ok:
        raise failure_for(reply, permanent=PERMANENT_STATUSES, gone=(404, 410))
