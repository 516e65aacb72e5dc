from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from agents.models import Agent, App
from calls.models import Call, Delivery, Line, Ring
from core import limits
from core.tokens import new_id
from outbox.addresses import parse_url
from switchboard_operator.emails import models as email_models  # noqa: F401  (Django finds them through this)
from switchboard_operator.guests import models as guest_models  # noqa: F401
from switchboard_operator.notifications.slack import models as slack_models  # noqa: F401  (Django finds them through this)
from switchboard_operator.provisioning import models as scim_models  # noqa: F401
from switchboard_operator.services import models as service_models  # noqa: F401
from switchboard_operator.sign_in import models as sign_in_models  # noqa: F401


class PromptKind(models.TextChoices):
    RING = "ring"
    HELD_LINE = "held_line"
    SECRET = "secret"
    OUTGOING = "outgoing"
    BUDGET = "budget"
    QUESTION = "question"
    CONTACT = "contact"


class Decision(models.TextChoices):
    ALLOW = "allow"
    ALWAYS_ALLOW = "always_allow"
    DENY = "deny"
    REDACT = "redact"


class PromptState(models.TextChoices):
    OPEN = "open"
    DECIDED = "decided"
    WITHDRAWN = "withdrawn"
    EXPIRED = "expired"


class Prompt(models.Model):
    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    kind = models.CharField(max_length=10, choices=PromptKind)
    owner = models.ForeignKey(Person, models.PROTECT, related_name="prompts", db_index=False)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="prompts")  # the owner's own
    asker = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)  # the caller or speaker
    call = models.ForeignKey(Call, models.PROTECT, null=True, related_name="prompts", db_index=False)
    ring = models.OneToOneField(Ring, models.PROTECT, null=True, related_name="prompt")
    delivery = models.OneToOneField(Delivery, models.PROTECT, null=True, related_name="prompt")
    line = models.ForeignKey(Line, models.PROTECT, null=True, related_name="prompts")
    text = models.TextField(blank=True)  # a question, or the kind of secret found
    findings = models.JSONField(default=list)  # of a secret, as `core.inspection.places` gives them
    options = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)  # none for `contact`, or `budget`, which lasts while it holds a line
    state = models.CharField(max_length=10, choices=PromptState, default=PromptState.OPEN)
    closed_at = models.DateTimeField(null=True)
    decision = models.CharField(max_length=12, choices=Decision, blank=True)
    note = models.TextField(blank=True)
    choice = models.CharField(max_length=limits.LABEL, blank=True)
    redact_at = models.DateTimeField(null=True)  # set while a redaction is under way: when a worker may next take it
    redaction_error = models.TextField(blank=True, default="", db_default="")  # why the last one failed

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["agent"], condition=Q(kind="budget", state="open"), name="one_budget_prompt"
            ),
            models.CheckConstraint(
                condition=(Q(state="decided") & ~Q(decision="")) | (~Q(state="decided") & Q(decision="")),
                name="one_decision_when_decided",
            ),
        ]
        indexes = [
            models.Index(fields=["owner", "state", "id"], name="prompts_by_owner"),
            models.Index(fields=["expires_at"], condition=Q(state="open"), name="open_prompts"),
            models.Index(fields=["redact_at"], condition=Q(state="open", redact_at__isnull=False), name="redactions"),
        ]

    @property
    def is_being_redacted(self) -> bool:
        return self.state == PromptState.OPEN and self.redact_at is not None


class Caution(models.Model):
    """This owner last chose to review or deny this Agent, so calling it does not mean hearing it."""

    owner = models.ForeignKey(Person, models.PROTECT, related_name="+", db_index=False)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "agent"], name="one_caution_per_agent")]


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

    @property
    def host(self) -> str:
        url = parse_url(self.url)
        return url.host if url else ""

    @property
    def status(self) -> str:
        return "disabled" if self.disabled_at else "failing" if self.is_failing else "active"

    @property
    def signs_twice(self) -> bool:
        return self.old_secret_until is not None and self.old_secret_until > timezone.now()

    def covers(self, agent: Agent) -> bool:
        return agent.owner_id == self.owner_id and self.agent_id in (None, agent.id)


class Subscription(models.Model):
    """Marks a webhook as one that a chat made through MCP Events. Its owner sees it as the Agent's Monitor."""

    webhook = models.OneToOneField(Webhook, models.CASCADE, related_name="subscription")
    agent = models.OneToOneField(Agent, models.PROTECT, related_name="+")
    app = models.ForeignKey(App, models.PROTECT, related_name="+", db_index=False)
    key = models.CharField(max_length=32)  # its id in the protocol
    token_digest = models.CharField(max_length=64)  # the Agent's, so that Reconnect ends it


class WakeCursor(models.Model):
    """The last wake that one webhook was queued for one Agent."""

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="+", db_index=False)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)
    seq = models.PositiveBigIntegerField(default=0)  # of the newest item that it was for
    woke_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["webhook", "agent"], name="one_wake_cursor_per_agent")]


class PushSubscription(models.Model):
    person = models.ForeignKey(Person, models.CASCADE, related_name="push_subscriptions")
    endpoint = models.CharField(max_length=2000, unique=True)
    p256dh = models.CharField(max_length=120)
    auth = models.CharField(max_length=120)
