"""What a person does with their webhooks."""

from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts.credentials import ALL_ACCESS_ENDS, Credential
from accounts.events import record_act
from accounts.models import EventLog, Organisation, Person
from accounts.people import check_still_signed_in
from agents.identity import access_agent
from calls.export_rows import Rows, rows_of, with_hosts
from core import limits
from core.rate_limits import count_against
from core.refusals import Refusal, invalid, unavailable
from core.saving import save_fields
from core.secrets import encrypt
from core.sizes import Json
from integrations.webhooks.client import new_secret
from integrations.webhooks.models import Subscription, Webhook, WebhookEvent
from integrations.webhooks.wakes import lock_owner, match_agents_to_webhooks
from outbox.addresses import check_url
from outbox.models import Message
from outbox.queue import enqueue, forget, retry_now

_TEST_EVENT = "webhook.test"  # sent on request, so nobody subscribes to it
_TESTS_A_MINUTE = 30
_TESTS_WAITING = 20


def webhooks_of(owner: Person) -> QuerySet[Webhook]:
    return owner.webhooks.filter(subscription=None).select_related("owner", "agent").order_by("-id")


def access_webhook(owner: Person, webhook_id: str) -> Webhook:
    webhook = webhooks_of(owner).filter(public_id=webhook_id).first()
    if webhook is None:
        raise Refusal("not_found", _("No such webhook. Settings lists yours."))
    return webhook


def waiting_tests(webhook: Webhook) -> QuerySet[Message]:
    return Message.objects.filter(destination=webhook.destination, subject=_TEST_EVENT).order_by("id")


def _checked_events(owner: Person, events: Collection[str]) -> list[str]:
    if not events or not set(events) <= set(WebhookEvent.values):
        problem = _("must list one or more of these: %(events)s.")
        raise invalid("events", problem % {"events": ", ".join(WebhookEvent.values)})
    if WebhookEvent.AUDIT in events and not owner.may_audit:
        raise Refusal("forbidden", _("Only admins and auditors may be sent audit events. Leave out audit.event."))
    return [each for each in WebhookEvent.values if each in events]


def create_webhook(
    *, owner: Person, url: str, events: Collection[str], agent: str | None = None
) -> tuple[Webhook, str]:
    """Gives its secret too. It may wait for DNS, so call it outside any transaction."""
    secret, events = new_secret(), _checked_events(owner, events)
    only_for = access_agent(owner, agent) if agent else None
    check_url(url)
    webhook = Webhook(owner=owner, agent=only_for, url=url, events=events, secret=encrypt(secret))
    with transaction.atomic():
        if not lock_owner(owner.id).is_active:
            raise unavailable()  # off-boarded this instant; the retry is told so
        if webhooks_of(owner).count() >= limits.WEBHOOKS_PER_PERSON:
            message = _("You have %(most)d webhooks, the limit. Delete one first.")
            raise Refusal("too_many", message % {"most": limits.WEBHOOKS_PER_PERSON})
        if WebhookEvent.AUDIT in events:
            webhook.audit_cursor = EventLog.objects.get(organisation_id=owner.organisation_id).chain_length
        webhook.save()
        match_agents_to_webhooks(owner.id)
        _record(webhook, "webhook.created", events=events)
        check_still_signed_in(owner)
    return webhook, secret


def _lock(webhook: Webhook) -> Webhook:
    """As it is now, or `not_found` if it was deleted meanwhile."""
    return access_webhook(lock_owner(webhook.owner_id), webhook.public_id)


def change_webhook(*, webhook: Webhook, **given: Any) -> Webhook:
    """Takes any of `url`, `events` and `agent`. It keeps its secret, and what waits goes to a new address at once."""
    owner = webhook.owner
    if "events" in given:
        given["events"] = _checked_events(owner, given["events"])
    if "agent" in given:
        given["agent"] = access_agent(owner, given["agent"]) if given["agent"] else None
    if "url" in given:
        check_url(given["url"])
    with transaction.atomic():
        webhook = _lock(webhook)
        if changes := {name: value for name, value in given.items() if value != getattr(webhook, name)}:
            if "url" in changes:
                changes |= {"disabled_at": None, "is_failing": False}
                retry_now(webhook.destination)
            if WebhookEvent.AUDIT not in changes.get("events", webhook.events):
                changes["audit_cursor"] = None
            elif webhook.audit_cursor is None:
                changes["audit_cursor"] = EventLog.objects.get(organisation_id=owner.organisation_id).chain_length
            save_fields(webhook, **changes)
            match_agents_to_webhooks(owner.id)
            _record(webhook, "webhook.changed", events=webhook.events)
    return webhook


@transaction.atomic
def rotate_secret(*, webhook: Webhook) -> str:
    """The secret that it replaces signs too for a day, so that the receiver can change over."""
    webhook, secret = _lock(webhook), new_secret()
    until = timezone.now() + limits.OLD_SECRET_LIFE
    save_fields(webhook, secret=encrypt(secret), old_secret=webhook.secret, old_secret_until=until)
    _record(webhook, "webhook.rotated")
    return secret


@transaction.atomic
def send_test(*, webhook: Webhook) -> str:
    """Gives the message's id. What waits for a retry goes now too, since a test usually follows a repair."""
    count_against(f"webhook-tests:{webhook.owner_id}", most=_TESTS_A_MINUTE, what=_("That is too many tests."))
    webhook = _lock(webhook)
    if webhook.disabled_at:
        raise Refusal("conflict", _("This webhook is off, since its receiver answered 410. Turn it on first."))
    retry_now(webhook.destination)
    ids = list(waiting_tests(webhook).values_list("public_id", flat=True))
    if len(ids) >= _TESTS_WAITING:
        return ids[-1]
    message = webhook.message(_TEST_EVENT, {"webhook_id": webhook.public_id}, subject=_TEST_EVENT)
    enqueue(message)
    return message.public_id


@transaction.atomic
def enable_webhook(*, webhook: Webhook) -> None:
    """After a 410. Unread items wake again, and audit events go on from the first that was not delivered."""
    webhook = _lock(webhook)
    if webhook.disabled_at:
        save_fields(webhook, disabled_at=None, is_failing=False)
        match_agents_to_webhooks(webhook.owner_id)
        retry_now(webhook.destination)
        _record(webhook, "webhook.enabled")


@transaction.atomic
def delete_webhook(*, webhook: Webhook) -> None:
    webhook = _lock(webhook)
    delete_with_queue(Webhook.objects.filter(id=webhook.id))
    match_agents_to_webhooks(webhook.owner_id)
    _record(webhook, "webhook.deleted")


def _delete_all(owner: Person, by: object) -> bool:
    """With their MCP Events subscriptions. The owner must be locked. False if there was none."""
    had_any = delete_with_queue(owner.webhooks.all())
    match_agents_to_webhooks(owner.id)
    return had_any


def delete_with_queue(webhooks: QuerySet[Webhook]) -> bool:
    destinations = [each.destination for each in webhooks]
    webhooks.delete()
    forget(*destinations)
    return bool(destinations)


def _record(webhook: Webhook, kind: str, **details: Any) -> None:
    # Only the host, since a path often holds a key.
    record_act(webhook.owner, kind, webhook.owner.email, webhook=webhook.public_id, host=webhook.host, **details)


CREDENTIAL = Credential(gettext_lazy("webhooks"), [Webhook, Subscription], ALL_ACCESS_ENDS, _delete_all)


def add_to_export(organisation: Organisation, policy: Json, tables: dict[str, Rows]) -> None:
    webhooks = Webhook.objects.filter(owner__organisation=organisation)
    renamed = {"id": "public_id", "owner_email": "owner__email", "agent": "agent__address", "host": "url"}
    tables["webhooks"] = with_hosts(rows_of(webhooks, "events", "created_at", "disabled_at", **renamed))
