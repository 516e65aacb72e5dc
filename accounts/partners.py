"""Partners: two organisations, on one server or two, whose admins have paired them."""

from django.db import models
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.models import Organisation, Person
from core.tokens import new_id


class Partnership(models.Model):
    """One organisation's side. On one server, the other side has a row too."""

    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="partnerships")
    partner = models.ForeignKey(Organisation, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    # The rest is for a partner on another server.
    url = models.TextField(blank=True)
    our_token = models.TextField(blank=True)  # encrypted; what we present to them
    their_digest = models.CharField(max_length=64, unique=True, null=True)  # of what they present to us
    # While their token is being replaced, both open the door. The new one is kept, encrypted, until they have it.
    next_digest = models.CharField(max_length=64, unique=True, null=True)
    next_token = models.TextField(blank=True)
    rotated_at = models.DateTimeField(default=timezone.now)
    checked_at = models.DateTimeField(default=timezone.now)  # when a check was last queued
    reached_at = models.DateTimeField(null=True)  # when one last succeeded
    takes_questions = models.BooleanField(default=False, db_default=False)  # as its last request declared
    failing_since = models.DateTimeField(null=True)
    our_restore = models.DateTimeField(null=True)  # the last restore of each server that is on the record
    their_restore = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["organisation", "partner"], condition=Q(ended_at=None), name="one_partnership_per_pair"
            )
        ]

    def __str__(self) -> str:
        return self.partner.name

    @property
    def destination(self) -> str:
        return f"partner:{self.id}"


class PartnerLink(models.Model):
    """A single-use link that another organisation's admin completes."""

    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    made_by = models.ForeignKey(Person, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()


def live_partnerships() -> QuerySet[Partnership]:
    return Partnership.objects.filter(ended_at=None)


def partner_ids(organisation_id: int) -> set[int]:
    return set(live_partnerships().filter(organisation_id=organisation_id).values_list("partner_id", flat=True))


def are_partners(organisation_id: int, other_id: int) -> bool:
    return live_partnerships().filter(organisation_id=organisation_id, partner_id=other_id).exists()


def partnership_for(organisation_id: int, address: str) -> Partnership | None:
    """The one whose partner has this address's code, whether or not anyone has the address."""
    code = address.rpartition("@")[2].partition(".")[0]
    found = live_partnerships().filter(organisation_id=organisation_id, partner__code=code)
    return found.select_related("partner").first()
