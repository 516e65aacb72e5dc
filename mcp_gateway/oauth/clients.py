"""OAuth clients: a client's metadata document, the redirects that it may use, and the App that its grant joins."""

import json
from typing import Any
from urllib.parse import urlsplit

from allauth.idp.oidc.models import Client, Token
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest
from django.utils.translation import gettext as _

from accounts.events import lock_log
from agents.installations import add_oauth_app, recognise_product, renew_app
from agents.models import Grant
from core.allauth_internals import consume_rate_limit, is_cimd_url, is_outdated, validate_client_id, validate_metadata
from core.origins import is_loopback
from core.refusals import Refusal
from outbox import http
from outbox.failures import Cause, Failure

_FETCH_SECONDS = 5
_DOCUMENT_BYTES = 10_000
_OFFLINE = (Cause.NO_HOST, Cause.CONNECTION, Cause.TIMEOUT)


def without_loopback_port(uri: str) -> str:
    """A program on the owner's computer listens on whichever port is free (RFC 8252, 7.3)."""
    parts = urlsplit(uri)
    if parts.scheme != "http" or not is_loopback(parts.hostname) or parts.port is None:
        return uri
    return parts._replace(netloc=parts.netloc.rpartition(":")[0]).geturl()


def prepare_client(request: HttpRequest, client_id: str) -> None:
    """May wait on the network, so it is never called inside a transaction."""
    client = Client.objects.filter(id=client_id).first()
    stored = client if client and not (client.data or {}).get("is_assumed") else None
    if is_cimd_url(client_id) and (stored is None or is_outdated(stored)):
        try:
            client = _from_document(request, client_id, may_assume=stored is None)
        except (ValidationError, Failure, ValueError, RecursionError):
            if client is None:  # otherwise the stored copy serves
                message = _(
                    "This app could not sign in: it names itself by %(url)s, and this server could not read that. "
                    "Add the App with a token, or ask whoever runs this server to check SWITCHBOARD_OAUTH_CLIENT_HOSTS."
                )
                raise Refusal("invalid_argument", message % {"url": client_id[:100]}) from None
    if client is None:
        return
    # allauth lets the port of `localhost` vary only if it was registered without one.
    listed = client.get_redirect_uris()
    if missing := {without_loopback_port(uri) for uri in listed} - set(listed):
        client.set_redirect_uris(listed + sorted(missing))
        client.save(update_fields=["redirect_uris"])


def _from_document(request: HttpRequest, url: str, *, may_assume: bool) -> Client:
    """A client that is offered documents never falls back to registering, so a server with no internet assumes one.

    It allows only a redirect to the owner's own computer or the client's own host, as registering would have.
    """
    parsed = validate_client_id(url)  # refuses a host that a set list leaves out
    if not consume_rate_limit(request, action="cimd_fetch", app="allauth.idp.oidc", limit_get=True):
        raise ValidationError("Too many fetches.")
    try:
        client = validate_metadata(url, parsed, fetch_document(url))
    except Failure as failure:
        redirect = urlsplit(request.GET.get("redirect_uri", ""))
        is_local = redirect.scheme == "http" and is_loopback(redirect.hostname)
        if not (may_assume and failure.cause in _OFFLINE and (is_local or redirect[:2] == parsed[:2])):
            raise
        assumed = {"redirect_uris": [redirect.geturl()], "grant_types": ["authorization_code", "refresh_token"]}
        client = validate_metadata(url, parsed, {"client_id": url, **assumed})
        client.data = {**(client.data or {}), "is_assumed": True}
    columns = {each.attname: getattr(client, each.attname) for each in Client._meta.concrete_fields}
    return Client.objects.update_or_create(
        id=url, defaults={name: columns[name] for name in columns.keys() - {"id", "created_at"}}
    )[0]


def fetch_document(url: str) -> Any:
    """allauth's own fetch gives up after a second, and reads only the first chunk."""
    headers = {"Accept": "application/json"}
    is_listed = urlsplit(url).hostname in (*settings.IDP_OIDC_CIMD_ALLOWED_HOSTS, "claude.ai", "chatgpt.com")
    reply = http.request(
        "GET", url, headers=headers, seconds=_FETCH_SECONDS, most_bytes=_DOCUMENT_BYTES, from_settings=is_listed
    )
    if not (reply.ok and reply.is_whole):
        raise ValidationError("The document was refused, or is too long or too slow.")
    return json.loads(reply.body)


@transaction.atomic
def record_grant(code: Token) -> None:
    """Renews the owner's App for this client, or adds one. Its other grants stay: they may be another computer's."""
    owner, client, redirect = code.user, code.client, code.get_redirect_uri()
    lock_log(owner.organisation_id)  # so that a second Allow, or a Revoke, comes wholly before or after
    earlier = Grant.objects.filter(app__owner=owner, app__revoked_at=None).select_related("app", "client")
    app = next((each.app for each in earlier.order_by("-id") if _is_same_app(each.client, client, redirect)), None)
    if app:
        renew_app(app)
    else:
        product = recognise_product(client.id, client.name, redirect)
        app = add_oauth_app(owner=owner, name=client.name.strip() or str(product.label), product=product)
    Grant.objects.create(app=app, client=client, grant_id=code.get_grant_id())


def _is_same_app(earlier: Client | None, client: Client, redirect: str) -> bool:
    """Many apps register afresh at each sign-in, so a new client with the same name and redirect counts too."""
    if earlier is None:
        return False
    if earlier.id == client.id:
        return True
    redirects = map(without_loopback_port, earlier.get_redirect_uris())
    return bool(client.name) and earlier.name == client.name and without_loopback_port(redirect) in redirects
