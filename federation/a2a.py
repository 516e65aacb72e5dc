"""What guests, services and partners share of the A2A protocol: its version, cards and JSON-RPC requests."""

import json
import urllib
from typing import Any

from core.sizes import Json
from core.tokens import new_id
from outbox import http
from outbox.failures import Reply

VERSION, OLDER_VERSION = "1.0", "0.3"  # the SDK converts between them
CARD_PATH = ".well-known/agent-card.json"


def agent_card(*, url: str, token_name: str, media_types: list[str], **fields: object) -> Json:
    """For an endpoint of ours, which takes JSON-RPC with a bearer token."""
    return {
        **fields,
        "supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": VERSION}],
        "securitySchemes": {token_name: {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {token_name: {"list": []}}}],
        "defaultInputModes": media_types,
        "defaultOutputModes": media_types,
    }


def headers_for(token: str, version: str = VERSION) -> dict[str, str]:
    headers = {"A2A-Version": version, "Accept": "application/json"}
    return headers | {"Authorization": f"Bearer {token}"} if token else headers


def post(url: str, headers: dict[str, str], method: str, params: Json, **bounds: Any) -> Reply:
    """One JSON-RPC request. `bounds` are the guarded client's `seconds` and `most_bytes`."""
    body = json.dumps({"jsonrpc": "2.0", "id": new_id(), "method": method, "params": params}, ensure_ascii=False)
    headers = headers | {"Content-Type": "application/json"}
    return http.request("POST", url, headers=headers, body=body.encode(), **bounds)


def is_thought(part: Any) -> bool:
    """Google's ADK sends its model's reasoning beside the answer, with this mark."""
    return "adk_thought" in part.metadata and part.metadata["adk_thought"] is True


def inline_file(part: Any) -> tuple[bytes, str] | None:
    """A part's bytes and media type, if it has them as `raw` or in a `data:` URL. A damaged one is a ValueError."""
    if part.WhichOneof("content") == "raw":
        return part.raw, part.media_type
    if not part.url.lower().startswith("data:"):
        return None
    with urllib.request.DataHandler().data_open(urllib.request.Request(part.url)) as opened:
        return opened.read(), part.media_type or opened.headers.get_content_type()
