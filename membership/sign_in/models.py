from django.db import models

from accounts.models import Organisation, Person
from core.tokens import new_id


class Provider(models.Model):
    """An organisation's OpenID Connect provider. Another issuer or client is another row."""

    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    organisation = models.OneToOneField(Organisation, models.CASCADE, related_name="provider")
    issuer = models.CharField(max_length=2000)
    client_id = models.CharField(max_length=255)
    secret = models.TextField()  # encrypted
    discovered = models.JSONField()  # kept, so that a visitor who begins to sign in causes no request

    class Meta:
        app_label = "operator"

    @property
    def is_google(self) -> bool:
        """Unlike other issuers, it is not the organisation's own: it speaks for every Google account."""
        return self.issuer == "https://accounts.google.com"


class Identity(models.Model):
    """Who a person is at their organisation's provider."""

    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    provider = models.ForeignKey(Provider, models.CASCADE, related_name="identities", db_index=False)
    person = models.OneToOneField(Person, models.CASCADE, related_name="identity")
    subject_digest = models.CharField(max_length=64)  # some providers' subjects are names or emails

    class Meta:
        app_label = "operator"
        constraints = [models.UniqueConstraint(fields=["provider", "subject_digest"], name="one_person_per_subject")]
