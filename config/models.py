"""Django finds the features' models through this. They keep the label `operator`, under which they were released."""

# ruff: noqa: F401
from django.db import models

import federation.guests.models
import federation.partners.models
import federation.services.models
import integrations.push.models
import integrations.slack.models
import integrations.webhooks.models
import membership.emails.models
import membership.scim.models
import membership.sign_in.models


class HealthCheck(models.Model):
    """One row, which `/healthz` writes to learn whether the database takes writes."""

    at = models.DateTimeField()
