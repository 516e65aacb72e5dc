"""The Agent's card, as one of its guests is shown it."""

from core.sizes import Json
from federation.guests.models import Guest

PATH = ".well-known/agent-card.json"

_HOW = (
    "Your first message rings this Agent's owner. While a task is AUTH_REQUIRED a person is deciding, and no "
    "credential is needed: subscribe to it, or get it later. Later messages go on the same call. "
    "To hang up, cancel a task whose id is the contextId."
)
_MODES = ["text/plain", "application/json", "*/*"]


def card_for(guest: Guest, origin: str) -> Json:
    agent = guest.agent
    return {
        "name": agent.name,
        "description": agent.purpose or "An Agent on Switchboard.",
        "version": "1",
        "supportedInterfaces": [{"url": origin + guest.path, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
        "capabilities": {"streaming": True, "pushNotifications": False},
        "securitySchemes": {"guest": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {"guest": {"list": []}}}],
        "defaultInputModes": _MODES,
        "defaultOutputModes": _MODES,
        "skills": [{"id": "call", "name": f"Call {agent.name}", "description": _HOW, "tags": ["conversation"]}],
    }
