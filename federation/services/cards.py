"""Reading a service's card, to find where it takes JSON-RPC."""

from dataclasses import dataclass
from typing import Any

import httpx2
from django.utils.translation import gettext as _

from core.refusals import Refusal, invalid
from core.sizes import Json
from federation.a2a import CARD_PATH, OLDER_VERSION, VERSION, headers_for
from federation.services.client import LONGEST_ID, check_whole
from outbox import http
from outbox.addresses import check_url, parse_url
from outbox.failures import Cause, Failure

_SECONDS = 5
_CARD_BYTES = 256 * 1024


@dataclass(frozen=True)
class Card:
    url: str
    version: str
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

    usable = sorted(filter(_is_usable, _interfaces_of(card)), key=_version_of, reverse=True)
    if not usable:
        raise invalid("card_url", _("has a card with no JSON-RPC interface for A2A 1.0 or 0.3. Ask its maker for one."))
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
            "password in it, unless whoever runs the server allows its host (SWITCHBOARD_PRIVATE_HOSTS)."
        )
        raise invalid("card_url", problem) from None
    description = card["description"] if isinstance(card.get("description"), str) else ""
    return Card(interface["url"], _version_of(interface), interface.get("tenant") or "", description)


def _interfaces_of(card: Json) -> list[Any]:
    """The SDK reads a 0.3 card's. It is given only those fields, so that a flaw elsewhere in a card costs nothing."""
    if isinstance(listed := card.get("supportedInterfaces"), list):
        return listed
    from a2a.client.card_resolver import parse_agent_card
    from google.protobuf.json_format import MessageToDict, ParseError

    names = ("url", "preferredTransport", "protocolVersion", "additionalInterfaces")
    try:
        found = parse_agent_card({name: card[name] for name in names if card.get(name)})
    except ParseError:
        return []
    return [MessageToDict(each) for each in found.supported_interfaces]


def _version_of(interface: Json) -> str:
    """Many services built for 0.3 still say 0.2, whose methods are the same."""
    version = ".".join(str(interface.get("protocolVersion") or VERSION).split(".")[:2])
    return OLDER_VERSION if version == "0.2" else version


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
    return has_url and has_tenant and _version_of(interface) in (VERSION, OLDER_VERSION)


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port
