"""Web Push: a person's browsers, and sending one message to one of them."""

import base64
import functools
import json
from email.utils import parseaddr
from urllib.parse import urlsplit

import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.conf import settings
from django.http.request import validate_host
from django.utils.translation import gettext as _
from py_vapid import Vapid
from pywebpush import WebPushException, webpush

from accounts.models import Person
from core import limits
from core.origins import is_loopback
from core.refusals import Refusal, invalid
from core.tokens import keyed_hash
from switchboard_operator.models import PushSubscription

_MOST = 10
_TIMEOUT_SECONDS = 5


class SubscriptionGone(Exception):
    """The push service says that retrying will not help."""


@functools.cache
def _key() -> ec.EllipticCurvePrivateKey:
    # Derived, so every process has it and nothing more needs a backup. 248 bits are below the curve's order.
    return ec.derive_private_key(int(keyed_hash("vapid")[:62], 16) + 1, ec.SECP256R1())


def public_key() -> str:
    point = _key().public_key().public_bytes(serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint)
    return base64.urlsafe_b64encode(point).decode().rstrip("=")


def _is_push_service(endpoint: str) -> bool:
    """An endpoint comes from a user, and this server posts to it, so only known hosts will do."""
    try:
        parts = urlsplit(endpoint)
    except ValueError:
        return False
    host = parts.hostname or ""
    plain = endpoint.isascii() and endpoint.isprintable() and not set("@\\") & set(parts.netloc)
    return plain and validate_host(host, settings.PUSH_HOSTS) and (parts.scheme == "https" or is_loopback(host))


def _decoded(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")


def subscribe(*, person: Person, endpoint: str, p256dh: str, auth: str) -> None:
    if len(endpoint) > 2000 or not _is_push_service(endpoint):
        raise invalid("endpoint", _("is not at a known push service. The server's SWITCHBOARD_PUSH_HOSTS can add one."))
    try:
        ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), _decoded(p256dh))
        usable = len(_decoded(auth)) == 16 and (p256dh + auth).isprintable() and len(p256dh + auth) < 120
    except ValueError:
        usable = False
    if not usable:
        raise invalid("keys", _("are not a browser's push keys. Turn notifications off and on again."))
    if person.push_subscriptions.exclude(endpoint=endpoint).count() >= _MOST:
        raise Refusal(
            "too_many",
            _("%(count)d browsers get your notifications already. Turn them all off first.") % {"count": _MOST},
        )
    PushSubscription.objects.update_or_create(
        endpoint=endpoint, defaults={"person": person, "p256dh": p256dh, "auth": auth}
    )


def send_push(subscription: PushSubscription, title: str, body: str) -> None:
    if not _is_push_service(subscription.endpoint):
        raise SubscriptionGone
    with requests.Session() as session:
        session.max_redirects = 0
        try:
            webpush(
                {"endpoint": subscription.endpoint, "keys": {"p256dh": subscription.p256dh, "auth": subscription.auth}},
                json.dumps({"title": title, "body": body}),
                vapid_private_key=Vapid(_key()),
                vapid_claims={"sub": f"mailto:{parseaddr(settings.DEFAULT_FROM_EMAIL)[1]}"},
                ttl=int(limits.PROMPT_LIFE.total_seconds()),
                timeout=_TIMEOUT_SECONDS,
                headers={"Urgency": "high"},
                requests_session=session,
            )
        except WebPushException as error:
            if error.response is not None and error.response.status_code in (404, 410):
                raise SubscriptionGone from None
            raise
