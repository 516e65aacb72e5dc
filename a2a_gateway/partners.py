"""Where partners' servers send. Only `SendMessage` with our extension is taken, so it needs none of the SDK."""

import json
from functools import partial
from importlib.metadata import version
from typing import Any

from django.conf import settings
from starlette.types import Receive, Scope, Send

from accounts.partners import PartnerLink, Partnership
from calls.notices import Ending
from core import asgi, limits
from core.database import Job, in_database, leave_quick_thread
from core.rate_limits import count_against
from core.refusals import Refusal, status_of, unavailable
from core.saving import save_fields
from core.sizes import Json, check_before_parsing
from core.sweep import log_failure
from core.tokens import Prefix
from federation.a2a import CARD_PATH, agent_card
from federation.partners import schemas
from federation.partners.client import EXTENSION, EXTENSIONS, PATH, QUESTIONS, message_with
from federation.partners.credentials import partnership_with_token, take_credential
from federation.partners.endings import close_call, end_both_sides
from federation.partners.health import answer_check
from federation.partners.inbound import offer_upload, receive_events
from federation.partners.pairing import accept_pairing, link_with_token

_CODES = {"unreadable": -32700, "not_supported": -32004, "extension_required": -32008}
_INVALID_PARAMS = -32602


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    headers, request_id = asgi.headers_of(scope), None
    try:
        asgi.check_host_and_origin(headers)
        if (scope["method"], scope["path"]) == ("GET", PATH + CARD_PATH):
            return await asgi.send_json(send, 200, _card())
        if (scope["method"], scope["path"]) != ("POST", PATH):
            raise asgi.error(404, "not_found", f"No such address. Partners post to {PATH}.")
        sender = await in_database(partial(_identify, asgi.bearer(headers)))
        message = _parse(await asgi.read_body(receive))
        request_id = message["id"] if type(message.get("id")) in (int, str) else None
        job = Job()
        job.tenant = sender.partner_id if isinstance(sender, Partnership) else sender.made_by.organisation_id
        declared = [each.strip() for each in headers.get("a2a-extensions", "").split(",")]
        reply = await in_database(partial(_carry_out, sender, _data_in(message, declared), declared), job)
    except asgi.HttpError as error:
        await asgi.send_json(send, error.status, error.body)
    except Refusal as refusal:
        await _refuse(send, request_id, refusal)
    except Exception as error:
        log_failure("A partner's request", error)
        await _refuse(send, request_id, unavailable())
    else:
        result = {"message": message_with(reply, "ROLE_AGENT")}
        active = {"a2a-extensions": ", ".join(each for each in EXTENSIONS if each in declared)}
        await asgi.send_json(send, 200, {"jsonrpc": "2.0", "id": request_id, "result": result}, active)


def _identify(token: str) -> Partnership | PartnerLink:
    sender = link_with_token(token) if token.startswith(Prefix.PAIRING) else partnership_with_token(token)
    if sender is None:
        raise Refusal("unauthorized", "That token is not a partner's. Pair again, with a new link.")
    key = f"partner:{sender.public_id}"
    count_against(key, most=limits.PARTNER_REQUESTS_A_MINUTE, what="That is too many requests.")
    return sender


def _parse(body: bytes) -> dict[str, Any]:
    try:
        check_before_parsing(body)
        return dict(json.loads(body).items())
    except (ValueError, AttributeError, RecursionError):
        raise Refusal("unreadable", "The body is not a JSON object. Send one JSON-RPC request.") from None


def _data_in(message: dict[str, Any], declared: list[str]) -> object:
    if message.get("method") != "SendMessage":
        raise Refusal("not_supported", "Only SendMessage is taken here.")
    if EXTENSION not in declared:
        raise Refusal("extension_required", f"Name {EXTENSION} in the A2A-Extensions header.")
    match message.get("params"):
        case {"message": {"parts": [{"data": data}]}}:
            return data
    raise Refusal("invalid_argument", "The message must have exactly one part, which holds `data`.")


def _carry_out(sender: Partnership | PartnerLink, data: object, declared: list[str]) -> Json:
    leave_quick_thread()
    request = schemas.read_request(data)
    if isinstance(sender, PartnerLink):
        if not isinstance(request, schemas.Pair):
            raise Refusal("forbidden", "A link's token can only pair.")
        return accept_pairing(link=sender, request=request)
    if sender.ended_at:
        raise Refusal("ended", "This partnership has ended.")
    if sender.takes_questions != (QUESTIONS in declared):  # it was upgraded, or went back
        save_fields(sender, takes_questions=QUESTIONS in declared)
    match request:
        case schemas.Events():
            return receive_events(partnership=sender, request=request)
        case schemas.File():
            return offer_upload(partnership=sender, request=request)
        case schemas.Check():
            return answer_check(partnership=sender, request=request)
        case schemas.Close():
            if theirs := sender.calls.filter(call__public_id=request.call).first():
                close_call(call_id=theirs.call_id, cause=Ending(request.cause), tell=False)
        case schemas.Credential():
            take_credential(partnership=sender, token=request.token, renew=request.renew)
        case schemas.End():
            end_both_sides(sender)
        case schemas.Pair():
            raise Refusal("forbidden", "Pairing needs a link's token.")
    return {}


async def _refuse(send: Send, request_id: object, refusal: Refusal) -> None:
    """Only those that a later try may get past have an HTTP status of their own."""
    info = {
        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
        "reason": refusal.code.upper(),
        "domain": "switchboard",
    }
    error = {"code": _CODES.get(refusal.code, _INVALID_PARAMS), "message": refusal.message, "data": [info]}
    status = status_of(refusal) if refusal.code in ("unauthorized", "rate_limited", "unavailable") else 200
    wait = {"retry-after": str(refusal.details["retry_after"])} if "retry_after" in refusal.details else {}
    await asgi.send_json(send, status, {"jsonrpc": "2.0", "id": request_id, "error": error}, wait)


def _card() -> Json:
    about = "Calls between the Agents of two partner organisations."
    return agent_card(
        url=settings.SITE_URL + PATH,
        token_name="partner",
        media_types=["application/json"],
        name="Switchboard partners",
        description=about,
        version=version("switchboard"),
        capabilities={
            "extensions": [{"uri": each, "description": about, "required": each == EXTENSION} for each in EXTENSIONS]
        },
        skills=[{"id": "calls", "name": "Calls", "description": about, "tags": ["calls"]}],
    )
