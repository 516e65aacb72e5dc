"""Files that are sent with lines."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.models import Organisation, Person
from agents.models import Agent
from calls.models.lines import Line
from core import limits
from core.tokens import new_id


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
