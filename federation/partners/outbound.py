"""Sends a call's events to the other server, and forgets those that it acknowledges.

A batch may be sent any number of times, even by two processes at once, since the other server takes each number once.
"""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from calls.content import Content
from calls.locks import lock_call
from calls.models import Delivery, Line
from calls.notices import Ending, Reason
from core import limits
from core.rows import prepared
from core.saving import save_fields
from core.secrets import decrypt
from core.sizes import Json
from federation.partners import schemas
from federation.partners.client import Refused, ask, upload
from federation.partners.endings import close_call
from federation.partners.health import note_failure, note_success
from federation.partners.models import CallEvent, RemoteCall
from federation.partners.outcomes import give_up
from federation.partners.transport import awaiting_remote_outcome, lock_remote_call, queue_sending
from outbox.failures import Failure
from outbox.kinds import Kind, Send
from outbox.models import Message, id_in

_BATCH_BYTES = 256 * 1024  # past the first event


@dataclass(frozen=True, repr=False)
class Batch:
    remote_call: RemoteCall
    token: str
    events: list[Json]
    oldest_at: datetime

    @property
    def has_files(self) -> bool:
        return bool(self.events[0].get("files"))


@dataclass(frozen=True)
class Acknowledged:
    reply: schemas.Received | None
    refused_line: str = ""  # nothing was sent, since the other server would not take this line or one of its files


@prepared
def _next_events(call_id: int) -> QuerySet[CallEvent]:
    """One query, so that the events and the count of those before them are of the same moment."""
    waiting = CallEvent.objects.filter(remote_call_id=call_id).order_by("number")
    return waiting.select_related("remote_call__partnership", "remote_call__call")[: schemas.EVENTS_AT_ONCE]


@prepared
def _forwarded_lines(call_id: int) -> QuerySet[Delivery]:
    return awaiting_remote_outcome().filter(call_id=call_id).select_related("line")


def next_batch(call_id: int) -> Batch | None:
    if not (rows := _next_events(call_id)):
        return None
    lines = {}
    if any(row.data["type"] == "line" for row in rows):
        lines = {each.line.public_id: each.line for each in _forwarded_lines(call_id)}
    events: list[Json] = []
    size = 0
    for row in rows:
        event = _describe(lines.get(row.data["line"])) if row.data["type"] == "line" else row.data
        size += len(json.dumps(event))
        # A line with files comes first, since they can be uploaded only once the events before it have arrived.
        if events and (size > _BATCH_BYTES or event.get("files") or _is_too_long(event)):
            break
        events.append({**event, "id": row.public_id})
    remote_call = rows[0].remote_call
    return Batch(remote_call, decrypt(remote_call.partnership.our_token), events, rows[0].created_at)


def _describe(line: Line | None) -> Json:
    if line is None:  # it has been erased or given up, or its outcome has come already
        return {"type": "nothing"}
    event = {"type": "line", "line": line.public_id, **Content.of(line).as_json()}
    return event | {"person": bool(line.person_id), "files": line.files or []}


def _is_too_long(event: Json) -> bool:
    """Redacting can make a line longer than any that could be said."""
    content = event.get("artifact", {}).get("content", "")
    return len(event.get("text", "")) > limits.TEXT or len(content) > limits.ARTIFACT_BYTES


def _send_file(server: str, token: str, call: str, file: Json) -> str:
    """Uploads it as an Agent would, before the line that carries it. Gives its id on the other server."""
    described = {name: file[name] for name in ("name", "media_type", "size", "sha256")}
    offer = schemas.read_reply(schemas.Upload, ask(server, token, {"op": "file", "call": call, **described}))
    if offer.path:
        try:
            with default_storage.open(file["id"]) as stream:
                content = stream.read()
        except FileNotFoundError:
            raise Refused("FILE") from None
        upload(server, offer.path, content)
    return offer.id


def send_batch(batch: Batch, seconds: float | None = None) -> Acknowledged:
    """It needs no database."""
    remote_call, (first, *rest) = batch.remote_call, batch.events
    server, call = remote_call.partnership.url, remote_call.call.public_id
    if _is_too_long(first):
        return Acknowledged(None, first["line"])
    if batch.has_files:
        try:
            first = {**first, "files": [_send_file(server, batch.token, call, file) for file in first["files"]]}
        except Refused as refusal:
            if refusal.reason in ("ended", "out_of_step"):
                raise
            # It is given up before `nothing` goes in its place, so that every retry sends the same under its number.
            return Acknowledged(None, first["line"])
    position = {"call": call, "after": remote_call.acknowledged, "after_id": remote_call.acknowledged_id}
    reply = ask(server, batch.token, {"op": "events", **position, "events": [first, *rest]}, seconds=seconds)
    received = schemas.read_reply(schemas.Received, reply)
    if received.received < remote_call.acknowledged + len(batch.events):
        raise Refused("OUT_OF_STEP")
    return Acknowledged(received)


def acknowledge(call_id: int, sent: Acknowledged) -> RemoteCall | None:
    """Gives the call if more of its events are waiting."""
    reply = sent.reply
    with transaction.atomic():
        if sent.refused_line:
            refused = awaiting_remote_outcome().filter(line__public_id=sent.refused_line)
            give_up(lock_call(call_id), refused, Reason.REFUSED)
        remote_call = lock_remote_call(call_id)
        if remote_call is None or remote_call.closed_at:
            return None
        if reply is None:
            return remote_call
        is_news = reply.received > remote_call.acknowledged
        if not is_news or remote_call.events.filter(number=reply.received, public_id=reply.received_id).exists():
            if is_news:
                remote_call.events.filter(number__lte=reply.received).delete()
                save_fields(remote_call, acknowledged=reply.received, acknowledged_id=reply.received_id)
            if remote_call.queued > remote_call.acknowledged:
                return remote_call
            Message.objects.filter(destination=remote_call.destination).delete()
            return None
    # It has an event that we never made, so we were restored. Closing locks the call, which comes before this row.
    transaction.on_commit(partial(close_call, call_id=call_id, cause=Ending.OUT_OF_STEP))
    return None


def _compose(messages: list[Message]) -> Send | None:
    batch = next_batch(id_in(messages[0].destination))
    if batch is None:
        return None
    if batch.remote_call.partnership.ended_at:
        close_call(call_id=batch.remote_call.call_id, cause=Ending.PARTNERSHIP)
    elif batch.oldest_at < timezone.now() - limits.PARTNER_PATIENCE:
        close_call(call_id=batch.remote_call.call_id, cause=Ending.UNREACHABLE)
    else:
        return partial(send_batch, batch)
    return None


def _on_sent(messages: list[Message], sent: Acknowledged) -> None:
    call_id = id_in(messages[0].destination)
    # First, since a ring or an answer that is arriving locks the partnership before the call.
    note_success(RemoteCall.objects.get(call_id=call_id).partnership)
    if remote_call := acknowledge(call_id, sent):
        queue_sending(remote_call, at_once=True)


def _on_failed(messages: list[Message], failure: Failure) -> None:
    failure.permanent = False  # its name may resolve to a public address again, and only closing gives events up
    remote_call = RemoteCall.objects.get(call_id=id_in(messages[0].destination))
    if isinstance(failure, Refused) and failure.reason != "ended":  # it would be refused again for ever
        close_call(call_id=remote_call.call_id, cause=Ending.OUT_OF_STEP)
    else:
        note_failure(remote_call.partnership, failure)


KIND = Kind(
    _compose,
    together=100,
    on_sent=_on_sent,
    on_failed=_on_failed,
    label=lambda message: "events",
    longest_wait=timedelta(seconds=10),
    is_repeatable=True,
)
