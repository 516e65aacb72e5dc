"""One attempt's rows: claiming a destination before it, and recording how it went."""

import logging
from collections.abc import Collection
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from outbox.failures import Failure
from outbox.kinds import KINDS
from outbox.models import Attempt, Destination, Message, Outcome

logger = logging.getLogger(__name__)

CLAIM = timedelta(seconds=20)  # if a worker dies, what it was sending waits this long
MESSAGE_LIFE = timedelta(days=3)
_FIRST_RETRY = timedelta(seconds=5)
_LONGEST_PAUSE = timedelta(minutes=5)  # of a destination, so that its return is soon noticed
ATTEMPTS_KEPT = 20


@transaction.atomic
def claim(key: str, organisation_id: int) -> list[Message]:
    """The destination's next messages. There are none if another worker has it, or has just sent them."""
    now = timezone.now()
    new = Destination(key=key, organisation_id=organisation_id, claimed_until=now, paused_until=now)
    Destination.objects.bulk_create([new], ignore_conflicts=True)
    free = Destination.objects.filter(key=key, claimed_until__lte=now, paused_until__lte=now)
    if not free.update(claimed_until=now + CLAIM):
        return []
    # The least tried first, so that a message that is always refused holds up no other.
    due = Message.objects.filter(destination=key, due_at__lte=now).order_by("attempts", "id")
    first = due.first()
    if first is None:
        release(key)
        return []
    together = KINDS[first.kind].together if first.kind in KINDS else 1
    return list(due.filter(kind=first.kind)[:together]) if together > 1 else [first]


def renew(keys: Collection[str]) -> None:
    Destination.objects.filter(key__in=keys).update(claimed_until=timezone.now() + CLAIM)


def release(key: str) -> None:
    Destination.objects.filter(key=key).update(claimed_until=timezone.now())


@transaction.atomic
def discard(messages: list[Message]) -> None:
    release(messages[0].destination)
    Message.objects.filter(id__in=[each.id for each in messages]).delete()


@transaction.atomic
def record(messages: list[Message], failure: Failure | None) -> None:
    first, now = messages[0], timezone.now()
    destination = Destination.objects.select_for_update().filter(key=first.destination).first()
    if destination is None:
        return  # it was removed meanwhile, with its messages
    all_its = Message.objects.filter(destination=destination.key)
    these = all_its.filter(id__in=[each.id for each in messages])
    destination.claimed_until, destination.failures = now, destination.failures + 1 if failure else 0
    if failure is None:
        outcome = Outcome.SENT
        these.delete()
    elif failure.permanent:
        outcome = Outcome.FAILED
        (all_its if failure.gone else these).delete()
    else:
        outcome = Outcome.RETRYING if first.created_at > now - MESSAGE_LIFE else Outcome.FAILED
        all_its.filter(created_at__lte=now - MESSAGE_LIFE).delete()
        longest = KINDS[first.kind].longest_wait if first.kind in KINDS else _LONGEST_PAUSE
        these.update(attempts=F("attempts") + 1, due_at=_after(first.attempts + 1, longest))
        asked = now + (failure.retry_after or timedelta())
        destination.paused_until = max(asked, _after(destination.failures, min(longest, _LONGEST_PAUSE)))
    destination.save()
    _log_attempt(destination, first, outcome, failure)


def _after(failures: int, most: timedelta) -> datetime:
    wait: timedelta = _FIRST_RETRY * 2 ** min(failures - 1, 10)
    return timezone.now() + min(wait, most)


def _log_attempt(destination: Destination, message: Message, outcome: Outcome, failure: Failure | None) -> None:
    destination.attempts.create(
        message_id=message.public_id,
        label=KINDS[message.kind].label(message) if message.kind in KINDS else "",
        outcome=outcome,
        cause=failure.cause if failure else "",
        detail=failure.detail[:100] if failure else "",
    )
    Attempt.objects.filter(id__in=destination.attempts.order_by("-id")[ATTEMPTS_KEPT:].values("id")).delete()
    if failure and (outcome == Outcome.FAILED or destination.failures == 1):
        future = "will be retried" if outcome == Outcome.RETRYING else "will not be retried"
        logger.warning("A message to %s was not sent (%s), and %s.", destination.key, failure, future)
