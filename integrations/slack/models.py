from django.db import models
from django.utils import timezone

from accounts.models import Organisation, Person
from core.tokens import new_id


class SlackApp(models.Model):
    organisation = models.OneToOneField(Organisation, models.CASCADE, related_name="+")
    team_id = models.CharField(max_length=32)
    team_name = models.CharField(max_length=100)
    encrypted_token = models.TextField()
    encrypted_signing_secret = models.TextField()

    class Meta:
        app_label = "operator"

    def __str__(self) -> str:
        return self.team_name or self.team_id


class SlackLinkRequest(models.Model):
    """A link that is being made. Its code grants nothing, since the person confirms whoever sends it."""

    app = models.ForeignKey(SlackApp, models.CASCADE, related_name="requests")
    person = models.OneToOneField(Person, models.CASCADE, related_name="+")
    code = models.CharField(max_length=16, unique=True, default=new_id)
    expires_at = models.DateTimeField()
    user_id = models.CharField(max_length=32, blank=True)  # who sent the code from Slack
    user_name = models.CharField(max_length=100, blank=True)

    class Meta:
        app_label = "operator"


class SlackLink(models.Model):
    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    app = models.ForeignKey(SlackApp, models.CASCADE, related_name="links", db_index=False)
    person = models.OneToOneField(Person, models.CASCADE, related_name="+")
    user_id = models.CharField(max_length=32)
    user_name = models.CharField(max_length=100)

    class Meta:
        app_label = "operator"
        constraints = [models.UniqueConstraint(fields=["app", "user_id"], name="one_link_per_slack_user")]

    @property
    def destination(self) -> str:
        return f"slack:{self.id}"


class SlackPost(models.Model):
    """One message in Slack, about one prompt or a burst of like ones.

    It has no foreign key constraints, so that unlinking at the same moment cannot fail the ring or line that makes it.
    """

    link = models.ForeignKey(SlackLink, models.CASCADE, related_name="posts", db_constraint=False)
    prompts = models.ManyToManyField("operator.Prompt", related_name="slack_posts", db_constraint=False)
    topic = models.CharField(max_length=64)  # the same for prompts that may share a message
    created_at = models.DateTimeField(default=timezone.now)
    channel = models.CharField(max_length=32, blank=True)  # these three are empty until Slack has it
    ts = models.CharField(max_length=32, blank=True)
    shown = models.CharField(max_length=64, blank=True)  # a digest of its content

    class Meta:
        app_label = "operator"
