from datetime import datetime

from django.db import models
from django.db.models import OuterRef, QuerySet, Value
from django.db.models.functions import Cast, Concat
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from agents.models import Agent, App
from core.sizes import Json
from core.times import iso
from core.tokens import new_id
from outbox.addresses import parse_url
from outbox.models import Message


class WebhookEvent(models.TextChoices):
    PROMPT_OPENED = "prompt.opened", _("Something needs your decision")
    PROMPT_CLOSED = "prompt.closed", _("It was decided or withdrawn, or it expired")
    CALL_ENDED = "call.ended", _("A call is over for your Agent")
    AGENT_WAKE = "agent.wake", _("Your Agent has something to read")
    AUDIT = "audit.event", _("Your organisation's audit log has a new event")


class Webhook(models.Model):
    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    owner = models.ForeignKey(Person, models.CASCADE, related_name="webhooks")
    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="+", db_index=False)  # None: all
    url = models.TextField()
    events = models.JSONField()
    secret = models.TextField()  # encrypted, as the old one is
    old_secret = models.TextField(blank=True)
    old_secret_until = models.DateTimeField(null=True)
    audit_cursor = models.PositiveBigIntegerField(null=True, db_index=True)  # the last `Event.link` queued
    is_failing = models.BooleanField(default=False)  # its last attempt failed
    disabled_at = models.DateTimeField(null=True)  # when its receiver answered 410
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        app_label = "operator"

    @property
    def destination(self) -> str:
        return f"webhook:{self.id}"

    @property
    def host(self) -> str:
        url = parse_url(self.url)
        return url.host if url else ""

    @property
    def status(self) -> str:
        is_off = self.disabled_at or (self.agent and self.agent.retired_at)
        return "disabled" if is_off else "failing" if self.is_failing else "active"

    @property
    def signs_twice(self) -> bool:
        return self.old_secret_until is not None and self.old_secret_until > timezone.now()

    def covers(self, agent: Agent) -> bool:
        return agent.owner_id == self.owner_id and self.agent_id in (None, agent.id)

    def message(self, event: str, data: Json, *, subject: str = "", at: datetime | None = None) -> Message:
        """Not queued yet. It holds the whole body, so that every attempt sends the same."""
        return Message(
            organisation_id=self.owner.organisation_id,
            kind="webhook",
            destination=self.destination,
            subject=subject,
            data={"type": str(event), "timestamp": iso(at or timezone.now()), "data": data},
        )


def live_webhooks() -> QuerySet[Webhook]:
    """Those that anything may be sent to."""
    return Webhook.objects.filter(disabled_at=None, owner__is_active=True).select_related("owner")


def name_in_sql(prefix: str, id_column: str) -> Concat:
    """A destination or subject, for a subquery on the outbox."""
    return Concat(Value(f"{prefix}:"), Cast(OuterRef(id_column), models.CharField()))


def agent_fields(agent: Agent) -> Json:
    """How an event names an Agent."""
    return {"agent": agent.name, "address": agent.address}


class Subscription(models.Model):
    """Marks a webhook as one that a chat made through MCP Events. Its owner sees it as the Agent's Monitor."""

    webhook = models.OneToOneField(Webhook, models.CASCADE, related_name="subscription")
    agent = models.OneToOneField(Agent, models.PROTECT, related_name="+")
    app = models.ForeignKey(App, models.PROTECT, related_name="+", db_index=False)
    key = models.CharField(max_length=32)  # its id in the protocol
    token_digest = models.CharField(max_length=64)  # the Agent's, so that Reconnect ends it

    class Meta:
        app_label = "operator"


class WakeCursor(models.Model):
    """The last wake that one webhook was queued for one Agent."""

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="+", db_index=False)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)
    seq = models.PositiveBigIntegerField(default=0)  # of the newest item that it was for
    woke_at = models.DateTimeField(default=timezone.now)

    class Meta:
        app_label = "operator"
        constraints = [models.UniqueConstraint(fields=["webhook", "agent"], name="one_wake_cursor_per_agent")]
