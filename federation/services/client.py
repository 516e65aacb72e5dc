"""Speaks A2A 1.0 or 0.3 to a service, over JSON-RPC and through the guarded client."""

import base64
import contextlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby, takewhile
from typing import Any, Literal

from core import limits
from core.secrets import decrypt
from core.sizes import Json, levels_of
from core.tokens import digest
from federation.a2a import OLDER_VERSION, VERSION, headers_for, inline_file, is_thought, post
from federation.services.models import Conversation, Service
from outbox.failures import PERMANENT_STATUSES, Cause, Failure, Reply, failure_for

REPLY_BYTES = 8 * 2**20
_REPLY_VALUES = 50_000
LONGEST_ID = 1_000
_CANCEL_SECONDS = 5
NO_SUCH_TASK = "switchboard-token-check"
_OLDER_METHODS = {"SendMessage": "message/send", "GetTask": "tasks/get", "CancelTask": "tasks/cancel"}
_UNKNOWN_CONTEXT = ("JSON-RPC -32602", "JSON-RPC -32001")  # invalid parameters; no such task


class ExplainedFailure(Failure):
    """`words` are the service's own. They have passed no gate, so only admins are shown them."""

    def __init__(self, cause: Cause, detail: str, words: str) -> None:
        super().__init__(cause, detail, permanent=True)
        self.words = words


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
    service = conversation.service
    ids = {"contextId": conversation.context_id or call_id}
    if conversation.task_id:
        ids["taskId"] = conversation.task_id

    def send(**named: str) -> Any:
        params = _send_params(service, {"messageId": conversation.line_id, "role": "ROLE_USER", **named}, parts)
        return _call(service, "SendMessage", params, seconds=limits.SERVICE_REPLY_SECONDS)

    try:
        result = send(**ids)
    except Failure as failure:
        # A service may insist on naming its own contexts. It has refused the message, so this cannot double it.
        if conversation.context_id or failure.detail not in _UNKNOWN_CONTEXT:
            raise
        result = send()
    with _reading():
        if service.version == OLDER_VERSION:
            result = {"task" if "status" in result else "message": result}
        return _read_task(service, result["task"]) if result.get("task") else _read_message(service, result["message"])


def _send_params(service: Service, message: Json, parts: list[Part]) -> Json:
    if service.version == VERSION:
        configuration = {"returnImmediately": True, "historyLength": 0}
        return {"message": message | {"parts": list(map(_part_as_json, parts))}, "configuration": configuration}
    from a2a.compat.v0_3.conversions import to_compat_message
    from a2a.types import Message
    from google.protobuf.json_format import ParseDict

    # In 0.3 only a file has a name, and a history of length 0 is all of it.
    named = [
        replace(each, content=each.content.encode()) if each.name and isinstance(each.content, str) else each
        for each in parts
    ]
    older = to_compat_message(ParseDict(message | {"parts": list(map(_part_as_json, named))}, Message()))
    configuration = {"blocking": False, "historyLength": 1}
    return {"message": older.model_dump(mode="json", by_alias=True, exclude_none=True), "configuration": configuration}


def refuses_token(service: Service) -> bool:
    """A card is often public, so this asks for a task that does not exist."""
    try:
        _call(service, "GetTask", {"id": NO_SUCH_TASK}, seconds=_CANCEL_SECONDS)
    except Failure as failure:
        return failure.detail in ("HTTP 401", "HTTP 403")
    return False


def said_meanwhile(service: Service, task_id: str) -> list[list[Part]]:
    """Its status messages since our last line. Some services answer in those, and complete with nothing."""
    with contextlib.suppress(Failure), _reading():
        given = _call(service, "GetTask", {"id": task_id})
        history = zip(_parse(service, "Task", given).history, given.get("history") or [], strict=True)
        theirs = takewhile(lambda pair: pair[1]["role"] in ("ROLE_AGENT", "agent"), reversed(list(history)))
        return [_read_parts(*pair) for pair in theirs][::-1]
    return []


def get_task(conversation: Conversation, *, may_retry: bool) -> Result:
    service = conversation.service
    asked = {"id": conversation.task_id, "historyLength": int(service.version == OLDER_VERSION)}
    task = _call(service, "GetTask", asked, may_retry=may_retry)
    with _reading():
        result = _read_task(service, task)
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
    headers = headers_for(service.token and decrypt(service.token), service.version)
    method = _OLDER_METHODS[method] if service.version == OLDER_VERSION else method
    try:
        bounds = {"seconds": seconds, "body_seconds": limits.SERVICE_REPLY_SECONDS, "most_bytes": REPLY_BYTES}
        reply = post(service.url, headers, method, params, **bounds)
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
            raise ExplainedFailure(Cause.REFUSED, f"JSON-RPC {int(error['code'])}"[:20], str(error.get("message", "")))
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


def _parse(service: Service, kind: Literal["Task", "Message"], given: Json) -> Any:
    """As 1.0 has it. Both versions' JSON keeps parts in the same places, so `given` can be read beside the result."""
    from a2a import types  # the SDK is slow to import, and few servers have a service
    from a2a.compat.v0_3 import conversions
    from a2a.compat.v0_3 import types as older
    from google.protobuf.json_format import ParseDict

    if service.version == VERSION:
        return ParseDict(given, getattr(types, kind)(), ignore_unknown_fields=True)
    if kind == "Task":
        return conversions.to_core_task(older.Task.model_validate(given))
    return conversions.to_core_message(older.Message.model_validate(given))


def _read_task(service: Service, given: Json) -> Result:
    from a2a.types import TaskState

    task, status = _parse(service, "Task", given), given["status"]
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


def _read_message(service: Service, given: Json) -> Result:
    message = _parse(service, "Message", given)
    return Result("COMPLETED", _checked_id(message.context_id), _read_parts(message, given))


def _read_parts(holder: Any, given: Json) -> list[Part]:
    """A streamed text comes as a part for each chunk, cut anywhere, so neighbours are joined with nothing between."""
    said = [pair for pair in zip(holder.parts, given.get("parts") or [], strict=True) if not is_thought(pair[0])]
    parts = []
    for (kind, name), neighbours in groupby(said, lambda pair: (pair[0].WhichOneof("content"), pair[0].filename)):
        run = list(neighbours)
        if kind == "text":
            parts.append(Part("".join(part.text for part, _ in run), name, run[0][0].media_type))
        elif kind == "url":  # never fetched
            parts += [
                Part(file[0], name, file[1]) if (file := inline_file(part)) else Part(part.url) for part, _ in run
            ]
        elif kind == "data":  # from the JSON, since protobuf would round its integers
            parts += [Part(json.dumps(sent["data"], ensure_ascii=False), name, part.media_type) for part, sent in run]
        elif kind == "raw" and all(part.media_type.startswith("text/") for part, _ in run):
            parts.append(Part(b"".join(part.raw for part, _ in run), name, run[0][0].media_type))
        elif kind == "raw":  # two pictures may share a name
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
