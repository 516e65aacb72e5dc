"""What has left an organisation's record, and what others have asked it to erase."""

from django.db import models
from django.utils import timezone

from accounts.models import Organisation, Sealed
from calls.models.calls import Call
from calls.models.lines import Line
from core.tokens import new_id


class Cause(models.TextChoices):
    ADMIN = "admin"
    RETENTION = "retention"
    DELETION = "deletion"  # of the whole organisation


class TitleFate(models.TextChoices):
    LET_GO = "let_go"  # and another record holds it still
    DESTROYED = "destroyed"
    DAMAGED = "damaged"  # destroyed, and it had been tampered with


class Tombstone(Sealed):
    """Some lines of one call, or private messages on none, left one organisation's record together. Or a title did."""

    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="+", db_index=False)
    number = models.PositiveBigIntegerField(default=0, db_default=0)  # in its organisation; 0 for an earlier release's
    call = models.ForeignKey(Call, models.PROTECT, null=True, related_name="+", db_index=False)
    at = models.DateTimeField(default=timezone.now)
    cause = models.CharField(max_length=10, choices=Cause)
    title = models.CharField(max_length=10, choices=TitleFate, blank=True)  # if set, it has no lines
    first_line_id = models.PositiveBigIntegerField(default=0)
    last_line_id = models.PositiveBigIntegerField(default=0)
    lines = models.JSONField(default=list)  # their ids
    destroyed = models.JSONField(default=list)  # those of them that no record held any more
    damaged = models.JSONField(default=list)  # those of the destroyed that had been tampered with
    remains = models.JSONField(
        default=dict
    )  # by link, a digest of what is left of each delivery that has a version-1 seal

    class Meta:
        indexes = [
            models.Index(fields=["call", "last_line_id"], name="tombstones_by_call"),
            models.Index(fields=["organisation", "id"], name="tombstones_by_organisation"),
        ]


class TombstoneCount(Sealed):
    """How many tombstones an organisation has. It is sealed from its first numbered one."""

    organisation = models.OneToOneField(Organisation, models.CASCADE, primary_key=True, related_name="+")
    numbered = models.PositiveBigIntegerField(default=0)
    unnumbered = models.PositiveBigIntegerField(default=0)


class RequestState(models.TextChoices):
    OPEN = "open"
    ACCEPTED = "accepted"
    REFUSED = "refused"


class ErasureRequest(models.Model):
    """One organisation has erased a line, and asks another that holds it to do the same."""

    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    line = models.ForeignKey(Line, models.PROTECT, related_name="+", db_index=False)
    asker = models.ForeignKey(Organisation, models.PROTECT, related_name="+")
    holder = models.ForeignKey(Organisation, models.PROTECT, related_name="+")
    state = models.CharField(max_length=10, choices=RequestState, default=RequestState.OPEN)
    created_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["line", "holder"], name="one_request_per_holder")]

    def __str__(self) -> str:
        return self.asker.name


class RetentionCursor(models.Model):
    """The last line of a call, or of those on none, that an organisation's retention has passed."""

    organisation = models.ForeignKey(Organisation, models.CASCADE, related_name="+", db_index=False)
    call = models.ForeignKey(Call, models.CASCADE, null=True, related_name="+", db_index=False)
    line_id = models.PositiveBigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organisation", "call"], name="one_cursor_per_record")]
