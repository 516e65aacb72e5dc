"""What was said or written, and its blocks in the search index."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.models import Person, Sealed
from agents.models import Agent
from calls.models.calls import Call
from core import limits
from core.tokens import new_id


class Kind(models.TextChoices):
    LINE = "line"
    STATUS = "status"
    RESPONSE = "response.permission"
    CONNECTED = "call.connected"
    UNANSWERED = "call.unanswered"
    JOINED = "call.joined"
    LEFT = "call.left"
    ENDED = "call.ended"
    DELIVERED = "line.delivered"
    UNDELIVERED = "line.undelivered"
    REDACTED = "line.redacted"
    WITHDRAWN = "line.withdrawn"
    MESSAGE = "owner.message"
    GUIDANCE = "guidance.changed"
    PROJECT = "project.changed"
    SERVICE_FAILED = "service.failed"


class Gate(models.TextChoices):
    """Where a line stands with the gates on its speaker's side."""

    SECRET = "secret"
    OUTGOING = "outgoing"
    BUDGET = "budget"
    CLEAR = "clear"
    ERASED = "erased"


WRITTEN_BY_SOMEONE = Q(speaker__isnull=False) | Q(person__isnull=False)  # and not by the Operator
AWAITS_INDEX = Q(is_indexed__isnull=True) & WRITTEN_BY_SOMEONE

EVERY_RECORD = "all"
# What is left in a line's row once no record holds it.
DESTROYED = {
    "erased_from": EVERY_RECORD,
    "text": "",
    "artifact_name": "",
    "artifact_media_type": "",
    "artifact_length": 0,
    "files": None,
    "fingerprint": "",
}


def kept_by(organisation_id: int) -> Q:
    """Lines that have not been erased from this organisation's record. It says nothing of who may see them."""
    return Q(erased_from=None) | ~Q(erased_from=EVERY_RECORD) & ~Q(erased_from__contains=f",{organisation_id},")


class Line(models.Model):
    """What an Agent or its owner said on a call, or what the Operator or the owner wrote for one Agent."""

    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    call = models.ForeignKey(Call, models.PROTECT, null=True, related_name="lines", db_index=False)
    at = models.DateTimeField(default=timezone.now)
    kind = models.CharField(max_length=20, choices=Kind)
    speaker = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="+", db_index=False)
    sender = models.CharField(max_length=64)  # the speaker's address, which never changes, or "operator"
    written_for = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="+", db_index=False)
    # The owner, if the words are theirs and not the Agent's.
    person = models.ForeignKey(Person, models.PROTECT, null=True, related_name="+", db_index=False)
    gate = models.CharField(max_length=10, choices=Gate, default=Gate.CLEAR)
    released_by = models.ForeignKey(Person, models.PROTECT, null=True, related_name="+", db_index=False)
    guidance_version = models.PositiveIntegerField(default=0)
    key_digest = models.CharField(max_length=64, null=True)
    fingerprint = models.CharField(max_length=64, blank=True)
    artifact_name = models.CharField(max_length=limits.LABEL, blank=True)
    artifact_media_type = models.CharField(max_length=limits.LABEL, blank=True)
    artifact_length = models.PositiveIntegerField(default=0)
    files = models.JSONField(null=True)  # each `File.as_json`, which readers are shown and the seal covers
    facts = models.JSONField(null=True)  # a notice's; or a line's `attention`, `kind`, `about` and `state`
    in_minutes = models.BooleanField(default=False)  # it has a `kind` or an `about`
    is_indexed = models.BooleanField(null=True)  # null until it is in a `SearchBlock`; searches read it directly
    # Organisations' ids, as in ",3,7,", or `EVERY_RECORD`. It repeats the tombstones, so that a read needs no join.
    erased_from = models.TextField(null=True)
    text = models.TextField(blank=True)  # empty for a notice, which `calls.notices` words from its kind and facts

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["speaker", "key_digest"], condition=Q(key_digest__isnull=False), name="one_line_per_key"
            )
        ]
        indexes = [
            models.Index(fields=["call", "id"], name="transcript"),
            models.Index(fields=["call", "id"], condition=Q(in_minutes=True), name="minutes"),
            models.Index(fields=["written_for", "id"], condition=Q(kind="owner.message"), name="private_messages"),
            models.Index(fields=["call", "id"], condition=AWAITS_INDEX, name="lines_to_index"),
        ]

    @property
    def is_spoken(self) -> bool:
        return self.kind == Kind.LINE

    @property
    def attention(self) -> list[str]:
        """The addresses of those whom it is meant for. Everyone on the call hears it all the same."""
        return list((self.facts or {}).get("attention", []))

    @property
    def is_withheld(self) -> bool:
        """A secret is shown to its speaker's owner alone."""
        return self.gate in (Gate.SECRET, Gate.ERASED)

    @property
    def is_erased(self) -> bool:
        return self.erased_from == EVERY_RECORD

    def has_left(self, organisation_id: int) -> bool:
        """Whether it was erased from that organisation's record."""
        return self.is_erased or f",{organisation_id}," in (self.erased_from or "")

    def as_kept_by(self, organisation_id: int) -> "Line":
        """Call it before showing a line. To a side that erased it, this instance then looks destroyed."""
        if self.has_left(organisation_id):
            vars(self).update(DESTROYED)
        return self


class MessageSeal(Sealed):
    """Seals an owner's private message, which has no delivery."""

    line = models.OneToOneField(Line, models.PROTECT, primary_key=True, related_name="message_seal")


class Artifact(models.Model):
    """Apart from its line, so that listing lines never loads one."""

    line = models.OneToOneField(Line, models.PROTECT, primary_key=True, related_name="artifact")
    content = models.TextField()


class SearchBlock(models.Model):
    """Consecutive lines of one call, or private messages on none, that are one entry in the search index."""

    call = models.ForeignKey(Call, models.PROTECT, null=True, related_name="+", db_index=False)
    first_line_id = models.PositiveBigIntegerField()
    last_line_id = models.PositiveBigIntegerField()
    size = models.PositiveIntegerField()  # roughly, in characters

    class Meta:
        indexes = [models.Index(fields=["call", "last_line_id"], name="search_blocks_by_call")]
