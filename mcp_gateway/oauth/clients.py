"""Readying a client for the consent page: its metadata document, and the redirects that it may use."""

import json
from typing import Any
from urllib.parse import urlsplit

from allauth.core.internal import ratelimit
from allauth.idp.oidc.internal import cimd
from allauth.idp.oidc.models import Client
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.translation import gettext as _

from core.origins import is_loopback
from core.refusals import Refusal
from outbox import http
from outbox.failures import Failure

_FETCH_SECONDS = 5
_DOCUMENT_BYTES = 10_000


def without_loopback_port(uri: str) -> str:
    """A program on the owner's computer listens on whichever port is free (RFC 8252, 7.3)."""
    parts = urlsplit(uri)
    if parts.scheme != "http" or not is_loopback(parts.hostname) or parts.port is None:
        return uri
    return parts._replace(netloc=parts.netloc.rpartition(":")[0]).geturl()


def prepare_client(request: HttpRequest, client_id: str) -> None:
    """May wait on the network, so it is never called inside a transaction."""
    client = Client.objects.filter(id=client_id).first()
    if cimd.is_cimd_url(client_id) and (client is None or cimd.is_outdated(client)):
        try:
            client = _from_document(request, client_id)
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


def _from_document(request: HttpRequest, url: str) -> Client:
    parsed = cimd.validate_client_id(url)  # refuses a host that is not listed
    if not ratelimit.consume(request, action="cimd_fetch", app="allauth.idp.oidc", limit_get=True):
        raise ValidationError("Too many fetches.")
    client = cimd.validate_metadata(url, parsed, fetch_document(url))
    client.save()
    return client


def fetch_document(url: str) -> Any:
    """allauth's own fetch gives up after a second, and reads only the first chunk."""
    headers = {"Accept": "application/json"}
    reply = http.request(
        "GET", url, headers=headers, seconds=_FETCH_SECONDS, most_bytes=_DOCUMENT_BYTES, from_settings=True
    )
    if not (reply.ok and reply.is_whole):
        raise ValidationError("The document was refused, or is too long or too slow.")
    return json.loads(reply.body)
