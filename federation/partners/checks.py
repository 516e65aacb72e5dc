"""Requests about a partnership as a whole: the check that each server makes every minute, new tokens, and endings."""

from datetime import timedelta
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
from federation.partners.abandoned_calls import close_all, close_call, queue_request, unsettled_calls
from federation.partners.client import Refused, ask
from federation.partners.credentials import count_change, finish_rotation, rotate_credentials
from federation.partners.health import PAIRING_TIME, note_failure, note_restores, note_success
from federation.partners.transport import awaiting_word
from outbox.failures import Failure
from outbox.kinds import Kind, Send
from outbox.models import Message, id_in

_CHECK_EVERY = timedelta(minutes=1)
_TOKEN_LIFE = timedelta(days=90)
# Its owner has 24 hours to decide on a line, and either message may take as long to get through.
_WORD_IS_OVERDUE = limits.PROMPT_LIFE + 2 * limits.PARTNER_PATIENCE


def _restored_at() -> str | None:
    return at.isoformat() if (at := last_restored_at()) else None


def queue_check(partnership: Partnership) -> None:
    if not Message.objects.filter(destination=partnership.destination, subject="check").exists():
        queue_request(partnership, {"op": "check"})


def queue_due_checks() -> None:
    now = timezone.now()
    # The first comes sooner, since it undoes a pairing whose reply was lost.
    is_first = Q(checked_at__lt=F("created_at") + PAIRING_TIME, created_at__lte=now - PAIRING_TIME)
    due = live_partnerships().exclude(url="").filter(Q(checked_at__lte=now - _CHECK_EVERY) | is_first)
    for partnership in due[:100]:
        with transaction.atomic():
            if due.filter(id=partnership.id).update(checked_at=now):
                queue_check(partnership)
                if partnership.rotated_at < now - _TOKEN_LIFE and not partnership.next_digest:
                    rotate_credentials(partnership=partnership, by=None)


def answer_check(*, partnership: Partnership, request: schemas.Check) -> Json:
    """The other server cannot have got further than this one, unless this one has lost its memory."""
    if request.restored_at not in (None, partnership.their_restore):
        count_change(partnership)
    note_restores(partnership, request.restored_at)
    ours = partnership.calls.filter(call__public_id__in=[each.call for each in request.calls], closed_at=None)
    known = {row[0]: row[1:] for row in ours.values_list("call__public_id", "queued", "received")}
    lost = [
        each.call
        for each in request.calls
        if each.call not in known or each.received > known[each.call][0] or each.acknowledged > known[each.call][1]
    ]
    return {"restored_at": _restored_at(), "out_of_step": lost}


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
        request |= {"restored_at": _restored_at(), "calls": _positions(partnership)}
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
            note_restores(partnership, result.restored_at)
            transaction.on_commit(partial(_close_lost_calls, partnership, result.out_of_step))


def _close_lost_calls(partnership: Partnership, public_ids: list[str]) -> None:
    calls = partnership.calls.filter(closed_at=None)
    overdue = awaiting_word().filter(call__in=calls.values("call"), line__at__lt=timezone.now() - _WORD_IS_OVERDUE)
    lost = calls.filter(Q(call__public_id__in=public_ids) | Q(call__in=overdue.values("call")))
    for call_id in list(lost.values_list("call_id", flat=True)):
        close_call(call_id=call_id, cause=Ending.OUT_OF_STEP)


def _on_failed(messages: list[Message], failure: Failure) -> None:
    if (partnership := _partnership_of(messages[0])) and not partnership.ended_at:
        note_failure(partnership, failure)


REQUEST = Kind(
    _compose,
    on_sent=_on_sent,
    on_failed=_on_failed,
    label=lambda message: message.subject,
    longest_wait=timedelta(seconds=30),
    is_repeatable=True,
)
