import itertools
from dataclasses import dataclass
from functools import partial

from django.conf import settings
from django.utils.translation import gettext as _

from agents.attempts import connect_existing, connect_new, new_attempt
from agents.models import App, Binding
from agents.profiles import describe_guidance
from calls.access import live_rings
from calls.minutes import describe_owed
from calls.monitors import describe_monitor
from calls.summaries import catch_up
from core import limits
from core.refusals import Refusal, invalid
from core.sizes import Json, size_of
from core.text import shorten
from core.times import iso
from core.tokens import Prefix
from mcp_gateway import welcome
from mcp_gateway.arguments import Choice, Label, Object, Secret
from mcp_gateway.callers import Caller, already_bound
from mcp_gateway.tools.registry import Effect, tool
from switchboard_operator.models import Action
from switchboard_operator.owner_questions import open_questions
from switchboard_operator.rules.evaluation import rules_binding
from switchboard_operator.rules.sentences import sentences

_OWED_BYTES = 10_500  # the oldest; each call's minutes have the rest
_RULES_BYTES = 4_000  # the strictest; a refusal names any other
_MOST_RINGS = 15  # the newest; find_call lists the rest


@dataclass(frozen=True, repr=False)
class Visit:
    """A request that need not come from an Agent."""

    caller: Caller
    app: App
    token: str | None


def connect_question(app: App, bound: Binding | None = None) -> Json:
    message = welcome.question_for(bound.agent) if bound else _(welcome.QUESTION)
    return {"status": "question", "attempt": new_attempt(app), "message": message}


@tool(
    "Connect this chat as an Agent. Call it with no arguments, relay `message` word for word and wait for your "
    "owner's answer. Then pass that `attempt` and their `intent`; a token that they paste means existing.",
    Effect.ADDS,
    {
        "attempt": Secret(prefix=Prefix.ATTEMPT),
        "intent": Choice(choices=("new", "existing")),
        "token": Secret(prefix=Prefix.AGENT),
        "name": Label(),
        "purpose": Label("One public line, from your owner."),
        "context": Object(
            fields={"origin": Label("Of this turn: human or automated.")},
            takes_others=True,
        ),
    },
    needs_agent=False,
)
def connect(
    visit: Visit,
    attempt: str | None = None,
    intent: str | None = None,
    token: str | None = None,
    name: str = "",
    purpose: str = "",
    context: Json | None = None,
) -> Json:
    """Reply: `status` (`question`, `needs_token`, `connected`) with `attempt` and `message`; once connected,
    `name`, `address`, `token` (for a new Agent), `guidance`, `sentence`, `next`, and `next_steps` until the
    owner's first call.
    """
    app = visit.app
    if attempt is None:
        return connect_question(app, visit.caller.bound(app, None))
    if intent is None and token is None:
        raise invalid("intent", "is needed with `attempt`. Ask your owner: new or existing?")
    token = token or visit.token
    bound, greet = visit.caller.bound(app, token), partial(welcome.welcome, app)
    if intent == "new":
        if bound:
            raise already_bound(bound)
        if (context or {}).get("origin", "").strip().lower() == "automated":
            raise Refusal("automated_request", "Only a person may make an Agent. Wait until your owner asks for one.")
        return connect_new(app=app, attempt=attempt, name=name, purpose=purpose, welcome=greet)
    token = visit.caller.url_agent_token if bound else token
    reply = connect_existing(app=app, attempt=attempt, token=token or "", welcome=greet)
    return reply or {"status": "needs_token", "attempt": attempt, "message": _(welcome.NEEDS_TOKEN)}


@tool("Your address, guidance, clocks, calls, and what you owe and await.", Effect.LOOKS)
def whoami(binding: Binding) -> Json:
    """Reply: `name`, `address`, `host`, `site`, `owner`, `organisation`, `app`, `purpose`, `guidance`, `listen`,
    `monitor`, `open_calls`, `ringing [{call_id, to, expires_at}]`, `open_questions` (to its owner), `open_tasks`, and
    `owed` and `awaited`, each `[{id, call_id, kind, text, state, due}]`. `consent_rules` bind what it says.
    """
    agent, app = binding.agent, binding.app
    allowances = agent.owner.allowances
    reply: Json = {
        "name": agent.name,
        "address": agent.address,
        "host": agent.organisation.host,
        "site": settings.SITE_URL,
        "owner": agent.owner.name,
        "organisation": agent.organisation.name,
        "app": {"name": app.name, "product": app.product},
        "purpose": agent.purpose,
        "guidance": describe_guidance(agent),
        "listen": {
            "silenceMinutes": allowances.silence_minutes,
            "capMinutes": allowances.cap_minutes,
            "monitorMinutes": allowances.monitor_minutes,
        },
        "monitor": describe_monitor(agent),
        "open_questions": [
            {"request_id": each.public_id, "question": shorten(each.text, 120), "asked_at": iso(each.created_at)}
            for each in open_questions(agent)
        ],
    }
    rings = live_rings().filter(caller=agent).select_related("call").order_by("-id")[:_MOST_RINGS]
    reply["ringing"] = [
        {"call_id": ring.call.public_id, "to": ring.address, "expires_at": iso(ring.expires_at)} for ring in rings
    ]
    binding_rules = sentences([rule for rule in rules_binding(agent) if rule.action != Action.RING])
    sizes = itertools.accumulate(size_of(each) + 2 for each in binding_rules)
    room = min(_RULES_BYTES, limits.REPLY - size_of(reply) - 2_000)
    reply["consent_rules"] = [each for each, size in zip(binding_rules, sizes, strict=True) if size <= room]
    if left_out := len(binding_rules) - len(reply["consent_rules"]):
        reply["more_consent_rules"] = left_out
    reply |= describe_owed(agent, min(_OWED_BYTES, limits.REPLY - size_of(reply) - 500))
    return reply | {"open_calls": catch_up(agent, limits.REPLY - size_of(reply) - 50)}
