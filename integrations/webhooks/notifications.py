"""Turns a queued message into a request, and keeps each webhook's health."""

import json
from functools import partial
from typing import Any

from django.utils import timezone

from accounts.events import OPERATOR, record_event
from core.saving import save_fields
from core.secrets import decrypt
from integrations.webhooks.audit import keep_waiting, rewind
from integrations.webhooks.client import send_event, send_webhook
from integrations.webhooks.models import Webhook, WebhookEvent, live_webhooks
from integrations.webhooks.subscriptions import live_subscriptions
from integrations.webhooks.wakes import is_still_needed, lock_owner, match_agents_to_webhooks
from outbox.failures import Failure
from outbox.kinds import Kind, Send
from outbox.models import Message, id_in


def _webhook_for(message: Message) -> Webhook | None:
    return live_webhooks().select_related("subscription").filter(id=id_in(message.destination)).first()


def _is_wanted(webhook: Webhook, message: Message) -> bool:
    if message.data["type"] == WebhookEvent.AUDIT:
        return webhook.owner.may_audit
    return message.data["type"] != WebhookEvent.AGENT_WAKE or is_still_needed(message)


def _compose(messages: list[Message]) -> Send | None:
    (message,) = messages
    webhook = _webhook_for(message)
    if webhook is None or not _is_wanted(webhook, message):
        return None
    secrets = [webhook.secret, webhook.old_secret] if webhook.signs_twice else [webhook.secret]
    signing: dict[str, Any] = {"message_id": message.public_id, "signed_with": [decrypt(each) for each in secrets]}
    if not hasattr(webhook, "subscription"):
        body = json.dumps(message.data, separators=(",", ":")).encode()
        return partial(send_webhook, webhook.url, body=body, **signing)
    if not live_subscriptions().filter(webhook=webhook).exists():
        return None
    return partial(send_event, webhook.url, subscription_id=webhook.subscription.key, event=message.data, **signing)


def _note_health(message: Message, *, is_failing: bool, is_gone: bool = False) -> None:
    webhook = _webhook_for(message)
    if webhook is None or (webhook.is_failing == is_failing and not is_gone):
        return
    owner = lock_owner(webhook.owner_id)
    save_fields(webhook, is_failing=is_failing, disabled_at=timezone.now() if is_gone else None)
    match_agents_to_webhooks(owner.id)
    if is_gone:
        rewind(webhook)
        record_event(
            organisation_id=owner.organisation_id,
            actor=OPERATOR,
            kind="webhook.disabled",
            subject=owner.email,
            webhook=webhook.public_id,
            host=webhook.host,
        )


def _on_sent(messages: list[Message], reply: object) -> None:
    _note_health(messages[0], is_failing=False)


def _on_failed(messages: list[Message], failure: Failure) -> None:
    _note_health(messages[0], is_failing=True, is_gone=failure.gone)
    keep_waiting(messages[0].destination)


WEBHOOK = Kind(_compose, on_sent=_on_sent, on_failed=_on_failed, label=lambda message: message.data["type"])
