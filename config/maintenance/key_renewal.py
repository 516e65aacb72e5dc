"""Replaces the keyring's lasting keys after a leak, and carries over what can be. No server may be running."""

from collections.abc import Callable
from typing import Any

from allauth.idp.oidc.models import Token
from allauth.mfa.models import Authenticator
from django.contrib.sessions.models import Session
from django.db import models, transaction
from django.utils import timezone

from accounts.invitations import open_invitations
from accounts.keyring import replace_lasting_keys
from accounts.partners import Partnership, live_partnerships
from calls.models import Line
from core.keys import TWO_FACTOR
from core.secrets import decrypt, encrypt
from federation.guests.models import GuestTask
from federation.partners.credentials import rotate_credentials
from federation.services.models import Service
from integrations.push.models import PushSubscription
from integrations.slack.models import SlackApp
from integrations.webhooks.models import Webhook
from membership.emails.models import EmailLink
from membership.sign_in.models import Provider
from outbox.queue import forget

# Every column that holds what `core.secrets.encrypt` gave. One that is left out could never be read again.
_ENCRYPTED: dict[type[models.Model], tuple[str, ...]] = {
    Partnership: ("our_token", "next_token"),
    Provider: ("secret",),
    Service: ("token",),
    SlackApp: ("encrypted_token", "encrypted_signing_secret"),
    Webhook: ("secret", "old_secret"),
}
_BATCH = 200


@transaction.atomic
def renew_keys() -> None:
    stored = {model: list(model._base_manager.all()) for model in _ENCRYPTED}
    authenticators = list(Authenticator.objects.all())
    tokens = Token.objects.valid().exclude(user=None).select_related("user")
    grants = [token for token in tokens if token.check_user_auth_hash()]
    _convert(stored, authenticators, decrypt)

    replace_lasting_keys()

    _convert(stored, authenticators, encrypt)
    for model, rows in stored.items():
        model._base_manager.bulk_update(rows, _ENCRYPTED[model], batch_size=_BATCH)
    Authenticator.objects.bulk_update(authenticators, ["data"], batch_size=_BATCH)
    for token in grants:  # stored only as digests, so the leak gave none away
        token.set_user_auth_hash()
    Token.objects.bulk_update(grants, ["data"], batch_size=_BATCH)
    _end_what_the_old_keys_made()
    _forget_fingerprints()


def _convert(stored: dict[type[models.Model], list[Any]], authenticators: list[Any], how: Callable[..., str]) -> None:
    for model, rows in stored.items():
        for row in rows:
            for column in _ENCRYPTED[model]:
                if value := getattr(row, column):
                    setattr(row, column, how(value))
    for each in authenticators:
        each.data |= {name: how(each.data[name], TWO_FACTOR) for name in ("secret", "seed") if name in each.data}


def _end_what_the_old_keys_made() -> None:
    Session.objects.all().delete()
    EmailLink.objects.all().delete()
    forget(*(browser.destination for browser in PushSubscription.objects.all()))
    PushSubscription.objects.all().delete()
    open_invitations().update(expires_at=timezone.now())
    for partnership in live_partnerships().exclude(url="").order_by("id"):
        rotate_credentials(partnership=partnership, by=None)


def _forget_fingerprints() -> None:
    """With none, anything under a used key is a repeat. With an old one, a true repeat would be refused."""
    Line.objects.exclude(fingerprint="").update(fingerprint="")
    for task in GuestTask.objects.filter(unsaid__has_key="fingerprint"):
        task.unsaid = {**(task.unsaid or {}), "fingerprint": ""}
        task.save(update_fields=["unsaid"])
