"""What a guest can do: send a message, which rings if it has to; take one back; and hang up."""

import contextlib

from django.db import IntegrityError, transaction
from django.db.models import Q

from calls.access import live_rings
from calls.content import Content
from calls.entry_states import WITHDRAWN
from calls.files.attachments import discard_unsent
from calls.locks import lock_call
from calls.models import Call, Party, Status
from calls.notices import Reason
from core import limits
from core.refusals import Refusal, invalid
from core.sizes import Json
from core.text import check_text
from core.tokens import digest
from federation.guests.access import access_task, find_call, tasks_of
from federation.guests.messages import Message, prepare
from federation.guests.models import Guest, GuestTask, Stage
from federation.guests.tokens import still_admitted
from federation.guests.transport import close, open_tasks, say
from switchboard_operator.calls.hang_ups import hang_up_as_agent
from switchboard_operator.calls.rings import place_call
from switchboard_operator.lines.gates import settle
from switchboard_operator.lines.talk import say_on
from switchboard_operator.lines.undelivered import drop


def send_message(*, guest: Guest, message: Message) -> GuestTask:
    """A used key outranks the call's state and every limit: its task is given again."""
    check_text("messageId", message.key, most=limits.LABEL, required=True)
    if earlier := _sent_before(guest, message):
        return earlier
    message.check()
    call = _named_call(guest, message)
    unsaid = prepare(guest, message)
    try:
        return _send(guest, call, unsaid, digest(message.key))
    except (Refusal, IntegrityError):
        discard_unsent(unsaid["files"])
        if earlier := _sent_before(guest, message):
            return earlier
        raise


def _sent_before(guest: Guest, message: Message) -> GuestTask | None:
    task = tasks_of(guest).filter(key_digest=digest(message.key)).defer(None).first()
    if task is None:
        return None
    fingerprint = task.line.fingerprint if task.line else (task.unsaid or {}).get("fingerprint")
    if fingerprint and fingerprint != message.fingerprint:
        raise Refusal("key_reused", "That `messageId` was used for a different message. Give each one a new id.")
    return task


def _named_call(guest: Guest, message: Message) -> Call | None:
    if message.task_id:
        task = access_task(guest, message.task_id)
        if message.call_id not in ("", task.call.public_id):
            raise invalid("contextId", "is not that task's. Leave out `taskId`.")
        if not task.is_open:
            raise Refusal("task_ended", "That task is over. Send the message with its `contextId` and no `taskId`.")
        return task.call
    if not message.call_id:
        return None
    if call := find_call(guest, message.call_id):
        # Clients such as Google's ADK go on sending the last context that they saw, so an ended one rings anew.
        return None if call.status == Status.ENDED else call
    raise invalid("contextId", "is none that you were given here. Leave it out to begin.")


def _call_in_progress(guest: Guest) -> Call | None:
    present = Party.objects.filter(left_at=None)
    calls = Call.objects.filter(id__in=present.filter(agent=guest.outsider).values("call_id"))
    with_agent = calls.filter(Q(parties__agent=guest.agent, parties__left_at=None)).last()
    return with_agent or calls.filter(id__in=live_rings().filter(caller=guest.outsider).values("call_id")).last()


@transaction.atomic
def _send(guest: Guest, call: Call | None, unsaid: Json, key_digest: str) -> GuestTask:
    outsider = guest.outsider
    call = call or _call_in_progress(guest)
    locked = lock_call((call or place_call(caller=outsider, to=guest.agent.address, call_id=None, title="").call).id)
    still_admitted(guest)
    if outsider.id not in locked.parties:
        raise Refusal("call_ended", "This call has ended. Send the message with no `contextId` to ring again.")
    task = GuestTask(outsider=outsider, call=locked.call, key_digest=key_digest)
    if locked.call.status == Status.CONNECTED:
        task.line, task.stage = say(locked, outsider, unsaid, key_digest)
    elif open_tasks(outsider, locked.call.id).count() < limits.GUEST_MESSAGES_WHILE_RINGING:
        task.unsaid, task.stage = unsaid, Stage.RINGING
    else:
        most = limits.GUEST_MESSAGES_WHILE_RINGING
        raise Refusal("too_many", f"{most} of your messages are waiting for the ring's answer. Wait for it too.")
    task.save()
    return task


@transaction.atomic
def cancel_task(*, guest: Guest, task_id: str) -> None:
    """Cancelling the last message that waits on a ring ends the ring."""
    outsider, locked = guest.outsider, lock_call(access_task(guest, task_id).call_id)
    task = access_task(guest, task_id)
    if task.stage in (Stage.WITHDRAWN, Stage.ABANDONED, Stage.HUNG_UP):
        return
    if not task.is_open:
        raise Refusal("not_cancelable", "That task is over. To hang up, cancel its `contextId` instead.")
    stage = Stage.ABANDONED if task.stage == Stage.DELIVERED else Stage.WITHDRAWN
    close(outsider, GuestTask.objects.filter(id=task.id), stage)
    if task.stage == Stage.HELD:
        drop(locked, Q(line_id=task.line_id), Reason.DENIED)
        settle(locked, locked.parties[outsider.id].agent)
    elif task.stage == Stage.DELIVERED and task.line:
        with contextlib.suppress(Refusal):  # it is no question if an earlier release took it
            say_on(
                locked,
                locked.parties[outsider.id],
                Content("", about=task.line.public_id, state=WITHDRAWN),
                findings=[],
            )
    elif task.stage == Stage.RINGING and not open_tasks(outsider, task.call_id).exists():
        hang_up(guest=guest, call=task.call)


@transaction.atomic
def hang_up(*, guest: Guest, call: Call) -> None:
    hang_up_as_agent(agent=guest.outsider, call_id=call.public_id, whom=None)
    close(guest.outsider, open_tasks(guest.outsider, call.id), Stage.HUNG_UP)  # whoever hangs up gets no notice
