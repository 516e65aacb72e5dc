from django.conf import settings
from django.db import models
from django.utils import timezone

from agents.models import Agent
from calls.models import Call, Line
from core.tokens import new_id


class Guest(models.Model):
    """An owner's permission for one outside client to ring one Agent. Revoking it retires its `outsider`."""

    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="guests")  # whom it may ring
    outsider = models.OneToOneField(Agent, models.CASCADE, related_name="as_guest")  # what it is on a call
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        app_label = "operator"

    @property
    def name(self) -> str:
        return self.outsider.owner.name

    @property
    def path(self) -> str:
        return f"/a2a/guests/{self.public_id}/"

    @property
    def url(self) -> str:
        return f"{settings.SITE_URL}{self.path}"


class Stage(models.TextChoices):
    RINGING = "ringing"
    HELD = "held"
    DELIVERED = "delivered"
    ANSWERED = "answered"
    DECLINED = "declined"
    LAPSED = "lapsed"  # its Agent left the call, or it was erased
    UNANSWERED = "unanswered"  # its ring was declined, or lapsed
    DROPPED = "dropped"
    WITHDRAWN = "withdrawn"  # by the guest, before it was delivered
    ABANDONED = "abandoned"  # by the guest, afterwards
    HUNG_UP = "hung_up"


OPEN_STAGES = (Stage.RINGING, Stage.HELD, Stage.DELIVERED)


class GuestTask(models.Model):
    """A guest's question with its answer, or a line for the guest that answers nothing. Its call's lock guards it."""

    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    outsider = models.ForeignKey(Agent, models.CASCADE, related_name="+", db_index=False)
    call = models.ForeignKey(Call, models.CASCADE, related_name="+", db_index=False)
    key_digest = models.CharField(max_length=64, null=True)
    unsaid = models.JSONField(null=True)  # the message, only while the call rings: a ring carries none
    line = models.OneToOneField(Line, models.CASCADE, null=True, related_name="+")
    answer = models.ForeignKey(Line, models.CASCADE, null=True, related_name="+")
    status_lines = models.JSONField(default=list, db_default=[])  # the ids of lines that came while it was open
    is_unread = models.BooleanField(default=False)  # it has an answer that the guest has not fetched
    stage = models.CharField(max_length=10, choices=Stage)
    changed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        app_label = "operator"
        constraints = [models.UniqueConstraint(fields=["outsider", "key_digest"], name="one_task_per_key")]
        indexes = [
            models.Index(fields=["call", "stage"], name="guest_tasks_by_call"),
            models.Index(fields=["outsider", "changed_at", "id"], name="guest_tasks_by_time"),
            models.Index(fields=["outsider"], condition=models.Q(is_unread=True), name="unread_guest_tasks"),
        ]

    @property
    def is_open(self) -> bool:
        return self.stage in OPEN_STAGES
