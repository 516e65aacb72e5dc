"""`/host/`: what `swb` needs beyond the tools and `/monitor/`. It takes a program's Agent token as Bearer."""

from functools import partial

from django.conf import settings
from django.db import transaction
from starlette.types import Receive, Scope, Send

from agents.identity import check_not_suspended, lock_agent, sign_out
from agents.lookups import app_with_agent_token
from calls import hosts
from core import asgi, limits
from core.database import Job, in_database, leave_quick_thread
from core.rate_limits import count_against
from core.refusals import Refusal
from core.sizes import Json
from mcp_gateway.arguments import Argument, Boolean, Choice, Label, Labels, Object
from mcp_gateway.monitor import read_request, respond
from switchboard_operator.lines.budgets import budget_for_a_turn, budget_left
from switchboard_operator.models import Action
from switchboard_operator.rules.evaluation import rules_binding
from switchboard_operator.rules.sentences import sentences

_REQUEST = Object(
    fields={
        "action": Choice(choices=("beat", "turn", "failure", "reply", "sign_out"), required=True),
        **dict.fromkeys(("lease", "machine", "runs", "line_id"), Label()),
        "working_on": Labels(),
        "is_failing": Boolean(),
        "text": Argument(),
    }
)


async def host_application(scope: Scope, receive: Receive, send: Send) -> None:
    await respond(send, _serve(scope, receive))


async def _serve(scope: Scope, receive: Receive) -> Json:
    headers = asgi.headers_of(scope)
    asgi.check_host_and_origin(headers)
    token, body = asgi.bearer(headers), await asgi.read_body(receive)
    job = Job()
    return await in_database(partial(_act, token, body if scope["method"] == "POST" else None, job), job)


def _act(token: str, body: bytes | None, job: Job) -> Json:
    app = app_with_agent_token(token)
    if app is None or (agent := app.made_for) is None:
        raise Refusal("unauthorized", "This token is revoked, unknown or a chat's. Run swb login.")
    check_not_suspended(agent)
    job.tenant = agent.organisation_id
    leave_quick_thread()
    count_against(f"monitor:{agent.id}", most=limits.TOOL_CALLS_A_MINUTE, what="This host is asking too fast.")
    if body is None:
        facts = {"name": agent.name, "address": agent.address, "always_on": agent.always_on}
        rings = sentences([rule for rule in rules_binding(agent) if rule.action == Action.RING])
        return facts | {"answers": agent.answers, "rings": rings, "file_bytes": settings.FILE_BYTES}
    request = read_request(_REQUEST, body)
    match action := request["action"]:
        case "beat":
            labels = {name: request.get(name, "") for name in ("lease", "machine", "runs")}
            working = {
                "working_on": request.get("working_on", [])[:100],
                "is_failing": request.get("is_failing", False),
            }
            hosts.note_host(agent=agent, **labels, **working)
            return {"budget_left": budget_left(agent)}
        case "turn":
            with transaction.atomic():
                return {"budget_left": budget_for_a_turn(lock_agent(agent))}
        case "sign_out":
            sign_out(agent=agent)
        case _:
            report = {"line_id": request.get("line_id", ""), "text": request.get("text", "")}
            hosts.add_report(agent=agent, **report, is_failure=action == "failure")
    return {}
