from django.db import models
from django.utils import timezone

from accounts.partners import Partnership
from calls.models import Call
from core.tokens import new_id


class RemoteCall(models.Model):
    """How far each side's numbered events have got, on a call that a partner's server has too."""

    call = models.OneToOneField(Call, models.CASCADE, primary_key=True, related_name="+")
    partnership = models.ForeignKey(Partnership, models.CASCADE, related_name="calls")
    queued = models.PositiveBigIntegerField(default=0)
    acknowledged = models.PositiveBigIntegerField(default=0)
    acknowledged_id = models.CharField(max_length=16, blank=True)
    received = models.PositiveBigIntegerField(default=0)
    received_id = models.CharField(max_length=16, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True)  # it was given up, and nothing more is sent or taken

    class Meta:
        app_label = "operator"

    @property
    def destination(self) -> str:
        return f"partner-call:{self.call_id}"


class CallEvent(models.Model):
    """Kept until the other server has it. A line's holds only the line's id, so that erasing the line is enough."""

    remote_call = models.ForeignKey(RemoteCall, models.CASCADE, related_name="events", db_index=False)
    number = models.PositiveBigIntegerField()
    # A restored server gives its numbers out again. These ids differ, which is how the other server notices.
    public_id = models.CharField(max_length=16, default=new_id)
    data = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        app_label = "operator"
        constraints = [models.UniqueConstraint(fields=["remote_call", "number"], name="one_call_event_per_number")]
