"""`agent.wake`. The worker derives it from each Agent's unread items, so `talk` does nothing for it."""

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from accounts.models import Person, person_topic
from agents.models import Agent
from calls.models import Item, Kind
from core import limits
from core.hub import hub
from core.sizes import Json
from integrations.webhooks.models import WakeCursor, WebhookEvent, agent_fields, live_webhooks, name_in_sql
from outbox.models import Message, id_in
from outbox.queue import enqueue

_AT_ONCE = 200


def lock_owner(owner_id: int) -> Person:
    """A person's webhooks change in one transaction at a time."""
    return Person.objects.select_for_update(no_key=True).get(id=owner_id)


def match_agents_to_webhooks(owner_id: int) -> None:
    """Gives each Agent a cursor for each webhook that wakes it, and sets its presence. The owner must be locked."""
    waking = [each for each in live_webhooks().filter(owner_id=owner_id) if WebhookEvent.AGENT_WAKE in each.events]
    agents = list(Agent.objects.filter(owner_id=owner_id, retired_at=None))
    pairs = [(webhook, agent) for webhook in waking for agent in agents if webhook.covers(agent)]
    cursors = WakeCursor.objects.filter(webhook__owner_id=owner_id)
    cursors.filter(~Q(webhook__in=waking) | Q(agent__retired_at__isnull=False)).delete()
    known = set(cursors.values_list("webhook_id", "agent_id"))
    WakeCursor.objects.bulk_create(
        WakeCursor(webhook=webhook, agent=agent) for webhook, agent in pairs if (webhook.id, agent.id) not in known
    )

    woken = {agent.id for webhook, agent in pairs if not webhook.is_failing}
    if changed := [agent.id for agent in agents if agent.has_wake_webhook != (agent.id in woken)]:
        changing = Agent.objects.filter(id__in=changed)
        list(changing.select_for_update(no_key=True).order_by("id").values_list("id"))
        changing.filter(id__in=woken).update(has_wake_webhook=True)
        changing.exclude(id__in=woken).update(has_wake_webhook=False)
        hub.announce(person_topic(owner_id))


def cover_new_agent(agent: Agent) -> None:
    """A webhook for all of someone's Agents wakes those made after it too."""
    lock_owner(agent.owner_id)
    match_agents_to_webhooks(agent.owner_id)


def _unread() -> QuerySet[Item]:
    return Item.objects.filter(first_handed_at=None, for_others=False)


def _due() -> QuerySet[WakeCursor]:
    """Cursors with an unread item past them, unless the last wake is still on its way or about to be answered."""
    unread = _unread().filter(agent=OuterRef("agent"))
    news = unread.filter(seq__gt=OuterRef("seq"))
    has_read = ~Exists(unread.filter(seq=OuterRef("seq"))) | Exists(
        Item.objects.filter(agent=OuterRef("agent"), first_handed_at__gte=OuterRef("woke_at"))
    )
    queued = Message.objects.filter(
        destination=name_in_sql("webhook", "webhook_id"), subject=name_in_sql("agent", "agent_id")
    )
    behind = WakeCursor.objects.filter(agent__last_seq__gt=F("seq"), agent__retired_at=None, agent__suspended_at=None)
    is_overdue = Q(woke_at__lte=timezone.now() - limits.READ_AFTER_WAKE)
    due = behind.filter(Exists(news)).filter(is_overdue | has_read).filter(~Exists(queued))
    return due.annotate(newest=Subquery(news.order_by("-seq").values("seq")[:1]))


def collect_wakes() -> None:
    ids = list(_due().order_by("woke_at").values_list("id", flat=True)[:_AT_ONCE])
    if not ids:
        return
    with transaction.atomic():
        # Locked first and read afterwards, since another worker may have queued these meanwhile.
        free = WakeCursor.objects.select_for_update(no_key=True, skip_locked=True).filter(id__in=ids)
        locked = list(free.values_list("id", flat=True))
        cursors = list(_due().filter(id__in=locked).select_related("webhook__owner", "agent"))
        for cursor in cursors:
            cursor.seq, cursor.woke_at = vars(cursor)["newest"], timezone.now()
        WakeCursor.objects.bulk_update(cursors, ["seq", "woke_at"])
        wakes = (
            each.webhook.message(WebhookEvent.AGENT_WAKE, _about(each.agent), subject=f"agent:{each.agent_id}")
            for each in cursors
        )
        enqueue(*wakes)


def _about(agent: Agent) -> Json:
    return {**agent_fields(agent), "url": f"{settings.SITE_URL}/agents/{agent.name}/"}


def is_still_needed(wake: Message) -> bool:
    own = Q(agent_id=id_in(wake.subject), agent__retired_at=None)
    if _unread().filter(own).exists():
        return True
    # A service may have read the lines, and then failed the wake because it could not answer them.
    unanswered = Item.objects.filter(own, first_handed_at__gte=wake.created_at, handled=False, line__kind=Kind.LINE)
    return wake.attempts > 0 and unanswered.exists()
