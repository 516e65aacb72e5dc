"""Reading a service's card, to find where it takes JSON-RPC."""

from dataclasses import dataclass

import httpx2
from django.utils.translation import gettext as _

from core.refusals import Refusal, invalid
from core.sizes import Json
from federation.a2a import CARD_PATH, headers_for
from federation.services.client import LONGEST_ID, check_whole
from outbox import http
from outbox.addresses import check_url, parse_url
from outbox.failures import Cause, Failure

_SECONDS = 5
_CARD_BYTES = 256 * 1024


@dataclass(frozen=True)
class Card:
    url: str
    tenant: str
    description: str


def read_card(card_url: str, token: str) -> Card:
    """It waits for the network, so call it outside any transaction."""
    check_url(card_url, "card_url")
    typed = httpx2.URL(card_url)
    try:
        card = _find(typed, token)
    except Failure as failure:
        problem = _("gave no A2A card. %(why)s Check the address and the token, and try again.")
        raise invalid("card_url", problem % {"why": failure.explanation}) from None

    listed = card.get("supportedInterfaces")
    usable = [each for each in (listed if isinstance(listed, list) else []) if _is_usable(each)]
    if not usable:
        raise invalid("card_url", _("has a card with no JSON-RPC interface for A2A 1.0. Ask its maker for one."))
    at_home = [each for each in usable if _origin(httpx2.URL(each["url"])) == _origin(typed)]
    if token and not at_home:
        problem = _(
            "has a card that points to another host, port or scheme, where the token is never sent. "
            "Give the card's address there."
        )
        raise invalid("card_url", problem)
    interface = (at_home or usable)[0]
    try:
        check_url(interface["url"])
    except Refusal:
        problem = _(
            "has a card that points to an address that this server may not use. It must be public HTTPS with no "
            "password in it, unless SWITCHBOARD_PRIVATE_HOSTS lists its host."
        )
        raise invalid("card_url", problem) from None
    description = card.get("description")
    return Card(interface["url"], interface.get("tenant") or "", description if isinstance(description, str) else "")


def _find(typed: httpx2.URL, token: str) -> Json:
    """Below the address, unless it names a file; and failing that, at it."""
    if not typed.path.endswith(".json"):
        path, mark, query = typed.raw_path.partition(b"?")
        try:
            return _fetch(typed.copy_with(raw_path=path.rstrip(b"/") + f"/{CARD_PATH}".encode() + mark + query), token)
        except Failure as failure:
            if failure.cause != Cause.MALFORMED and failure.detail != "HTTP 404":
                raise
    return _fetch(typed, token)


def _fetch(url: httpx2.URL, token: str) -> Json:
    reply = http.request("GET", str(url), headers=headers_for(token), seconds=_SECONDS, most_bytes=_CARD_BYTES)
    check_whole(reply, _CARD_BYTES)
    if (card := reply.json_object()) is None:
        raise Failure(Cause.MALFORMED)
    return card


def _is_usable(interface: object) -> bool:
    if not isinstance(interface, dict) or interface.get("protocolBinding") != "JSONRPC":
        return False
    url, tenant = interface.get("url"), interface.get("tenant") or ""
    has_url = isinstance(url, str) and parse_url(url) is not None
    has_tenant = isinstance(tenant, str) and tenant.isprintable() and len(tenant) <= LONGEST_ID
    return has_url and has_tenant and str(interface.get("protocolVersion")).split(".")[:2] == ["1", "0"]


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port
