from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from core.tokens import new_id
from outbox.failures import explain


class Message(models.Model):
    """Something to send. It is written in the transaction that causes it, and deleted once it has gone."""

    public_id = models.CharField(max_length=16, default=new_id)  # the same in every attempt
    organisation_id = models.BigIntegerField()  # whose share of the senders it uses
    kind = models.CharField(max_length=32)  # see `outbox.kinds`
    destination = models.CharField(max_length=64)  # such as "webhook:12"
    subject = models.CharField(max_length=64, blank=True)  # what it is about, such as "prompt:42"
    data = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveIntegerField(default=0)

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], name="messages_due"),
            models.Index(fields=["destination", "attempts", "id"], name="messages_by_destination"),
        ]


def id_in(name: str) -> int:
    """The row id in a message's destination or subject."""
    return int(name.rpartition(":")[2])


class Destination(models.Model):
    """One receiver. It is sent one thing at a time, and after a failure all its messages wait."""

    key = models.CharField(max_length=64, primary_key=True)
    organisation_id = models.BigIntegerField()
    claimed_until = models.DateTimeField(default=timezone.now)  # by a worker that is sending to it
    paused_until = models.DateTimeField(default=timezone.now)
    failures = models.PositiveIntegerField(default=0)  # in a row


class Outcome(models.TextChoices):
    SENT = "sent", _("Sent")
    RETRYING = "retrying", _("Will be retried")
    FAILED = "failed", _("Failed")


class Attempt(models.Model):
    destination = models.ForeignKey(Destination, models.CASCADE, related_name="attempts")
    at = models.DateTimeField(default=timezone.now)
    message_id = models.CharField(max_length=16)
    label = models.CharField(max_length=64)
    outcome = models.CharField(max_length=8, choices=Outcome)
    cause = models.CharField(max_length=16, blank=True)
    detail = models.CharField(max_length=100, blank=True)

    @property
    def explanation(self) -> str:
        return explain(self.cause, self.detail) if self.cause else ""
