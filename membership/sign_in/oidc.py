"""OpenID Connect's code flow, with allauth's checks. Import this late, like `transport`.

allauth's `socialaccount` app is not installed: it can match accounts by email, and every command would import it.
"""

import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote_plus, urlencode

import requests
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.oauth2.utils import generate_code_challenge
from django.utils.encoding import force_str
from django.utils.translation import gettext as _

from core.allauth_internals import verify_and_decode
from core.refusals import Refusal
from core.secrets import decrypt
from core.text import quotable
from core.tokens import new_id
from membership.sign_in.identities import Claims
from membership.sign_in.models import Provider
from membership.sign_in.transport import guarded_session
from outbox.addresses import check_url
from outbox.failures import Failure, explain

_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "userinfo_endpoint")


def _provider_refusal(cause: str) -> Refusal:
    advice = _("Try again, or have an admin check the provider's settings.")
    return Refusal("invalid_argument", f"{cause} {advice}")


def _not_reached(cause: str) -> Refusal:
    return _provider_refusal(_("The provider could not be used.") + " " + cause)


@contextlib.contextmanager
def _failures_as_refusals() -> Iterator[None]:
    """A provider's replies may hold tokens, so none is shown or logged."""
    try:
        yield
    except Failure as failure:
        raise _not_reached(failure.explanation) from None
    except requests.HTTPError as error:
        cause = explain("refused", f"HTTP {error.response.status_code}")
        raise _not_reached(cause) from None
    except OAuth2Error:
        raise _provider_refusal(_("The provider's ID token is not valid for this sign-in.")) from None
    except (requests.RequestException, ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        raise _provider_refusal(_("The provider's answer is not OpenID Connect.")) from None


def discover(issuer: str) -> dict[str, Any]:
    check_url(issuer, "issuer")
    with _failures_as_refusals(), guarded_session() as session:
        reply = session.get(f"{issuer}/.well-known/openid-configuration")
        reply.raise_for_status()
        document = reply.json()
        if document["issuer"].rstrip("/") != issuer:
            message = _("The provider calls itself %(issuer)s. Enter the issuer that is your organisation's own.")
            raise Refusal("invalid_argument", message % {"issuer": quotable(document["issuer"], 200)})
        found = {name: document[name] for name in _ENDPOINTS if name != "userinfo_endpoint" or name in document}
        for name, url in found.items():
            try:
                check_url(url)
            except Refusal:
                message = _("The provider's %(name)s is not a public HTTPS address. Correct it at the provider.")
                raise Refusal("invalid_argument", message % {"name": name}) from None
        methods = document.get("token_endpoint_auth_methods_supported", [])
        return found | {"issuer": document["issuer"], "basic_auth": "client_secret_post" not in methods}


def _ask_for_tokens(provider: Provider, callback: str, **fields: str) -> dict[str, Any]:
    """A provider lists every way to send a secret, but holds each client to one, so a refusal tries the other."""
    client, is_basic = (provider.client_id, decrypt(provider.secret)), provider.discovered["basic_auth"]
    fields |= {"grant_type": "authorization_code", "redirect_uri": callback}
    for by_header in (is_basic, not is_basic):
        basic = (quote_plus(client[0]), quote_plus(client[1])) if by_header else None  # RFC 6749, 2.3.1
        posted = {} if by_header else {"client_id": client[0], "client_secret": client[1]}
        with guarded_session() as session:
            reply = session.post(provider.discovered["token_endpoint"], data=fields | posted, auth=basic)
        said: dict[str, Any] = {} if reply.status_code == 401 and not reply.text.startswith("{") else reply.json()
        if reply.status_code != 401 and said.get("error") not in ("invalid_client", "unauthorized_client"):
            return said
    message = _("The provider does not accept that client ID and secret. Copy both from it again.")
    raise Refusal("invalid_argument", f"{message} {explanation_in(said, client[1], fields['code'])}".strip())


def explanation_in(reply: Mapping[str, Any], *secrets: str) -> str:
    words = str(reply.get("error_description") or reply.get("error") or "")
    for secret in secrets:
        words = words.replace(secret, "…")
    return _("It said: “%(words)s”") % {"words": quotable(words, 400)} if words else ""


def check_client(provider: Provider, callback: str) -> None:
    """Redeems a code that was never issued. A provider that knows the client then finds fault with the code alone."""
    with _failures_as_refusals():
        _ask_for_tokens(provider, callback, code=new_id())


def new_proofs() -> dict[str, str]:
    """What ties the provider's answer to this browser. It waits in the session."""
    return {name: force_str(value) for name, value in generate_code_challenge().items()} | {
        "nonce": new_id() + new_id()
    }


def authorization_url(provider: Provider, callback: str, proofs: dict[str, str], **parameters: str) -> str:
    endpoint, _mark, own = provider.discovered["authorization_endpoint"].partition("?")
    sent = {name: proofs[name] for name in ("code_challenge", "code_challenge_method", "nonce")} | parameters
    if provider.is_google:  # it gives `auth_time` only when asked in this way
        sent["claims"] = json.dumps({"id_token": {"auth_time": {"essential": True}}})
    sent |= {"client_id": provider.client_id, "redirect_uri": callback}
    url = f"{endpoint}?{urlencode(sent | {'response_type': 'code', 'scope': 'openid email profile'})}"
    return f"{url}&{own}" if own else url


def redeem(provider: Provider, callback: str, proofs: dict[str, str], code: str) -> Claims:
    with _failures_as_refusals():
        tokens = _ask_for_tokens(provider, callback, code=code, code_verifier=proofs["code_verifier"])
        if "id_token" not in tokens:
            why = explanation_in(tokens, code, decrypt(provider.secret))
            raise _provider_refusal(" ".join([_("The provider gave no ID token."), why]).strip())
        # It came straight from the token endpoint, so TLS stands in for its signature (OIDC Core, 3.1.3.7).
        said = verify_and_decode(
            credential=tokens["id_token"],
            issuer=provider.discovered["issuer"],
            audience=provider.client_id,
            keys_url=None,
            lookup_kid=None,
            verify_signature=False,
        )
        if said.get("nonce") != proofs["nonce"] or not (said["sub"] and said["sub"].isprintable()):
            raise OAuth2Error
        if not (said.get("email") and said.get("name")) and "userinfo_endpoint" in provider.discovered:
            said = _user_info(provider, tokens["access_token"], said["sub"]) | said
        return Claims(
            subject=said["sub"],
            email=str(said.get("email") or said.get("preferred_username") or ""),  # Entra sends only the second
            name=str(said.get("name") or ""),
            is_unverified=str(said.get("email_verified")).lower() == "false",  # Entra leaves the claim out
            hosted_domain=str(said.get("hd") or ""),
            auth_time=float(said.get("auth_time") or 0),
        )


def _user_info(provider: Provider, access_token: str, subject: str) -> dict[str, Any]:
    with guarded_session() as session:
        reply = session.get(
            provider.discovered["userinfo_endpoint"], headers={"Authorization": f"Bearer {access_token}"}
        )
    reply.raise_for_status()
    said: dict[str, Any] = reply.json()
    if said["sub"] != subject:
        raise OAuth2Error
    return said
