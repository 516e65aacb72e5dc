from django.db import models


class HealthCheck(models.Model):
    """One row, which `/healthz` writes to learn whether the database takes writes."""

    at = models.DateTimeField()
