"""The token and revocation endpoints: allauth's, with what real clients need beyond them."""

import base64
import functools
from collections.abc import Callable
from datetime import timedelta
from urllib.parse import unquote_plus

from allauth.idp.oidc import views
from allauth.idp.oidc.models import Client, Token
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from agents.devices import begin_request, collect_token
from agents.models import App
from core import limits
from core.allauth_internals import extract_basic_auth
from core.origins import client_address, origin_for
from core.refusals import Refusal

DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
View = Callable[[HttpRequest], HttpResponse]

# Chats that share a grant refresh at the same moment, or later with the token that they read before.
_ROTATED_TOKEN_LIFE = timedelta(hours=1)


def _error(code: str, description: str, status: int = 400) -> JsonResponse:
    return JsonResponse({"error": code, "error_description": description}, status=status)


def _for_clients(view: View) -> View:
    """Gives the view a form that it may change, and answers in OAuth's terms where allauth lets bad input raise."""

    @csrf_exempt
    @functools.wraps(view)
    def run(request: HttpRequest) -> HttpResponse:
        request.encoding = "utf-8"  # Django refuses a form labelled otherwise, though OAuth's values are ASCII
        try:
            form = request.POST.copy()
            basic_id, secret = extract_basic_auth(request.headers)
            if any("\x00" in value for value in (basic_id or "", *form.dict().values())):
                return _error("invalid_request", "A value holds a NUL character. Remove it.")
            if basic_id:
                _decode_basic(request, basic_id, secret)
            # allauth needs `client_id` in the body even beside Basic authentication.
            form["client_id"] = form.get("client_id") or basic_id or ""
            if not form["client_id"]:
                return _error("invalid_client", "Send a client_id.", 401)
            request.POST = form  # type: ignore[assignment]
            return view(request)
        except ValidationError as error:
            return _error("invalid_target", error.messages[0])
        except ValueError:
            return _error("invalid_request", "A value is malformed.")

    return run


def _decode_basic(request: HttpRequest, client_id: str, secret: str) -> None:
    """RFC 6749, 2.3.1 has the secret URL-encoded. Some clients send it as it is, so both are accepted."""
    decoded = unquote_plus(secret)
    if decoded != secret and (client := Client.objects.filter(id=client_id).first()) and client.check_secret(decoded):
        request.META["HTTP_AUTHORIZATION"] = "Basic " + base64.b64encode(f"{client_id}:{decoded}".encode()).decode()


def _lock_refresh_token(value: str) -> Token | None:
    """Locks its App, because rotation replaces the token's own row. Call it in a transaction."""
    found = Token.objects.lookup(Token.Type.REFRESH_TOKEN, value)
    if found is None:
        return None
    App.objects.select_for_update(no_key=True, of=["self"]).filter(grants__grant_id=found.get_grant_id()).first()
    return Token.objects.lookup(Token.Type.REFRESH_TOKEN, value)


def _set_field(request: HttpRequest, name: str, value: str | None) -> None:
    """In the form that allauth will read. None takes the field out."""
    form = request.POST.copy()
    form.pop(name, None)
    form.update({} if value is None else {name: value})
    request.POST = form  # type: ignore[assignment]


@_for_clients
@require_POST
def device_authorization(request: HttpRequest) -> HttpResponse:
    given = {name: request.POST.get(name, "") for name in ("machine", "agent_name")}
    try:
        device_code, user_code = begin_request(network=client_address(request), **given)
    except Refusal as refusal:
        return _error("slow_down", refusal.message, 429)
    page = f"{origin_for(request.get_host())}/device/"
    links = {"verification_uri": page, "verification_uri_complete": f"{page}?code={user_code}"}
    times = {"expires_in": int(limits.ATTEMPT_LIFE.total_seconds()), "interval": 2}
    return JsonResponse({"device_code": device_code, "user_code": user_code, **links, **times})


def _device_token(device_code: str) -> HttpResponse:
    """The Agent's own token. An OAuth token would stand for an App, which can make more Agents."""
    try:
        agent, agent_token = collect_token(device_code)
    except Refusal as refusal:
        return _error(refusal.code, refusal.message)
    return JsonResponse({"access_token": agent_token, "token_type": "Bearer", "address": agent.address})


@_for_clients
def token(request: HttpRequest) -> HttpResponse:
    response: HttpResponse
    if request.POST.get("grant_type") == DEVICE_GRANT:
        return _device_token(request.POST.get("device_code", ""))
    if request.POST.get("grant_type") != "refresh_token":
        response = views.token(request)
        return response
    # Every grant has a refresh token, so asking for `offline_access` now asks for nothing more.
    scopes = [each for each in request.POST.get("scope", "").split() if each != "offline_access"]
    _set_field(request, "scope", " ".join(scopes))
    with transaction.atomic():
        used = _lock_refresh_token(request.POST.get("refresh_token", ""))
        response = views.token(request)
        if used and response.status_code == 200:  # allauth has deleted it
            used.expires_at = min(used.expires_at, timezone.now() + _ROTATED_TOKEN_LIFE)
            used.save(force_insert=True)
    return response


@_for_clients
@transaction.atomic
def revoke(request: HttpRequest) -> HttpResponse:
    _set_field(request, "token_type_hint", None)  # a wrong hint must not save the token (RFC 7009, 2.1)
    revoked = _lock_refresh_token(request.POST.get("token", ""))
    response: HttpResponse = views.revoke(request)
    if revoked and not Token.objects.filter(id=revoked.id).exists():
        # The grant's other refresh tokens end with it: those lately rotated, and those that other chats hold.
        Token.objects.filter(user_id=revoked.user_id, data__grant_id=revoked.get_grant_id()).delete()
    return response
