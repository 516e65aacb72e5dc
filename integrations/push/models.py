from django.db import models

from accounts.models import Person


class PushSubscription(models.Model):
    person = models.ForeignKey(Person, models.CASCADE, related_name="push_subscriptions")
    endpoint = models.CharField(max_length=2000, unique=True)
    p256dh = models.CharField(max_length=120)
    auth = models.CharField(max_length=120)

    class Meta:
        app_label = "operator"

    @property
    def destination(self) -> str:
        return f"push:{self.id}"
