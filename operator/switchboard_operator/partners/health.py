"""Whether a partner's server answers, and whether either server has been restored from a backup."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from accounts.partners import Partnership, live_partnerships
from calls.notices import Ending
from calls.restores import last_restored_at
from core import limits
from outbox.failures import Failure
from outbox.partners import Refused
from switchboard_operator.partners.closing import close_all
from switchboard_operator.partners.ending import end_for, record

# A replaced token is refused only for a moment. Any longer, and one server has gone back to an older one.
_REFUSED_FOR = timedelta(minutes=5)


def note_success(partnership: Partnership) -> None:
    if partnership.failing_since:
        Partnership.objects.filter(id=partnership.id).update(failing_since=None, reached_at=timezone.now())


def note_failure(partnership: Partnership, failure: Failure) -> None:
    now = timezone.now()
    if isinstance(failure, Refused) and failure.reason == "ended":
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
