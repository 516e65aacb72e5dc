"""`audit.event`. The worker follows each organisation's log, so recording an event does nothing for it."""

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F
from django.utils import timezone

from accounts.models import Event, Role
from core.saving import save_fields
from core.sizes import Json
from integrations.webhooks.models import Webhook, WebhookEvent, live_webhooks, name_in_sql
from outbox.models import Message
from outbox.queue import enqueue

BATCH = 50  # under twice this many are ever queued for a webhook; the rest wait in the log
_WEBHOOKS_AT_ONCE = 20
_SUBJECT = "audit"


def collect_audit_events() -> None:
    queued = Message.objects.filter(destination=name_in_sql("webhook", "id"), subject=_SUBJECT)
    behind = live_webhooks().filter(
        audit_cursor__lt=F("owner__organisation__event_log__chain_length"), owner__role__in=[Role.ADMIN, Role.AUDITOR]
    )
    with_room = behind.filter(~Exists(queued[BATCH - 1 :]))
    for webhook_id in with_room.order_by("?").values_list("id", flat=True)[:_WEBHOOKS_AT_ONCE]:
        _queue_next_events(webhook_id)


@transaction.atomic
def _queue_next_events(webhook_id: int) -> None:
    locking = live_webhooks().select_for_update(no_key=True, of=["self"], skip_locked=True)
    if webhook := locking.filter(id=webhook_id).first():
        later = Event.objects.filter(organisation_id=webhook.owner.organisation_id, link__gt=webhook.audit_cursor)
        if events := list(later.order_by("link")[:BATCH]):
            enqueue(*(webhook.message(WebhookEvent.AUDIT, _about(e), subject=_SUBJECT, at=e.at) for e in events))
            save_fields(webhook, audit_cursor=events[-1].link)


def rewind(webhook: Webhook) -> None:
    """For one whose queue is about to be dropped: its audit events are queued again if it is turned back on."""
    queued = Message.objects.filter(destination=webhook.destination, subject=_SUBJECT)
    if oldest := queued.order_by("id").first():
        save_fields(webhook, audit_cursor=oldest.data["data"]["link"] - 1)


def keep_waiting(destination: str) -> None:
    """The outbox gives up an old message, but a receiver that comes back must find no gap in the log."""
    Message.objects.filter(destination=destination, subject=_SUBJECT).update(created_at=timezone.now())


def _about(event: Event) -> Json:
    """Without `details`, which hold what people typed."""
    return {
        "event_id": event.public_id,
        "link": event.link,
        "kind": event.kind,
        "actor": event.actor,
        "subject": event.subject,
        "url": f"{settings.SITE_URL}/audit/events/?link={event.link}",
    }
