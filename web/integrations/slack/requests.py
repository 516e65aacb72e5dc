"""What Slack posts: clicks, and the command that carries a link's code.

Slack waits three seconds for an answer, so nothing here calls the network or waits for the worker.
"""

import json
import re
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from core.languages import speaking
from core.refusals import Refusal, status_of
from core.secrets import decrypt
from integrations.slack import blocks
from integrations.slack.installation import app_at
from integrations.slack.links import claim_code
from integrations.slack.models import SlackApp
from integrations.slack.notifications import decide_by_click


def app_posted_to(path: str) -> SlackApp | None:
    return app_at(path.split("/")[2])


@csrf_exempt  # the signature is the only credential, and no cookie is read
@require_POST
def from_slack(request: HttpRequest, code: str) -> HttpResponse:
    try:
        app = _signer_of(request, code)
        fields = QueryDict(request.body)
        return _on_click(app, fields["payload"]) if "payload" in fields else _on_command(app, fields)
    except Refusal as refusal:
        if status_of(refusal) == 409:  # a second click, or a late one: the message is about to say what happened
            return HttpResponse()
        return JsonResponse(refusal.as_json(), status=status_of(refusal))


def _signer_of(request: HttpRequest, code: str) -> SlackApp:
    if app := app_at(code):
        from slack_sdk.signature import SignatureVerifier  # most servers never use Slack

        verifier = SignatureVerifier(decrypt(app.encrypted_signing_secret))
        timestamp = request.headers.get("X-Slack-Request-Timestamp", "")
        # The verifier would overflow on a number of hundreds of digits.
        if len(timestamp) < 20 and verifier.is_valid_request(request.body, request.headers):
            return app
    raise Refusal("unauthorized", "Slack did not sign this in the last five minutes. Check the signing secret.")


def _id(value: object) -> str:
    if not (isinstance(value, str) and re.fullmatch(r"[A-Za-z0-9_]{1,32}", value)):
        raise _unreadable()
    return value


def _unreadable() -> Refusal:
    return Refusal("invalid_argument", "This is neither a click nor a command. Make the app from the manifest.")


def _on_click(app: SlackApp, payload: Any) -> HttpResponse:
    try:
        click = json.loads(payload)
        (action,) = click["actions"] if click["type"] == "block_actions" else []
        # On Enterprise Grid, a click may come from any workspace, and a user has one id in all of them.
        is_on_grid = click.get("enterprise") or click["team"].get("enterprise_id")
        who = {"team_id": app.team_id if is_on_grid else _id(click["team"]["id"]), "user_id": _id(click["user"]["id"])}
        what = {"prompt_id": _id(action["value"]), "decision": _id(action["action_id"])}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise _unreadable() from None
    decide_by_click(app=app, **who, **what)
    return HttpResponse()


def _on_command(app: SlackApp, fields: QueryDict) -> HttpResponse:
    team_id, user_id = _id(fields.get("team_id")), _id(fields.get("user_id"))
    user_name = "".join(filter(str.isprintable, fields.get("user_name", "")))[:100] or user_id
    code = re.search(r"\b[a-z2-7]{16}\b", fields.get("text", "").lower())
    is_ours = team_id == app.team_id or fields.get("enterprise_id")
    person = claim_code(app=app, code=code[0], user_id=user_id, user_name=user_name) if code and is_ours else None
    with speaking(person.language if person else None):
        if person:
            said = _("Now confirm it in Switchboard, signed in as %(email)s.") % {"email": person.email}
        else:
            said = _("To link this Slack account, get a new code from Switchboard's Settings, and send it here.")
        answer = blocks.message(
            "Switchboard", blocks.section(said), blocks.link_to(settings.SITE_URL + reverse("slack"))
        )
    return JsonResponse({"response_type": "ephemeral", **answer})
