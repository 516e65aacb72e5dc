"""The events that are queued in the transaction that causes them. None holds anything that anyone wrote."""

from collections.abc import Collection

from django.conf import settings

from agents.models import Agent
from calls.models import Call
from core.id_lists import listed
from core.sizes import Json
from integrations.prompts import prompt_url
from integrations.webhooks.models import Webhook, WebhookEvent, agent_fields, live_webhooks
from outbox.queue import enqueue
from switchboard_operator.models import Prompt


def _subscribed(event: WebhookEvent, owner_ids: Collection[int]) -> list[Webhook]:
    return [each for each in live_webhooks().filter(owner_id__in=owner_ids) if event in each.events]


def queue_prompts_opened(prompts: list[Prompt]) -> None:
    _queue_prompt_events(WebhookEvent.PROMPT_OPENED, [each.id for each in prompts], {each.owner_id for each in prompts})


def queue_prompts_closed(prompt_ids: list[int], owner_ids: set[int]) -> None:
    _queue_prompt_events(WebhookEvent.PROMPT_CLOSED, prompt_ids, owner_ids)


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
