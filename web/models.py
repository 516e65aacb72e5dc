from django.db import models


class Submission(models.Model):
    """A form's single-use key, and the answer that a repeat is given; see `web.repeats`."""

    digest = models.CharField(max_length=64, primary_key=True)
    rendering = models.CharField(max_length=64, db_index=True)  # shared by the forms of one page, as it was shown once
    answer = models.BinaryField(null=True)  # encrypted; None while the first request is at work
    expires_at = models.DateTimeField(db_index=True)
