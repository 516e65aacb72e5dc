"""Calls, their rings, who is on them and who may hear whom."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.models import Chain, Sealed
from agents.models import Agent
from core import limits
from core.tokens import new_id


class Status(models.TextChoices):
    RINGING = "ringing"
    CONNECTED = "connected"
    ENDED = "ended"


class Call(Chain):
    """Locking this row puts lines, decisions and hang-ups in one order. Its chain seals its deliveries."""

    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    host = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)
    title = models.CharField(max_length=limits.LABEL, blank=True)
    status = models.CharField(max_length=10, choices=Status, default=Status.RINGING)
    pair = models.CharField(max_length=41, unique=True, null=True)  # while it is two Agents' own open call
    created_at = models.DateTimeField(default=timezone.now)


class TitleSeal(Sealed):
    """Seals a call's title, host and date. Apart from the call, which every `talk` reads."""

    call = models.OneToOneField(Call, models.PROTECT, primary_key=True, related_name="title_seal")


class RingState(models.TextChoices):
    OPEN = "open"
    ANSWERED = "answered"
    UNANSWERED = "unanswered"
    WITHDRAWN = "withdrawn"


class Ring(models.Model):
    """The caller's side of a ring. The called owner's side is a prompt, and there may be none."""

    call = models.ForeignKey(Call, models.PROTECT, related_name="rings")
    caller = models.ForeignKey(Agent, models.PROTECT, related_name="rings_placed", db_index=False)
    address = models.CharField(max_length=64)
    parties_when_rung = models.JSONField()  # Agents' ids
    state = models.CharField(max_length=10, choices=RingState, default=RingState.OPEN)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["call", "address"], condition=Q(state="open"), name="one_ring_per_address")
        ]
        indexes = [
            models.Index(fields=["caller", "created_at"], name="rings_by_caller"),
            models.Index(fields=["expires_at"], condition=Q(state="open"), name="open_rings"),
        ]


class Party(models.Model):
    """One stay of an Agent on a call. Rejoining adds a row, which takes over the counts of the one before.

    The counts spare `talk` and `check` from counting history.
    """

    call = models.ForeignKey(Call, models.PROTECT, related_name="parties")
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="parties", db_index=False)
    joined_at = models.DateTimeField()
    left_at = models.DateTimeField(null=True)
    is_latest = models.BooleanField(default=True)  # of this Agent's stays on this call
    review_outgoing = models.BooleanField(null=True)  # for this call alone; None follows the Agent's setting
    sees_title = models.BooleanField(default=False)
    lines_said = models.PositiveIntegerField(default=0)
    lines_heard = models.PositiveIntegerField(default=0)
    last_at = models.DateTimeField()
    # Of the newest line that this Agent can see here, if that line is its own.
    last_fingerprint = models.CharField(max_length=64, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["call", "agent"], condition=Q(is_latest=True), name="one_latest_stay"),
            models.CheckConstraint(condition=Q(is_latest=True) | Q(left_at__isnull=False), name="earlier_stays_ended"),
        ]
        indexes = [models.Index(fields=["agent", "left_at"], name="parties_by_agent")]

    @property
    def line_count(self) -> int:
        return self.lines_said + self.lines_heard


class Permission(models.Model):
    """The listener's owner lets it hear this speaker on this call."""

    call = models.ForeignKey(Call, models.PROTECT, related_name="permissions", db_index=False)
    speaker = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)
    listener = models.ForeignKey(Agent, models.PROTECT, related_name="+")
    from_line_id = models.PositiveBigIntegerField(default=0)  # "this and all later lines" leaves earlier ones out

    class Meta:
        constraints = [models.UniqueConstraint(fields=["call", "speaker", "listener"], name="one_permission_per_pair")]
