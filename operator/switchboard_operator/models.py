from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.models import Organisation, Person
from agents.models import Agent
from calls.models import Call, Delivery, Line, Ring
from core import limits
from core.tokens import new_id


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
    key_digest = models.CharField(max_length=64, null=True)  # of a question
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)  # none for `contact`, or `budget`, which lasts while it holds a line
    state = models.CharField(max_length=10, choices=PromptState, default=PromptState.OPEN)
    closed_at = models.DateTimeField(null=True)
    decision = models.CharField(max_length=12, choices=Decision, blank=True)
    note = models.TextField(blank=True)
    choice = models.CharField(max_length=limits.LABEL, blank=True)
    rule = models.ForeignKey("Rule", models.SET_NULL, null=True, related_name="+", db_index=False)  # behind it
    redact_at = models.DateTimeField(null=True)  # set while a redaction is under way: when a worker may next take it
    redaction_error = models.TextField(blank=True, default="", db_default="")  # why the last one failed

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["agent"], condition=Q(kind="budget", state="open"), name="one_budget_prompt"
            ),
            models.UniqueConstraint(
                fields=["agent", "key_digest"], condition=Q(key_digest__isnull=False), name="one_question_per_key"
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
    def is_live(self) -> bool:
        return self.state == PromptState.OPEN and (self.expires_at is None or self.expires_at > timezone.now())

    @property
    def is_being_redacted(self) -> bool:
        return self.state == PromptState.OPEN and self.redact_at is not None


class Caution(models.Model):
    """This owner last chose to review or deny this Agent, so calling it does not mean hearing it."""

    owner = models.ForeignKey(Person, models.PROTECT, related_name="+", db_index=False)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "agent"], name="one_caution_per_agent")]


class Action(models.TextChoices):
    RING = "ring", _("Rings")
    LINE = "line", _("Anything said")
    ATTACHMENT = "attachment", _("Files and artifacts")
    COMMITMENT = "commitment", _("Commitments")


class Effect(models.TextChoices):
    """The strictest first."""

    DENY = "deny", _("Never")
    ASK = "ask", _("Ask me")
    ALLOW = "allow", _("Always answer")


class Rule(models.Model):
    """It never changes, and stays once it is removed, so that the record can name it."""

    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    organisation = models.ForeignKey(Organisation, models.CASCADE, related_name="rules")
    owner = models.ForeignKey(Person, models.CASCADE, null=True, related_name="rules")  # none if it binds every member
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, related_name="+")
    action = models.CharField(max_length=10, choices=Action)
    effect = models.CharField(max_length=5, choices=Effect)
    # As `rules.parties` stores them, with rows' ids, which no renaming changes.
    who = models.CharField(max_length=40)
    excepted = models.JSONField(default=list)
    as_given = models.JSONField(default=dict)  # how its author wrote each of those
    hours = models.JSONField(null=True)  # {days, from, to, time_zone}
    created_at = models.DateTimeField(default=timezone.now)
    removed_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = _("rule")
        constraints = [
            models.CheckConstraint(
                condition=~Q(effect="allow")
                | Q(action="ring", owner__isnull=False) & ~Q(who__in=["outsiders", "anyone"]),
                name="allow_is_narrow",
            )
        ]

    def __str__(self) -> str:
        return self.public_id
