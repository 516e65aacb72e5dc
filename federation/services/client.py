"""Speaks A2A 1.0 to a service, over JSON-RPC and through the guarded client."""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from core.secrets import decrypt
from core.sizes import Json, levels_of
from core.tokens import digest
from federation.a2a import headers_for, is_thought, post
from federation.services.models import Conversation, Service
from outbox.failures import PERMANENT_STATUSES, Cause, Failure, Reply, failure_for

REPLY_BYTES = 8 * 2**20
_REPLY_VALUES = 50_000
LONGEST_ID = 1_000
_CANCEL_SECONDS = 5
_UNKNOWN_CONTEXT = ("JSON-RPC -32602", "JSON-RPC -32001")  # invalid parameters; no such task


@dataclass(frozen=True)
class Part:
    content: str | bytes
    name: str = ""
    media_type: str = ""


@dataclass(frozen=True)
class Result:
    """A task as it stands. A direct reply reads as a completed task with no id."""

    state: str  # without its TASK_STATE_
    context_id: str
    message: list[Part]
    task_id: str = ""
    artifacts: dict[str, list[Part]] = field(default_factory=dict)  # by digest
    # Digests of its status as it is, and as it would be with no message. They tell a new question from the last one.
    status_marks: tuple[str, ...] = ()


def send_line(conversation: Conversation, parts: list[Part], call_id: str) -> Result:
    """Sends the line that the conversation last took. The call's id is the context, until the service names one."""
    message = {"messageId": conversation.line_id, "role": "ROLE_USER", "parts": [_part_as_json(part) for part in parts]}
    service, configuration = conversation.service, {"returnImmediately": True, "historyLength": 0}
    ids = {"contextId": conversation.context_id or call_id}
    if conversation.task_id:
        ids["taskId"] = conversation.task_id
    try:
        result = _call(service, "SendMessage", {"message": message | ids, "configuration": configuration})
    except Failure as failure:
        # A service may insist on naming its own contexts. It has refused the message, so this cannot double it.
        if conversation.context_id or failure.detail not in _UNKNOWN_CONTEXT:
            raise
        result = _call(service, "SendMessage", {"message": message, "configuration": configuration})
    with _reading():
        return _read_task(result["task"]) if result.get("task") else _read_message(result["message"])


def get_task(conversation: Conversation, *, may_retry: bool) -> Result:
    task = _call(conversation.service, "GetTask", {"id": conversation.task_id, "historyLength": 0}, may_retry=may_retry)
    with _reading():
        result = _read_task(task)
    if result.task_id != conversation.task_id:
        raise Failure(Cause.MALFORMED, permanent=True)
    return result


def cancel_task(conversation: Conversation) -> None:
    _call(conversation.service, "CancelTask", {"id": conversation.task_to_cancel}, seconds=_CANCEL_SECONDS)


def _part_as_json(part: Part) -> Json:
    content = part.content
    body = {"text": content} if isinstance(content, str) else {"raw": base64.b64encode(content).decode()}
    return body | {name: value for name, value in (("filename", part.name), ("mediaType", part.media_type)) if value}


def _call(service: Service, method: str, params: Json, *, seconds: float | None = None, may_retry: bool = False) -> Any:
    params = params | ({"tenant": service.tenant} if service.tenant else {})
    headers = headers_for(service.token and decrypt(service.token))
    try:
        reply = post(service.url, headers, method, params, seconds=seconds, most_bytes=REPLY_BYTES)
        check_whole(reply, REPLY_BYTES)
    except Failure as failure:
        # Services need not deduplicate, so only a poll is ever repeated. A Retry-After would keep the speaker waiting.
        raise Failure(failure.cause, failure.detail, permanent=failure.permanent or not may_retry) from None
    # Parsing 8 MiB of `{},` would take 200 MB. This count includes those in text, so it leaves room to spare.
    if sum(map(reply.body.count, b"{[,")) > 10 * _REPLY_VALUES:
        raise Failure(Cause.TOO_LARGE, permanent=True)
    with _reading():
        envelope = json.loads(reply.body)
        if levels_of(envelope, _REPLY_VALUES) is None:
            raise Failure(Cause.TOO_LARGE, permanent=True)
        if error := envelope.get("error"):
            raise Failure(Cause.REFUSED, f"JSON-RPC {int(error['code'])}"[:20], permanent=True)
        return envelope["result"]


def check_whole(reply: Reply, most_bytes: int) -> None:
    if not reply.ok:
        raise failure_for(reply, permanent=PERMANENT_STATUSES, gone=())
    if not reply.is_whole:
        raise Failure(Cause.TOO_LARGE, permanent=True) if len(reply.body) >= most_bytes else Failure(Cause.TIMEOUT)


@contextmanager
def _reading() -> Iterator[None]:
    """These errors can quote the reply, so none is passed on."""
    from google.protobuf.json_format import ParseError

    try:
        yield
    except (ParseError, ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        raise Failure(Cause.MALFORMED, permanent=True) from None


def _read_task(given: Json) -> Result:
    from a2a.types import Task, TaskState  # the SDK is slow to import, and few servers have a service
    from google.protobuf.json_format import ParseDict

    task, status = ParseDict(given, Task(), ignore_unknown_fields=True), given["status"]
    if not (task.id and task.status.state):
        raise ValueError
    artifacts = zip(task.artifacts, given.get("artifacts") or [], strict=True)
    return Result(
        state=TaskState.Name(task.status.state).removeprefix("TASK_STATE_"),
        context_id=_checked_id(task.context_id),
        message=_read_parts(task.status.message, status.get("message") or {}),
        task_id=_checked_id(task.id),
        artifacts={_mark(as_given): _read_parts(artifact, as_given) for artifact, as_given in artifacts},
        status_marks=tuple(_mark([status.get("timestamp"), each]) for each in (status.get("message"), None)),
    )


def _read_message(given: Json) -> Result:
    from a2a.types import Message
    from google.protobuf.json_format import ParseDict

    message = ParseDict(given, Message(), ignore_unknown_fields=True)
    return Result("COMPLETED", _checked_id(message.context_id), _read_parts(message, given))


def _read_parts(holder: Any, given: Json) -> list[Part]:
    """A streamed text comes as a part for each chunk, cut anywhere, so neighbours are joined with nothing between."""
    said = [pair for pair in zip(holder.parts, given.get("parts") or [], strict=True) if not is_thought(pair[0])]
    parts = []
    for (kind, name), neighbours in groupby(said, lambda pair: (pair[0].WhichOneof("content"), pair[0].filename)):
        run = list(neighbours)
        if kind == "text":
            parts.append(Part("".join(part.text for part, _ in run), name, run[0][0].media_type))
        elif kind == "url":  # only ever text
            parts += [Part(part.url) for part, _ in run]
        elif kind == "data":  # from the JSON, since protobuf would round its integers
            parts += [Part(json.dumps(sent["data"], ensure_ascii=False), name, part.media_type) for part, sent in run]
        elif kind == "raw":
            parts += [Part(part.raw, name, part.media_type) for part, _ in run]
        else:
            raise ValueError
    return parts


def _checked_id(text: str) -> str:
    if len(text) > LONGEST_ID or not text.isprintable():
        raise ValueError
    return text


def _mark(value: object) -> str:
    return digest(json.dumps(value, sort_keys=True))[:32]
