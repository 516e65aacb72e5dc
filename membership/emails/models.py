from django.conf import settings
from django.db import models

from accounts.models import Person
from core.tokens import Prefix, derive_token, new_id


class EmailLink(models.Model):
    """The link that proves `email`: the person's own address, or one that they are moving to."""

    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    person = models.OneToOneField(Person, models.CASCADE, related_name="+")
    email = models.EmailField()
    was = models.EmailField()  # the account's address when it asked; the link ends if that changes
    expires_at = models.DateTimeField()

    class Meta:
        app_label = "operator"

    @property
    def is_for_change(self) -> bool:
        return self.email != self.was

    @property
    def token(self) -> str:
        return derive_token(Prefix.EMAIL, self.public_id)

    @property
    def url(self) -> str:
        return f"{settings.SITE_URL}/settings/email/confirm/{self.token}/"
