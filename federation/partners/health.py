"""Whether a partner's server answers, and whether either server has been restored from a backup."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from accounts.partners import Partnership, live_partnerships
from calls.notices import Ending
from calls.restores import last_restored_at
from core import limits
from federation.partners.abandoned_calls import close_all
from federation.partners.client import Refused
from federation.partners.endings import end_for, record
from outbox.failures import Failure

# A replaced token is refused only for a moment. Any longer, and one server has gone back to an older one.
_REFUSED_FOR = timedelta(minutes=5)
PAIRING_TIME = timedelta(seconds=20)  # by which the other server has stored its side, or given up


def note_success(partnership: Partnership) -> None:
    if partnership.failing_since:
        Partnership.objects.filter(id=partnership.id).update(failing_since=None, reached_at=timezone.now())


def _was_never_completed(partnership: Partnership) -> bool:
    """Nothing has passed since the pairing. So a server that does not know our token never got its reply."""
    silent = Partnership.objects.filter(
        id=partnership.id, reached_at__lte=F("created_at"), created_at__lte=timezone.now() - PAIRING_TIME
    )
    return silent.exists() and not partnership.calls.filter(Q(received__gt=0) | Q(acknowledged__gt=0)).exists()


def note_failure(partnership: Partnership, failure: Failure) -> None:
    now = timezone.now()
    has_ended = isinstance(failure, Refused) and failure.reason == "ended"
    if has_ended or (failure.detail == "HTTP 401" and _was_never_completed(partnership)):
        transaction.on_commit(lambda: end_for(partnership))
    elif partnership.failing_since is None:
        Partnership.objects.filter(id=partnership.id, failing_since=None).update(failing_since=now)
    elif partnership.failing_since < now - limits.PARTNER_PATIENCE:
        transaction.on_commit(lambda: close_all(partnership, Ending.UNREACHABLE))
    elif failure.detail == "HTTP 401" and partnership.failing_since < now - _REFUSED_FOR:
        transaction.on_commit(lambda: close_all(partnership, Ending.OUT_OF_STEP))


@transaction.atomic
def note_restores(partnership: Partnership, theirs: datetime | None) -> None:
    """Each goes on the record once. Calls that it has cut short are closed apart from this, by their numbers."""
    this = live_partnerships().filter(id=partnership.id)
    for whose, column, at in [("ours", "our_restore", last_restored_at()), ("theirs", "their_restore", theirs)]:
        if at and at != getattr(partnership, column) and this.exclude(**{column: at}).update(**{column: at}):
            record(partnership, "partner.restored", whose=whose)
