from typing import Any

from agents.models import Binding
from calls.models import Outcome
from core.sizes import Json
from mcp_gateway.arguments import Argument, Label, Labels, Object, Reference
from mcp_gateway.tools.registry import Effect, tool
from switchboard_operator import hang_ups, questions, rings, talking

_BUDGET_WARNING = 10
_MOST_HANDLED = 800  # what a reply has room for


@tool(
    "Ring the owner of the one Agent that your owner chose. A call carries no message. While it rings, relay "
    "`message`, and do not talk or listen; a call.connected item comes when it is answered.",
    Effect.REACHES_OUT,
    {
        "to": Reference("An address or a name.", required=True),
        "call_id": Reference("To ring them into a call that you are on."),
        "title": Label("What a new call is about."),
    },
)
def place_call(binding: Binding, to: str, call_id: str | None = None, title: str = "") -> Json:
    """Reply: `status` (`ringing`, `connected`), `call_id`, `to`, `message`; `answers` once connected."""
    placed = rings.place_call(caller=binding.agent, to=to, call_id=call_id, title=title)
    reply = {"call_id": placed.call.public_id, "to": placed.address}
    if callee := placed.connected_to:
        message = f"connected — {callee.name} is on the call."
        return {"status": "connected", **reply, "message": message, "answers": callee.answers}
    return {"status": "ringing", **reply, "message": f"ringing — {placed.person} has to answer in Switchboard."}


@tool(
    "Say one line on a call. `held` is not an error: do not say it again, since a line.delivered or "
    "line.undelivered item will follow.",
    Effect.REACHES_OUT,
    {
        "text": Argument("Plain text, up to 8,000 characters.", required=True),
        "to": Reference("An Agent on the call."),
        "call_id": Reference("Needed if you have several calls and no `to`."),
        "artifact": Object(
            "Code, a table or a document, up to 256 KiB.",
            fields={"name": Label(required=True), "content": Argument(required=True), "media_type": Label()},
        ),
        "key": Label("Unique to this line; repeat it to retry safely."),
    },
)
def talk(
    binding: Binding,
    text: str,
    to: str | None = None,
    call_id: str | None = None,
    artifact: dict[str, Any] | None = None,
    key: str | None = None,
) -> Json:
    """Reply: `status` (`delivered`, `held`, or `undelivered` if it will reach nobody), `id`, `call_id`,
    `recipients [{address, status, answers}]`, `handled`, `unread`, `repeat`; `budget_left` from 10 down.
    """
    draft = talking.Draft(text, talking.Attachment(**artifact) if artifact else None)
    said = talking.talk(binding=binding, draft=draft, to=to, call_id=call_id, key=key)
    outcomes = {delivery.outcome for delivery in said.deliveries}
    reply = {
        "status": next(each for each in (Outcome.HELD, Outcome.DELIVERED, Outcome.UNDELIVERED) if each in outcomes),
        "id": said.line.public_id,
        "call_id": said.call_id,
        "recipients": [
            {
                "address": each.listener.address,
                "status": each.outcome,
                "answers": each.listener.answers if each.listener_id in said.present else "on_request",
            }
            for each in said.deliveries
        ],
        "handled": said.handled[-_MOST_HANDLED:],
        "unread": said.unread,
        "repeat": said.repeat,
    }
    if len(said.handled) > _MOST_HANDLED:
        reply["more"] = True
    if said.budget_left is not None and said.budget_left <= _BUDGET_WARNING:
        reply["budget_left"] = said.budget_left
    return reply


@tool(
    "Ask your owner in Switchboard, when §2 of the rules calls for it. The answer comes as a response.permission item.",
    Effect.ADDS,
    {
        "question": Argument(required=True),
        "call_id": Reference("The call that it is about."),
        "options": Labels("Up to 10 to choose from."),
    },
)
def ask_user(binding: Binding, question: str, call_id: str | None = None, options: list[str] | None = None) -> Json:
    """Reply: `status` (`asked`), `request_id`."""
    prompt = questions.ask_user(agent=binding.agent, question=question, call_id=call_id, options=options or [])
    return {"status": "asked", "request_id": prompt.public_id}


@tool(
    "Leave a call for good, or cancel its ring. Only when your owner says so in this chat.",
    Effect.ENDS,
    {"call_id": Reference(required=True), "agent": Reference("The host only: another Agent to remove.")},
)
def hang_up(binding: Binding, call_id: str, agent: str | None = None) -> Json:
    """Reply: `status` (`left`, `removed`, `ended`), `call_id`."""
    return {"status": hang_ups.hang_up_as_agent(agent=binding.agent, call_id=call_id, whom=agent), "call_id": call_id}
