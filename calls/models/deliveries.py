"""Each line's way to each listener."""

from django.db import models
from django.db.models import Q

from accounts.models import Person, Sealed
from agents.models import Agent
from calls.models.calls import Call
from calls.models.lines import Line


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
