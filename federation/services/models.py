from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.models import Organisation
from agents.models import Agent
from calls.models import Call
from core import limits
from core.tokens import new_id
from outbox.addresses import parse_url


class Service(models.Model):
    """Deleting one retires its Agent. This row goes once its open tasks have been cancelled, which needs the token."""

    public_id = models.CharField(max_length=16, unique=True, default=new_id)
    organisation = models.ForeignKey(Organisation, models.CASCADE, related_name="+")  # whose Agents may call it
    agent = models.OneToOneField(Agent, models.CASCADE, related_name="+")
    name = models.CharField(max_length=limits.NAME)
    card_url = models.TextField()
    url = models.TextField()  # of its JSON-RPC interface
    tenant = models.TextField(blank=True)  # which that interface asks to have echoed
    version = models.CharField(max_length=8, default="1.0", db_default="1.0")  # of A2A
    token = models.TextField(blank=True)  # encrypted
    failure = models.TextField(blank=True, default="", db_default="")  # why its last line failed, for admins
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        app_label = "operator"

    @property
    def host(self) -> str:
        """Without the path, which may hold a key."""
        url = parse_url(self.url)
        return url.netloc.decode() if url else ""


class Stage(models.TextChoices):
    READY = "ready"  # for the next line
    SENDING = "sending"  # a worker that finds this cannot know whether the line arrived
    WORKING = "working"


class Conversation(models.Model):
    """One stay of a service on a call, which is one A2A context. The call's lock guards it."""

    service = models.ForeignKey(Service, models.CASCADE, related_name="conversations")
    call = models.ForeignKey(Call, models.CASCADE, related_name="+")
    due_at = models.DateTimeField(null=True)  # when the worker next has something to do
    step = models.PositiveIntegerField(default=0)  # counts requests, so that a late reply to an old one is ignored
    stage = models.CharField(max_length=10, choices=Stage, default=Stage.READY)

    # The service's items are the queue of lines.
    seq = models.PositiveBigIntegerField()  # of the last that was taken from it
    left_at_seq = models.PositiveBigIntegerField(null=True)
    line_id = models.CharField(max_length=16, blank=True)  # the public id of that last line
    speaker_id = models.BigIntegerField(default=0)

    question_id = models.CharField(max_length=16, blank=True, default="", db_default="")  # that the task will answer
    context_id = models.TextField(blank=True)
    task_id = models.TextField(blank=True)  # being worked on, or waiting for the next line
    task_to_cancel = models.TextField(blank=True)
    told = models.JSONField(default=list)  # digests of what the task has said already
    deadline = models.DateTimeField(null=True)
    polls = models.PositiveIntegerField(default=0)
    failed_polls = models.PositiveIntegerField(default=0)  # in a row

    class Meta:
        app_label = "operator"
        constraints = [
            models.UniqueConstraint(fields=["service", "call"], condition=Q(left_at_seq=None), name="one_conversation")
        ]
        indexes = [models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="due_conversations")]
