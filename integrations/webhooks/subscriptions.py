"""MCP Events: a chat's own subscription to `agent.wake`. It is a webhook that counts as the Agent's Monitor."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from agents.identity import lock_agent
from agents.models import Agent, Binding
from calls.monitors import check_may_subscribe, monitor_of, note_subscription
from core.saving import save_fields
from core.secrets import decrypt, encrypt
from integrations.webhooks.endpoints import delete_with_queue
from integrations.webhooks.models import Subscription, Webhook, WebhookEvent
from integrations.webhooks.wakes import lock_owner, match_agents_to_webhooks
from outbox.queue import forget, retry_now

_OLD_SECRET_LIFE = timedelta(minutes=10)


def live_subscriptions() -> QuerySet[Subscription]:
    """One ends with whatever would end a Monitor: its deadline, a Stop, Reconnect, revocation or suspension."""
    return Subscription.objects.filter(
        app__revoked_at=None,
        agent__suspended_at=None,
        agent__token_digest=F("token_digest"),
        agent__monitor__deadline__gt=timezone.now(),
        agent__monitor__subscribed_until__gt=timezone.now(),
    )


def needs_verifying(agent: Agent, key: str, *, new: bool) -> bool:
    """Whether its address has yet to prove that it wants wakes. Refuses what `subscribe` would, before any request."""
    is_refresh = Subscription.objects.filter(agent=agent, key=key).exists()
    check_may_subscribe(monitor_of(agent), new=new and not is_refresh)
    return not is_refresh


@transaction.atomic
def subscribe(*, binding: Binding, key: str, url: str, secret: str, life: timedelta, new: bool) -> datetime:
    """Gives the time by which it must be refreshed. An Agent has one subscription, so another `key` replaces it."""
    lock_owner(binding.agent.owner_id)
    agent = lock_agent(binding.agent)
    subscription = Subscription.objects.filter(agent=agent, key=key).select_related("webhook").first()
    # A refresh repeats `new`, and must not renew the deadline by it.
    may_renew = new and subscription is None
    if subscription is None:
        delete_with_queue(Webhook.objects.filter(subscription__agent=agent))
        webhook = Webhook.objects.create(
            owner_id=agent.owner_id, agent=agent, url=url, events=[WebhookEvent.AGENT_WAKE], secret=encrypt(secret)
        )
        Subscription.objects.create(
            agent=agent, key=key, webhook=webhook, app=binding.app, token_digest=binding.agent.token_digest or ""
        )
    else:
        _refresh(subscription.webhook, secret)
    match_agents_to_webhooks(agent.owner_id)
    return note_subscription(agent=agent, until=timezone.now() + life, new=may_renew)


def _refresh(webhook: Webhook, secret: str) -> None:
    if decrypt(webhook.secret) != secret:
        until = timezone.now() + _OLD_SECRET_LIFE
        save_fields(webhook, secret=encrypt(secret), old_secret=webhook.secret, old_secret_until=until)
    if webhook.disabled_at:
        save_fields(webhook, disabled_at=None, is_failing=False)
    retry_now(webhook.destination)


@transaction.atomic
def unsubscribe(*, agent: Agent, key: str) -> bool:
    """False if there was none."""
    lock_owner(agent.owner_id)
    agent = lock_agent(agent)
    if not delete_with_queue(Webhook.objects.filter(subscription__agent=agent, subscription__key=key)):
        return False
    match_agents_to_webhooks(agent.owner_id)
    note_subscription(agent=agent, until=timezone.now())
    return True


def end_lapsed_subscriptions() -> None:
    """The row stays, turned off, so that a late refresh is known for one."""
    lapsed = Subscription.objects.filter(webhook__disabled_at=None).exclude(id__in=live_subscriptions())
    for found in lapsed.select_related("agent")[:20]:
        with transaction.atomic():
            lock_owner(found.agent.owner_id)
            agent = lock_agent(found.agent)
            if subscription := lapsed.filter(id=found.id).select_related("webhook").first():
                save_fields(subscription.webhook, disabled_at=timezone.now())
                forget(subscription.webhook.destination)
                match_agents_to_webhooks(agent.owner_id)
                note_subscription(agent=agent, until=timezone.now())
