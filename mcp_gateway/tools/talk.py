from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.utils.translation import gettext as _

from agents.models import Binding
from agents.names import unwrap
from calls.content import Content
from calls.entry_states import KINDS, STATES
from calls.minutes import HOW_TO_SETTLE
from calls.models import OWED, Delivery, Gate, Kind, Outcome
from calls.reading import Read, check_cursor, read
from calls.receipts import Unconfirmed
from calls.transcripts import read_question
from core import limits
from core.sizes import Json, bytes_of
from mcp_gateway.arguments import Choice, Document, Integer, Label, Labels, Number, Object, Reference, Text
from mcp_gateway.tools.inbox import SINCE
from mcp_gateway.tools.registry import Effect, Wait, tool
from switchboard_operator.lines import talk as talking
from switchboard_operator.lines.gates import status_of_line, why_held
from switchboard_operator.prompts import findings_on

_TOKENS = ("input_tokens", "output_tokens")
_BUDGET_WARNING = 10
_MOST_OWED = 100
_MOST_HANDLED = 200  # so that a page of items still has room


def _describe_recipient(delivery: Delivery, said: talking.Said) -> Json:
    is_reached = delivery.listener_id in said.present and delivery.outcome != Outcome.UNDELIVERED
    answers = delivery.listener.answers if is_reached else "on_request"
    recipient = {"address": delivery.listener.address, "status": delivery.outcome, "answers": answers}
    return recipient | {"reason": why_held(delivery)} if delivery.outcome == Outcome.HELD else recipient


def _describe(said: talking.Said) -> Json:
    reply = {
        "status": status_of_line(said.deliveries),
        "id": said.line.public_id,
        "call_id": said.call_id,
        "recipients": [_describe_recipient(each, said) for each in said.deliveries],
        "handled": said.handled[-_MOST_HANDLED:],
        "unread": said.unread,
        "repeat": said.repeat,
    }
    if said.line.gate == Gate.SECRET:
        reply |= findings_on([said.line.id]).get(said.line.id, {})
    if said.line.attention:
        reply |= {"attention": said.line.attention, "everyone_hears": True}
    if said.owed:
        reply |= {"owed": said.owed[:_MOST_OWED], "message": _(HOW_TO_SETTLE)}
    if len(said.handled) > _MOST_HANDLED:
        reply |= {"handled_count": len(said.handled), "more": True}
    if said.budget_left is not None and said.budget_left <= _BUDGET_WARNING:
        reply["budget_left"] = said.budget_left
    return reply


@dataclass(slots=True)
class _Answer(Wait):
    """The read that follows a line."""

    said: Json
    asked: Read

    def look(self, binding: Binding, *, first: bool, last: bool) -> Json | None:
        page = read(binding=binding, asked=self.asked, must_answer=last)
        if page is None:
            return None
        here = [item for item in page["items"] if item["call_id"] == self.said["call_id"]]
        handed = sum(item["source"]["kind"] == Kind.LINE and item["state"] == "new" for item in here)
        return self.said | {"unread": max(0, self.said["unread"] - handed)} | page

    def cut_short(self, failure: Json) -> Json:
        # The line was said, so this is no refusal. With no `items`, it cannot pass for an empty inbox either.
        why = failure.get("error") or {"code": "not_connected", "message": "This chat's token has ended. Call check."}
        return self.cancelled() | {"read_error": why}

    def cancelled(self) -> Json:
        return self.said | self.asked.marked.as_json()


@dataclass(slots=True)
class _Outcome(_Answer):
    """The wait for a question's own outcome. Without `since` it reads no items, which may be another waiter's."""

    def look(self, binding: Binding, *, first: bool, last: bool) -> Json | None:
        question = read_question(binding=binding, line_id=self.said["id"], must_answer=last)
        if question is None:
            return None
        reply = self.cancelled() | {"question": question}
        if question["state"] in OWED and self.seconds:
            question["message"] = _("No answer yet. It will come as an item, or repeat this call with its `key`.")
        if self.asked.since is None:
            return reply
        if bytes_of(reply) > limits.PAGE_BYTES // 2:
            return reply | {"items": [], "cursor": self.asked.since, "more": True}
        return _Answer(0, reply, replace(self.asked, reserved_bytes=bytes_of(reply))).look(
            binding, first=first, last=True
        )


@tool(
    "Say one line on a call. `held` is not an error: do not say it again.",
    Effect.REACHES_OUT,
    {
        "text": Text("Plain text."),
        "to": Reference(),
        "call_id": Reference(),
        "artifact": Object(
            "Code or a document.",
            fields={"name": Label(required=True), "content": Document(required=True), "media_type": Label()},
        ),
        "files": Labels("Uploaded ids.", takes_one=True),
        "attention": Labels("Whom it is for.", takes_one=True),
        "kind": Choice("To get an answer, pass question.", choices=KINDS),
        "due": Label("A task's ISO date."),
        "replaces": Reference("A decision's id."),
        "about": Reference("The id of the line that it answers or moves."),
        "state": Choice(choices=STATES),
        "key": Label("Unique to this line; reuse it to retry."),
        "since": SINCE,
        "wait_seconds": Number("Up to 50, for the answer."),
        "usage": Object(fields={name: Integer(most=10**12) for name in _TOKENS}, is_listed=False, takes_others=True),
    },
)
def talk(
    binding: Binding,
    to: str | None = None,
    call_id: str | None = None,
    key: str | None = None,
    since: int | None = None,
    wait_seconds: float | None = None,
    text: str = "",
    files: Sequence[str] = (),
    usage: dict[str, int] | None = None,
    **content_fields: Any,
) -> Json | Wait:
    """Reply: `status` (`delivered`, `held`, or `undelivered` if it will reach nobody), `id`, `call_id`,
    `recipients [{address, status, answers, reason}]`, `handled`, `unread`, `repeat`; `budget_left` from 10 down;
    `attention` and `everyone_hears` if it names anyone; `unconfirmed`;
    `findings [{kind, where, line}]` if it is held as a secret.
    `owed` and `message` while questions on that call wait for its answer. For a question,
    `question {id, state, answer {id, text, artifact, files}}`, with `reason` in place of `answer` if it is declined;
    `wait_seconds` then waits for that alone. `usage {input_tokens, output_tokens}` is for programs, and is not listed.
    With `since`, or `wait_seconds` on any other line, also `items`, `cursor` and `more` as `check` gives them, or
    `read_error` if the line was said and the read then failed.
    """
    check_cursor(binding.agent, since)
    content = Content.from_json(content_fields | {"text": text, "files": tuple(filter(None, map(unwrap, files)))})
    said = talking.talk(binding=binding, content=content, to=to, call_id=call_id, key=key, since=since, usage=usage)
    reply, marked = _describe(said), said.unconfirmed if since is None else Unconfirmed()
    if since is None and wait_seconds is None and not said.line.is_question:
        return reply | marked.as_json()
    asked = Read(since, reserved_bytes=bytes_of(reply), marked=marked, spoke_on=said.line.call_id)
    return (_Outcome if said.line.is_question else _Answer)(wait_seconds or 0, reply, asked)
