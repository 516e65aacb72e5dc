from django.db import models
from django.utils import timezone

from accounts.chains import is_sealed
from accounts.models import Event, Organisation, Person, Sealed
from core import limits
from core.times import iso


class Amendment(Sealed):
    """A second seal, over an event in which a name became a pseudonym. Its first seal still carries the chain."""

    event = models.OneToOneField(Event, models.CASCADE, primary_key=True, related_name="amendment")


class Renaming(Sealed):
    """One log that has yet to be cleared of one person. It holds what to look for, and is deleted when done.

    It is sealed, or whoever could add a row here would have the worker seal their edits.
    """

    organisation = models.ForeignKey(Organisation, models.CASCADE, related_name="+")  # whose log
    traces = models.JSONField()
    done_until = models.PositiveBigIntegerField(default=0)  # a link
    has_changed_any = models.BooleanField(default=False)


class Deletion(Sealed):
    """Marks an organisation as deleted. It is sealed, or adding one would stop an organisation being verified."""

    organisation = models.OneToOneField(Organisation, models.PROTECT, primary_key=True, related_name="deletion")
    by = models.ForeignKey(Person, models.PROTECT, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    stage = models.CharField(max_length=20, blank=True)  # empty once nothing is left to do


class KeptName(models.Model):
    """What an erased outsider was called, for as long as a legal hold keeps that in one organisation's record."""

    holder = models.ForeignKey(Organisation, models.CASCADE, related_name="+", db_index=False)
    person = models.ForeignKey(Person, models.PROTECT, related_name="+")
    name = models.CharField(max_length=limits.NAME)
    organisation_name = models.CharField(max_length=limits.NAME)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["holder", "person"], name="one_kept_name_per_person")]


class OldSearches(models.Model):
    """Marks a log in which an earlier release recorded the words of searches. The next erasure clears them."""

    organisation = models.OneToOneField(Organisation, models.CASCADE, primary_key=True, related_name="+")


class EventSubject(models.Model):
    """Whom a contact or block event of the first release is about. Later ones say so in `facts["other"]`."""

    event = models.OneToOneField(Event, models.CASCADE, primary_key=True, related_name="about")
    person_id = models.BigIntegerField(db_index=True)  # no foreign key, since it is needed after they are erased


def deletion_facts(deletion: Deletion) -> object:
    """Stored rows depend on this list."""
    return ["deleted", deletion.organisation_id, deletion.by_id, iso(deletion.at)]


def was_deleted(organisation_id: int) -> bool:
    deletion = Deletion.objects.filter(organisation_id=organisation_id).first()
    return deletion is not None and is_sealed(deletion, deletion_facts(deletion), "")
