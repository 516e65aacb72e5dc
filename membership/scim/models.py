from django.db import models
from django.utils import timezone

from accounts.models import Organisation, Person

LONGEST_VALUE = 256


class ScimToken(models.Model):
    """It is the organisation's, so that provisioning does not stop unnoticed when the admin who made it leaves."""

    organisation = models.OneToOneField(Organisation, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    made_by = models.ForeignKey(Person, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    used_at = models.DateTimeField(null=True)
    is_kept = models.BooleanField(default=False, db_default=False)  # by another admin, after its maker left

    class Meta:
        app_label = "operator"

    @property
    def needs_review(self) -> bool:
        """Its maker is no longer an admin, and may have a copy."""
        return not (self.is_kept or (self.made_by and self.made_by.is_active and self.made_by.is_admin))


class ScimUser(models.Model):
    """What the provider has said of a person. A member of whom it has said nothing has no row, and is still a User."""

    person = models.OneToOneField(Person, models.CASCADE, primary_key=True, related_name="scim_user")
    organisation = models.ForeignKey(Organisation, models.CASCADE, related_name="+", db_index=False)
    user_name = models.CharField(max_length=LONGEST_VALUE)  # in lower case
    external_id = models.CharField(max_length=LONGEST_VALUE, null=True)
    attributes = models.JSONField()  # as it sent them, since it compares what it reads with what it wrote
    modified_at = models.DateTimeField()

    class Meta:
        app_label = "operator"
        constraints = [models.UniqueConstraint(fields=["organisation", "user_name"], name="one_person_per_user_name")]
        indexes = [models.Index(fields=["organisation", "external_id"], name="people_by_external_id")]
