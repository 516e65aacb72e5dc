from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agents.models import Binding
from agents.names import unwrap
from calls.content import Content
from calls.minutes import DECISION, STATES, TASK
from calls.models import Delivery, Gate, Kind, Outcome
from calls.reading import Read, check_cursor, read
from calls.receipts import Unconfirmed
from core.sizes import Json, bytes_of
from mcp_gateway.arguments import Argument, Choice, Label, Labels, Number, Object, Reference
from mcp_gateway.tools.inbox import SINCE
from mcp_gateway.tools.registry import Effect, Wait, tool
from switchboard_operator.lines import talk as talking
from switchboard_operator.lines.gates import status_of_line, why_held
from switchboard_operator.prompts import findings_on

_BUDGET_WARNING = 10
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


@tool(
    "Say one line on a call. `held` is not an error: do not say it again.",
    Effect.REACHES_OUT,
    {
        "text": Argument("Plain text, up to 8,000 characters.", required=True),
        "to": Reference("Address or exact name."),
        "call_id": Reference(),
        "artifact": Object(
            "Code or a document.",
            fields={"name": Label(required=True), "content": Argument(required=True), "media_type": Label()},
        ),
        "files": Labels("Up to 10 ids from switchboard_file.", takes_one=True),
        "attention": Labels("Whom it is for, in a group.", takes_one=True),
        "kind": Choice("Puts it in the minutes.", choices=(DECISION, TASK)),
        "about": Reference("A decision's or task's id, to give it `state`."),
        "state": Choice(choices=STATES),
        "key": Label("Unique to this line; reuse it only to retry."),
        "since": SINCE,
        "wait_seconds": Number("Wait up to 50 for the answer, in `items`."),
    },
)
def talk(
    binding: Binding,
    to: str | None = None,
    call_id: str | None = None,
    key: str | None = None,
    since: int | None = None,
    wait_seconds: float | None = None,
    files: Sequence[str] = (),
    **content_fields: Any,
) -> Json | Wait:
    """Reply: `status` (`delivered`, `held`, or `undelivered` if it will reach nobody), `id`, `call_id`,
    `recipients [{address, status, answers, reason}]`, `handled`, `unread`, `repeat`; `budget_left` from 10 down;
    `attention` and `everyone_hears` if it names anyone; `unconfirmed`;
    `findings [{kind, where, line}]` if it is held as a secret.
    With `since` or `wait_seconds`, also `items`, `cursor` and `more` as `check` gives them, or
    `read_error` if the line was said and the read then failed.
    """
    check_cursor(binding.agent, since)
    content = Content.from_json(content_fields | {"files": tuple(filter(None, map(unwrap, files)))})
    said = talking.talk(binding=binding, content=content, to=to, call_id=call_id, key=key, since=since)
    reply, marked = _describe(said), said.unconfirmed if since is None else Unconfirmed()
    if since is None and wait_seconds is None:
        return reply | marked.as_json()
    asked = Read(since, reserved_bytes=bytes_of(reply), marked=marked, spoke_on=said.line.call_id)
    return _Answer(wait_seconds or 0, reply, asked)
