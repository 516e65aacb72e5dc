"""What MCP needs beyond allauth's views: the two metadata documents, and consent that makes an App."""

from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

from allauth.idp.oidc import views
from allauth.idp.oidc.models import Token
from csp.decorators import csp_replace
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt

from core import limits
from core.origins import is_loopback, origin_for
from core.refusals import Refusal
from core.text import quotable
from mcp_gateway.oauth.clients import prepare_client, record_grant
from mcp_gateway.oauth.endpoints import DEVICE_GRANT
from mcp_gateway.oauth.tokens import SCOPE

_GRANTS = ["authorization_code", "refresh_token"]
_SCOPES = [SCOPE, "offline_access"]


def _document(fields: dict[str, Any]) -> JsonResponse:
    return JsonResponse(fields, headers={"Access-Control-Allow-Origin": "*"})


def protected_resource(request: HttpRequest) -> JsonResponse:
    """RFC 9728."""
    origin = origin_for(request.get_host())
    return _document(
        {
            "resource": f"{origin}/mcp",
            "resource_name": "Switchboard",
            "authorization_servers": [origin],
            "scopes_supported": [SCOPE],
            "bearer_methods_supported": ["header"],
        }
    )


def no_sign_in(request: HttpRequest) -> JsonResponse:
    """After any 4xx here, Codex would find the site's own metadata and wait for a sign-in that it does not need."""
    return JsonResponse({"detail": "A URL that holds a token needs no sign-in."}, status=501)


def authorization_server(request: HttpRequest) -> JsonResponse:
    """RFC 8414. allauth's own document would offer flows that make no App."""
    origin = origin_for(request.get_host())
    return _document(
        {
            "issuer": origin,
            "authorization_endpoint": origin + reverse("idp:oidc:authorization"),
            "token_endpoint": origin + reverse("idp:oidc:token"),
            "revocation_endpoint": origin + reverse("idp:oidc:revoke"),
            "registration_endpoint": origin + reverse("idp:oidc:client_registration"),
            "scopes_supported": _SCOPES,
            "response_types_supported": ["code"],
            "device_authorization_endpoint": origin + reverse("idp:oidc:device_code"),
            "grant_types_supported": [*_GRANTS, DEVICE_GRANT],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none", "client_secret_basic", "client_secret_post"],
            "client_id_metadata_document_supported": True,
            "authorization_response_iss_parameter_supported": True,
        }
    )


class Registration(views.ClientRegistrationView):  # type: ignore[misc]
    def _get_client_metadata(self) -> dict[str, Any] | None:
        """Clients ask for grants and scopes that we lack. RFC 7591 lets us register them with ours instead."""
        if len(self.request.body) > 10_000 or b"\\u0000" in self.request.body:
            return None
        try:
            given = super()._get_client_metadata()
        except RecursionError:
            return None
        if given is None:
            return None
        redirects = given.get("redirect_uris")
        if not isinstance(redirects, list) or not all(isinstance(uri, str) for uri in redirects):
            given["redirect_uris"] = []  # refused by name, where allauth's form would parse a string as JSON
        kept = {name: given[name] for name in ("redirect_uris", "token_endpoint_auth_method") if name in given}
        name = quotable(str(given.get("client_name") or ""), limits.NAME)
        return kept | {
            "client_name": name,
            "grant_types": _GRANTS,
            "response_types": ["code"],
            "scope": " ".join(_SCOPES),
        }


# Browsers apply form-action to the redirect that follows a form, and this one leads to the client.
@method_decorator(csp_replace({"form-action": None}), name="dispatch")
@method_decorator(csrf_exempt, name="dispatch")  # allauth checks the token itself, after `dispatch` sets the encoding
class Consent(views.AuthorizationView):  # type: ignore[misc]
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        request.encoding = "utf-8"  # Django refuses a form labelled otherwise
        response: HttpResponse = super().dispatch(request, *args, **kwargs)
        location = response.get("Location", "/")
        if not location.startswith("/"):
            separator = "&" if "?" in location else "?"
            response["Location"] = location + separator + urlencode({"iss": origin_for(request.get_host())})
        return response

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if not request.GET.get("code_challenge") or request.GET.get("response_type") != "code":
            raise Refusal(
                "invalid_argument", _("This app did not use the code flow with PKCE. Update it and try again.")
            )
        if SCOPE not in request.GET.get("scope", SCOPE).split() or "none" in request.GET.get("prompt", ""):
            raise Refusal("invalid_argument", _("This app must ask for the scope mcp, and for your consent."))
        try:
            if request.user.is_authenticated:
                prepare_client(request, request.GET.get("client_id", ""))
            return super().get(request, *args, **kwargs)
        except ValueError:
            raise Refusal(
                "invalid_argument", _("This app sent a malformed address. Start again from the app.")
            ) from None

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context: dict[str, Any] = super().get_context_data(**kwargs)
        redirect = urlsplit(self._request_info["redirect_uri"])
        return context | {
            "scopes": self._scopes,
            "redirect_host": redirect.netloc
            if redirect.scheme in ("http", "https")
            else f"{redirect.scheme}://{redirect.netloc}",
            "is_local": is_loopback(redirect.hostname),
            # A metadata document's host vouches for its name. A registered client chose its own.
            "vouched_by": urlsplit(context["client"].id).hostname,
        }

    @transaction.atomic
    def form_valid(self, form: Any) -> HttpResponse:
        response: HttpResponse = super().form_valid(form)
        for code in parse_qs(urlsplit(response.get("Location", "")).query).get("code", []):
            if token := Token.objects.lookup(Token.Type.AUTHORIZATION_CODE, code):
                record_grant(token)
        return response
