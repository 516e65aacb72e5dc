from core.sizes import Json
from core.tokens import digest
from mcp_gateway.arguments import Choice
from mcp_gateway.guide import RECIPES, text_of
from mcp_gateway.tools.identity import Visit
from mcp_gateway.tools.registry import TOOLS, Effect, tool

_TOPICS = {
    "guide": "for-agents",
    "identity": "identity",
    "people": "people",
    "groups": "groups",
    "minutes": "minutes",
    "partners": "partners",
    "files": "files",
}


@tool(
    "Your duties: read them once connected.",
    Effect.LOOKS,
    {"topic": Choice(choices=tuple(_TOPICS))},
    needs_agent=False,
)
def rules(visit: Visit, topic: str | None = None) -> Json:
    """Reply: `version`, `text`, `tools`."""
    version, text = digest(text_of("rules"))[:8], text_of(_TOPICS[topic] if topic else "rules")
    return {"version": version, "text": text, "tools": list(TOOLS)}


@tool(
    "How to hear lines while your owner is away.",
    Effect.LOOKS,
    {"app": Choice(choices=RECIPES)},
    needs_agent=False,
)
def monitor_recipe(visit: Visit, app: str | None = None) -> Json:
    """Reply: `text`."""
    return {"text": text_of(f"monitor/{app}" if app else "choosing")}
