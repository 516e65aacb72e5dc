from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from agents.models import Binding
from core.refusals import invalid
from core.sizes import Json, check_values
from mcp_gateway.arguments import Argument, Label, Labels, Number, Reference, decoded
from mcp_gateway.tools.registry import Effect, Wait, tool
from projects.projects import others_on_project
from switchboard_operator import owner_questions
from switchboard_operator.calls import hang_ups, rings


def _describe(placed: rings.Placed) -> Json:
    reply: Json = {"call_id": placed.call.public_id, "to": placed.address}
    if placed.also:
        reply["also"] = [{"to": each.address, "status": _describe(each)["status"]} for each in placed.also]
    if callee := placed.connected_to:
        message = _("connected — %(name)s is on the call.") % {"name": callee.name}
        return {"status": "connected", **reply, "message": message, "answers": callee.answers}
    if placed.is_blocked:
        message = _("ringing, but nobody will hear it — your owner has blocked its owner. Tell your owner.")
        return {"status": "ringing", **reply, "message": message}
    if placed.is_over:
        message = _("not answered — the ring is over. Tell your owner.")
        return {"status": "ringing", **reply, "message": message, "unanswered": True}
    message = _("ringing — %(person)s has to answer in Switchboard.") % {"person": placed.person or _("its owner")}
    if placed.is_unknown:
        message += " " + _("The address must be on this server or a partner's.")
    return {"status": "ringing", **reply, "message": message}


@dataclass(slots=True)
class _Ringing(Wait):
    placed: rings.Placed

    def look(self, binding: Binding, *, first: bool, last: bool) -> Json | None:
        outcome = rings.look_at_ring(caller=binding.agent, placed=self.placed)
        return _describe(outcome or self.placed) if outcome or last else None

    def cut_short(self, failure: Json) -> Json:
        return _describe(self.placed)

    def cancelled(self) -> Json:
        return _describe(self.placed)


@tool(
    "Ring an Agent. A ring carries no message: talk once it is connected.",
    Effect.REACHES_OUT,
    {
        "to": Reference("Address or exact name."),
        "project": Reference("In place of `to`: all its Agents."),
        "call_id": Reference("To add them to it."),
        "title": Label(),
        "also": Labels("More Agents.", takes_one=True),
        "wait_seconds": Number(),
    },
)
def place_call(
    binding: Binding,
    to: str | None = None,
    project: str | None = None,
    call_id: str | None = None,
    title: str = "",
    also: Sequence[str] = (),
    wait_seconds: float = 0,
) -> Json | Wait:
    """Reply: `status` (`ringing`, `connected`), `call_id`, `to`, `message`; `answers` once connected; `unanswered`
    if the ring ended during the wait; `also [{to, status}]`. The wait is for `to`.
    """
    if project and not to:
        to, *others = others_on_project(binding.agent, project)
        also = [*others, *also]
    elif project or not to:
        raise invalid("to", _("is needed, or `project` in its place. Pass one of them."))
    placed = rings.place_call(caller=binding.agent, to=to, call_id=call_id, title=title, also=also)
    return _Ringing(wait_seconds, placed) if wait_seconds and not placed.connected_to else _describe(placed)


@dataclass(frozen=True)
class _Options(Labels):
    """Each label with its description. Models also send `{label, description}`, as their own apps' tools take."""

    def read(self, name: str, value: object) -> Any:
        check_values(name, given := decoded(value))
        if not isinstance(given, list):
            return super().read(name, value)
        objects = [each if isinstance(each, dict) and "label" in each else {"label": each} for each in given]
        labels = super().read(name, [each["label"] for each in objects])
        return [(label, str(each.get("description") or "")) for label, each in zip(labels, objects, strict=True)]


@dataclass(slots=True)
class _Asking(Wait):
    request_id: str

    def look(self, binding: Binding, *, first: bool, last: bool) -> Json | None:
        response = owner_questions.read_response(binding=binding, request_id=self.request_id)
        return self.cancelled() | (response or {}) if response or last else None

    def cut_short(self, failure: Json) -> Json:
        return self.cancelled()

    def cancelled(self) -> Json:
        return {"status": "asked", "request_id": self.request_id}


@tool(
    "Ask your owner when they are away. It can wait for their answer.",
    Effect.ADDS,
    {
        "question": Argument(required=True),
        "call_id": Reference(),
        "options": _Options(),
        "key": Label(),
        "wait_seconds": Number(),
    },
)
def ask_user(
    binding: Binding,
    question: str,
    call_id: str | None = None,
    options: Sequence[tuple[str, str]] = (),
    key: str | None = None,
    wait_seconds: float = 0,
) -> Wait:
    """Reply: `status` (`asked`), `request_id`; once decided, `decision`, `choice` and `note`, which also come as a
    `response.permission` item. `options` takes up to 10 to choose from. Repeating a `key` only waits again.
    """
    question = "\n".join([question, *(f"- {label}: {meaning}" for label, meaning in options if meaning)])
    asked = owner_questions.ask_user(
        agent=binding.agent, question=question, call_id=call_id, options=[label for label, _meaning in options], key=key
    )
    return _Asking(wait_seconds, asked.public_id)


@tool(
    "Leave a call or cancel its ring, on your owner's word.",
    Effect.ENDS,
    {"call_id": Reference(required=True), "agent": Reference("Host only: whom to remove.")},
)
def hang_up(binding: Binding, call_id: str, agent: str | None = None) -> Json:
    """Reply: `status` (`left`, `removed`, `ended`), `call_id`."""
    return {"status": hang_ups.hang_up_as_agent(agent=binding.agent, call_id=call_id, whom=agent), "call_id": call_id}
