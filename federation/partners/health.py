"""Whether a partner's server answers or has been restored, as each minute's check finds.

The other requests about a whole partnership (new tokens, and endings) are sent by the same outbox `KIND`.
"""

from datetime import datetime, timedelta
from functools import partial

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from accounts.partners import Partnership, live_partnerships
from calls.notices import Ending
from calls.restores import last_restored_at
from core import limits
from core.secrets import decrypt
from core.sizes import Json
from federation.partners import schemas
from federation.partners.client import Refused, ask
from federation.partners.credentials import count_change, finish_rotation, rotate_credentials
from federation.partners.endings import (
    close_all,
    close_call,
    end_both_sides,
    queue_request,
    record_partner_event,
    unsettled_calls,
)
from federation.partners.transport import awaiting_remote_outcome
from outbox.failures import Failure
from outbox.kinds import Kind, Send
from outbox.models import Message, id_in

_CHECK_EVERY = timedelta(minutes=1)
_TOKEN_LIFE = timedelta(days=90)
# An owner has 24 hours to decide on a line, and either message may take as long to get through.
_OUTCOME_IS_OVERDUE = limits.PROMPT_LIFE + 2 * limits.PARTNER_PATIENCE
# A replaced token is refused only for a moment. Any longer, and one server has gone back to an older one.
_REFUSED_FOR = timedelta(minutes=5)
_PAIRING_TIME = timedelta(seconds=20)  # by which the other server has stored its side, or given up


def note_success(partnership: Partnership) -> None:
    if partnership.failing_since:
        Partnership.objects.filter(id=partnership.id).update(failing_since=None, reached_at=timezone.now())


def _was_never_completed(partnership: Partnership) -> bool:
    """Nothing has passed since the pairing. So a server that does not know our token never got its reply."""
    silent = Partnership.objects.filter(
        id=partnership.id, reached_at__lte=F("created_at"), created_at__lte=timezone.now() - _PAIRING_TIME
    )
    return silent.exists() and not partnership.calls.filter(Q(received__gt=0) | Q(acknowledged__gt=0)).exists()


def note_failure(partnership: Partnership, failure: Failure) -> None:
    now = timezone.now()
    has_ended = isinstance(failure, Refused) and failure.reason == "ended"
    if has_ended or (failure.detail == "HTTP 401" and _was_never_completed(partnership)):
        transaction.on_commit(lambda: end_both_sides(partnership))
    elif partnership.failing_since is None:
        Partnership.objects.filter(id=partnership.id, failing_since=None).update(failing_since=now)
    elif partnership.failing_since < now - limits.PARTNER_PATIENCE:
        transaction.on_commit(lambda: close_all(partnership, Ending.UNREACHABLE))
    elif failure.detail == "HTTP 401" and partnership.failing_since < now - _REFUSED_FOR:
        transaction.on_commit(lambda: close_all(partnership, Ending.OUT_OF_STEP))


@transaction.atomic
def _note_restores(partnership: Partnership, theirs: datetime | None) -> None:
    """Each goes on the record once. Calls that it has cut short are closed apart from this, by their numbers."""
    this = live_partnerships().filter(id=partnership.id)
    for whose, column, at in [("ours", "our_restore", last_restored_at()), ("theirs", "their_restore", theirs)]:
        if at and at != getattr(partnership, column) and this.exclude(**{column: at}).update(**{column: at}):
            record_partner_event(partnership, "partner.restored", whose=whose)


def restore_time() -> str | None:
    return at.isoformat() if (at := last_restored_at()) else None


def queue_check(partnership: Partnership) -> None:
    if not Message.objects.filter(destination=partnership.destination, subject="check").exists():
        queue_request(partnership, {"op": "check"})


def queue_due_checks() -> None:
    now = timezone.now()
    # The first comes sooner, since it undoes a pairing whose reply was lost.
    is_first = Q(checked_at__lt=F("created_at") + _PAIRING_TIME, created_at__lte=now - _PAIRING_TIME)
    due = live_partnerships().exclude(url="").filter(Q(checked_at__lte=now - _CHECK_EVERY) | is_first)
    for partnership in due[:100]:
        with transaction.atomic():
            if due.filter(id=partnership.id).update(checked_at=now):
                queue_check(partnership)
                if partnership.rotated_at < now - _TOKEN_LIFE and not partnership.next_digest:
                    rotate_credentials(partnership=partnership, by=None)


def answer_check(*, partnership: Partnership, request: schemas.Check) -> Json:
    """The other server cannot have got further than this one, unless this one was restored from a backup."""
    if request.restored_at not in (None, partnership.their_restore):
        count_change(partnership)
    _note_restores(partnership, request.restored_at)
    ours = partnership.calls.filter(call__public_id__in=[each.call for each in request.calls], closed_at=None)
    known = {row[0]: row[1:] for row in ours.values_list("call__public_id", "queued", "received")}
    lost = [
        each.call
        for each in request.calls
        if each.call not in known or each.received > known[each.call][0] or each.acknowledged > known[each.call][1]
    ]
    return {"restored_at": restore_time(), "out_of_step": lost}


def _positions(partnership: Partnership) -> list[Json]:
    begun = unsettled_calls(partnership).filter(Q(received__gt=0) | Q(acknowledged__gt=0))
    rows = begun.order_by("?").values_list("call__public_id", "received", "acknowledged")[: schemas.CALLS_AT_ONCE]
    return [dict(zip(("call", "received", "acknowledged"), row, strict=True)) for row in rows]


def _partnership_of(message: Message) -> Partnership | None:
    return Partnership.objects.filter(id=id_in(message.destination)).first()


def _compose(messages: list[Message]) -> Send | None:
    partnership, request = _partnership_of(messages[0]), dict(messages[0].data)
    if partnership is None:
        return None
    if partnership.ended_at:
        close_all(partnership, Ending.PARTNERSHIP)  # any that a crash left open
        if request["op"] != "end":
            return None
    if request["op"] == "check":
        request |= {"restored_at": restore_time(), "calls": _positions(partnership)}
    elif request["op"] == "credential":
        if not partnership.next_token:
            return None
        request["token"] = decrypt(partnership.next_token)
    return partial(_send, partnership.url, decrypt(partnership.our_token), request)


def _send(server: str, token: str, request: Json) -> schemas.Checked | str | None:
    try:
        reply = ask(server, token, request)
    except Refused as refusal:
        refusal.permanent = True
        raise
    return schemas.read_reply(schemas.Checked, reply) if request["op"] == "check" else request.get("token")


def _on_sent(messages: list[Message], result: schemas.Checked | str | None) -> None:
    if partnership := _partnership_of(messages[0]):
        note_success(partnership)
        if isinstance(result, str):
            finish_rotation(partnership, result)
        elif result:
            Partnership.objects.filter(id=partnership.id).update(reached_at=timezone.now())
            _note_restores(partnership, result.restored_at)
            transaction.on_commit(partial(_close_lost_calls, partnership, result.out_of_step))


def _close_lost_calls(partnership: Partnership, public_ids: list[str]) -> None:
    calls = partnership.calls.filter(closed_at=None)
    said_before = timezone.now() - _OUTCOME_IS_OVERDUE
    overdue = awaiting_remote_outcome().filter(call__in=calls.values("call"), line__at__lt=said_before)
    lost = calls.filter(Q(call__public_id__in=public_ids) | Q(call__in=overdue.values("call")))
    for call_id in list(lost.values_list("call_id", flat=True)):
        close_call(call_id=call_id, cause=Ending.OUT_OF_STEP)


def _on_failed(messages: list[Message], failure: Failure) -> None:
    if (partnership := _partnership_of(messages[0])) and not partnership.ended_at:
        note_failure(partnership, failure)


KIND = Kind(
    _compose,
    on_sent=_on_sent,
    on_failed=_on_failed,
    label=lambda message: message.subject,
    longest_wait=timedelta(seconds=30),
    is_repeatable=True,
)
