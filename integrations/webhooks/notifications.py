"""Queues the events of prompts and calls, sends every event, and keeps each webhook's health."""

import json
from collections.abc import Collection
from functools import partial
from typing import Any

from django.conf import settings
from django.utils import timezone

from accounts.events import OPERATOR, record_event
from accounts.models import person_topic
from agents.models import Agent
from calls.models import Call
from core.hub import hub
from core.id_lists import listed
from core.saving import save_fields
from core.secrets import decrypt
from core.sizes import Json
from integrations.prompts import prompt_url
from integrations.webhooks.audit import keep_waiting, rewind
from integrations.webhooks.client import send_event, send_webhook
from integrations.webhooks.models import Webhook, WebhookEvent, agent_fields, live_webhooks
from integrations.webhooks.subscriptions import live_subscriptions
from integrations.webhooks.wakes import is_still_needed, lock_owner, match_agents_to_webhooks
from outbox.failures import Failure
from outbox.kinds import Kind, Send
from outbox.models import Message, id_in
from outbox.queue import enqueue
from switchboard_operator.models import Prompt


def queue_opened(prompts: list[Prompt]) -> None:
    _queue_prompt_events(WebhookEvent.PROMPT_OPENED, [each.id for each in prompts], {each.owner_id for each in prompts})


def queue_closed(prompt_ids: list[int], owner_ids: set[int]) -> None:
    _queue_prompt_events(WebhookEvent.PROMPT_CLOSED, prompt_ids, owner_ids)


def queue_call_ended(call: Call, agents: Collection[Agent]) -> None:
    """For Agents that are now off the call. It gives no reason, which could betray a block or a declined ring."""
    url = f"{settings.SITE_URL}/calls/{call.public_id}/"
    messages = (
        webhook.message(WebhookEvent.CALL_ENDED, {"call_id": call.public_id, **agent_fields(agent), "url": url})
        for webhook in _subscribed(WebhookEvent.CALL_ENDED, {agent.owner_id for agent in agents})
        for agent in agents
        if webhook.covers(agent)
    )
    enqueue(*messages)


def _subscribed(event: WebhookEvent, owner_ids: Collection[int]) -> list[Webhook]:
    return [each for each in live_webhooks().filter(owner_id__in=owner_ids) if event in each.events]


def _queue_prompt_events(event: WebhookEvent, prompt_ids: list[int], owner_ids: set[int]) -> None:
    webhooks = _subscribed(event, owner_ids)
    if not webhooks:
        return
    loaded = Prompt.objects.filter(id__in=listed(prompt_ids)).select_related("agent", "asker", "call")
    messages = (
        webhook.message(event, _about_prompt(prompt), at=prompt.closed_at or prompt.created_at)
        for prompt in loaded.order_by("id")
        for webhook in webhooks
        if _is_told_of(webhook, prompt)
    )
    enqueue(*messages)


def _is_told_of(webhook: Webhook, prompt: Prompt) -> bool:
    if prompt.agent.is_outsider:  # its secret or budget is the matter of an owner here, and of no one Agent of theirs
        return webhook.owner_id == prompt.owner_id and webhook.agent_id is None
    return webhook.covers(prompt.agent)


def _about_prompt(prompt: Prompt) -> Json:
    return {
        "prompt_id": prompt.public_id,
        "kind": prompt.kind,
        **agent_fields(prompt.agent),
        "from": prompt.asker.address,
        "call_id": prompt.call.public_id if prompt.call else None,
        "state": prompt.state,
        "decision": prompt.decision or None,
        "url": prompt_url(prompt),
    }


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
    hub.announce(person_topic(owner.id))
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


KIND = Kind(_compose, on_sent=_on_sent, on_failed=_on_failed, label=lambda message: message.data["type"])
