"""What the layers above do with the queue. Sending is in `dispatcher`."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from outbox.attempts import ATTEMPTS_KEPT
from outbox.models import Attempt, Destination, Message

_HISTORY = timedelta(days=30)


def enqueue(*messages: Message) -> None:
    Message.objects.bulk_create(messages)


@transaction.atomic(savepoint=False)
def forget(*destinations: str) -> None:
    """For a receiver that has been removed: its messages and attempts go too."""
    # Locked first, as recording an attempt does.
    list(Destination.objects.select_for_update().filter(key__in=destinations).order_by("key"))
    Destination.objects.filter(key__in=destinations).delete()
    Message.objects.filter(destination__in=destinations).delete()


@transaction.atomic(savepoint=False)
def retry_now(destination: str) -> None:
    """For when someone says that the receiver is mended."""
    now = timezone.now()
    Destination.objects.filter(key=destination).update(paused_until=now)
    Message.objects.filter(destination=destination, attempts__gt=0).update(due_at=now)


def last_attempts(*destinations: str) -> list[Attempt]:
    """The newest first."""
    return list(Attempt.objects.filter(destination_id__in=destinations).order_by("-id")[:ATTEMPTS_KEPT])


def attempts_for(organisation_id: int, *, most: int) -> list[Attempt]:
    """To all of an organisation's destinations, the newest first."""
    return list(Attempt.objects.filter(destination__organisation_id=organisation_id).order_by("-id")[:most])


def delete_old_attempts() -> None:
    Destination.objects.filter(claimed_until__lt=timezone.now() - _HISTORY).delete()
