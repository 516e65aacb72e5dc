"""What each Agent can read, how far each of its Apps has got, and the Monitor that wakes it."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from agents.models import Agent, Binding
from calls.models.calls import Call
from calls.models.lines import Line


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
    def is_subscribed(self) -> bool:
        return self.subscribed_until is not None and min(self.subscribed_until, self.deadline) > timezone.now()
