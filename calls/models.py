"""The record. Foreign keys that no query starts from have no index, since each one slows every line."""

from datetime import UTC, datetime

from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.models import Chain, Organisation, Person, Sealed
from agents.models import Agent, Binding
from core import limits
from core.tokens import new_id

# Calls, their rings, who is on them and who may hear whom.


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
    review_outgoing = models.BooleanField(null=True)  # for this call alone; None follows the owner's rules on lines
    waived = models.JSONField(null=True)  # ids of the owner's rules that are to ask no more on this call
    sees_title = models.BooleanField(default=False)
    lines_said = models.PositiveIntegerField(default=0)
    lines_heard = models.PositiveIntegerField(default=0)
    lines_seen = models.PositiveIntegerField(default=0, db_default=0)  # its `line_count` when its owner last looked
    may_owe = models.BooleanField(default=False, db_default=False)  # if not, `talk` looks for no open question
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


# What was said or written, and its blocks in the search index.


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
    facts = models.JSONField(null=True)  # a notice's, or those of a line's `Content`
    in_minutes = models.BooleanField(default=False)  # it has a `kind` or a `state`
    entry_id = models.BigIntegerField(null=True)  # of the line whose entry in the minutes it moves or replaces
    # What its speaker says that it cost. No listener is shown these.
    input_tokens = models.PositiveBigIntegerField(null=True)
    output_tokens = models.PositiveBigIntegerField(null=True)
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
            models.Index(fields=["entry_id"], condition=Q(entry_id__isnull=False), name="moves"),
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
    def is_question(self) -> bool:
        return self.is_spoken and (self.facts or {}).get("kind") == QUESTION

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


# Each line's way to each listener.


class Outcome(models.TextChoices):
    HELD = "held"
    DELIVERED = "delivered"
    UNDELIVERED = "undelivered"


class Delivery(Sealed):
    """One line on its way to one listener. What anyone may see of a call follows from these rows."""

    line = models.ForeignKey(Line, models.PROTECT, related_name="deliveries", db_index=False)
    call = models.ForeignKey(Call, models.PROTECT, related_name="deliveries", db_index=False)
    speaker = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)
    listener = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)
    outcome = models.CharField(max_length=12, choices=Outcome, default=Outcome.HELD)
    held_until = models.DateTimeField(null=True)  # set only while it is held on this server
    asked = models.BooleanField(default=False)  # the listener's owner has been shown the line
    released_by = models.ForeignKey(Person, models.PROTECT, null=True, related_name="+", db_index=False)
    settled_at = models.DateTimeField(null=True)
    link = models.PositiveBigIntegerField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["line", "listener"], name="one_delivery_per_listener"),
            models.UniqueConstraint(fields=["call", "link"], name="one_delivery_per_link"),
        ]
        indexes = [
            models.Index(fields=["speaker", "call"], condition=Q(held_until__isnull=False), name="held_by_speaker"),
            models.Index(fields=["held_until"], condition=Q(held_until__isnull=False), name="held_by_deadline"),
        ]


# Decisions, tasks and questions.

DECISION, TASK, QUESTION = "decision", "task", "question"
OWED = ("open", "accepted")


class Side(models.TextChoices):
    """Of a task or a question."""

    ASSIGNEE = "by_us"
    AUTHOR = "to_us"


class Minute(models.Model):
    """An entry as one Agent has heard it, on one call that it came up on. `calls.entry_states` keeps it up to date."""

    line = models.ForeignKey(Line, models.CASCADE, related_name="minutes", db_index=False)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+", db_index=False)
    owner = models.ForeignKey(Person, models.CASCADE, related_name="minutes", db_index=False)
    call = models.ForeignKey(Call, models.CASCADE, related_name="minutes", db_index=False)
    began_here = models.BooleanField()
    kind = models.CharField(max_length=10)
    side = models.CharField(max_length=5, choices=Side, blank=True)
    state = models.CharField(max_length=10)
    answers = models.JSONField(default=dict)  # the last state that each address set
    pending = models.JSONField(default=dict)  # a later one, while its line is held
    last_line = models.ForeignKey(Line, models.CASCADE, related_name="+")  # behind its state: a question's answer
    changed_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["line", "agent", "call"], name="one_minute_per_agent")]
        indexes = [
            models.Index(fields=["call", "line"], name="minutes_by_call"),
            models.Index(fields=["owner", "line"], name="minutes_by_owner"),
            models.Index(fields=["owner", "state", "line"], name="minutes_by_state"),
            models.Index(fields=["owner", "state", "changed_at"], name="minutes_by_change"),
        ]

    @property
    def assignee(self) -> str | None:
        return None if self.kind == DECISION else self.line.attention[0]

    @property
    def due(self) -> str | None:
        return (self.line.facts or {}).get("due")

    @property
    def is_owed(self) -> bool:
        return self.state in OWED


# What each Agent can read, how far each of its Apps has got, and the Monitor that wakes it.


class Item(models.Model):
    """A line that has become readable by one Agent."""

    agent = models.ForeignKey(Agent, models.PROTECT, related_name="items", db_index=False)
    seq = models.PositiveBigIntegerField()
    line = models.ForeignKey(Line, models.PROTECT, related_name="items", db_index=False)
    first_handed_at = models.DateTimeField(null=True)
    first_handed_to = models.ForeignKey(Binding, models.PROTECT, null=True, related_name="+", db_index=False)
    handled = models.BooleanField(default=False)
    for_others = models.BooleanField(default=False)  # its line asks other Agents' attention, so it wakes no Monitor

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "seq"], name="one_item_per_seq"),
            models.UniqueConstraint(fields=["line", "agent"], name="one_item_per_line"),
        ]
        indexes = [models.Index(fields=["agent", "first_handed_at"], name="items_by_first_handing")]


class Handing(models.Model):
    """An item has been handed to an App."""

    item = models.ForeignKey(Item, models.PROTECT, related_name="handings", db_index=False)
    binding = models.ForeignKey(Binding, models.PROTECT, related_name="+", db_index=False)
    # The item's call, until the Agent next speaks there from this App.
    unanswered_on = models.ForeignKey(Call, models.PROTECT, null=True, related_name="+", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "binding"], name="one_handing_per_app")]
        indexes = [
            models.Index(
                fields=["binding", "unanswered_on"],
                condition=Q(unanswered_on__isnull=False),
                name="unanswered_handings",
            )
        ]


class Progress(models.Model):
    """How far one App has got on one call."""

    binding = models.ForeignKey(Binding, models.PROTECT, related_name="+", db_index=False)
    call = models.ForeignKey(Call, models.PROTECT, related_name="+", db_index=False)
    lines_handed = models.PositiveIntegerField(default=0)
    has_unanswered = models.BooleanField(default=False)
    has_spoken = models.BooleanField(default=False)
    # The last line that marked unconfirmed lines as handled, and the first `seq` of those, for a retry of that line.
    marked_by = models.ForeignKey(Line, models.PROTECT, null=True, related_name="+", db_index=False)
    marked_from = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["binding", "call"], name="one_progress_per_call")]


NEVER = datetime(2999, 1, 1, tzinfo=UTC)  # the deadline of an always-on Agent's Monitor


class Monitor(models.Model):
    """It outlives each process that holds its lease, so that no restart renews its deadline."""

    agent = models.OneToOneField(Agent, models.PROTECT, primary_key=True, related_name="monitor")
    lease = models.CharField(max_length=16, blank=True)
    deadline = models.DateTimeField()
    subscribed_until = models.DateTimeField(null=True)  # by MCP Events, which needs no lease
    stopped_by_owner = models.BooleanField(default=False)
    swept = models.BooleanField(default=False)  # its end is on the record
    woke_at = models.DateTimeField(null=True)
    woke_for = models.DateTimeField(null=True)  # when the item behind that wake became readable
    measured_line_at = models.DateTimeField(null=True)
    measured_read_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["deadline"], condition=Q(swept=False), name="live_monitors")]

    @property
    def ends_at(self) -> datetime | None:
        return None if self.deadline == NEVER else self.deadline

    @property
    def is_subscribed(self) -> bool:
        return self.subscribed_until is not None and min(self.subscribed_until, self.deadline) > timezone.now()


class Host(models.Model):
    """What `swb answer` last said of itself. Only the Agent's owner sees it."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="host")
    lease = models.CharField(max_length=16)  # of the Monitor that it runs as
    machine = models.CharField(max_length=limits.LABEL)
    runs = models.CharField(max_length=limits.LABEL)  # an app, a program or a function
    working_on = models.JSONField(default=list)  # lines' ids
    is_failing = models.BooleanField(default=False)  # its last turn failed


class HostReport(models.Model):
    """Why a turn failed, or the reply to a private message. Only the Agent's owner sees it."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="host_reports")
    line = models.ForeignKey(Line, models.CASCADE, related_name="+")  # that the turn was for
    is_failure = models.BooleanField()
    text = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "line"], name="one_report_per_turn")]


# Files that are sent with lines.


class FileState(models.TextChoices):
    AWAITED = "awaited"  # it has an upload URL, and no bytes yet
    STORING = "storing"
    STORED = "stored"
    DISCARDED = "discarded"  # the row stays until its bytes are known to be gone


class Coverage(models.TextChoices):
    """How much of a file inspection could read."""

    WHOLE = "whole"
    COMPRESSED = "compressed"  # such as a picture or a PDF, or an archive that holds one
    UNOPENED = "unopened"  # an archive that is encrypted, damaged or past the limits


class File(models.Model):
    """Bytes in Django's storage, under its `public_id`. Once stored, they never change."""

    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="files")
    owner = models.ForeignKey(Person, models.PROTECT, related_name="files", db_index=False)
    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="+", db_index=False)  # None: the owner
    lines = models.ManyToManyField(Line, related_name="attached")
    name = models.CharField(max_length=limits.LABEL)
    media_type = models.CharField(max_length=limits.LABEL)
    state = models.CharField(max_length=10, choices=FileState, default=FileState.AWAITED)
    size = models.PositiveBigIntegerField(default=0)
    sha256 = models.CharField(max_length=64, blank=True)
    encoding = models.CharField(max_length=20, blank=True)  # of a text file, for showing it
    picture_type = models.CharField(max_length=20, blank=True)  # from its bytes, if it can be previewed
    findings = models.JSONField(default=list)
    coverage = models.CharField(max_length=10, choices=Coverage, default="compressed", db_default="compressed")
    inspected_with = models.CharField(max_length=64, blank=True, default="", db_default="")  # the rules, as a digest
    created_at = models.DateTimeField(default=timezone.now)
    delete_at = models.DateTimeField(null=True)  # set while it is on no line

    class Meta:
        indexes = [
            models.Index(fields=["owner", "delete_at"], condition=Q(delete_at__isnull=False), name="unsent_files")
        ]

    @property
    def is_inspected(self) -> bool:
        return self.coverage == Coverage.WHOLE

    def as_json(self) -> dict[str, object]:
        described = {"name": self.name, "media_type": self.media_type, "size": self.size, "sha256": self.sha256}
        return {"id": self.public_id, **described, "inspected": self.is_inspected}


# What has left an organisation's record, and what others have asked it to erase.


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
