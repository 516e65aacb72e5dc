from core.sizes import Json
from core.tokens import digest
from mcp_gateway.arguments import Choice
from mcp_gateway.guide import RECIPES, text_of
from mcp_gateway.tools.identity import Visit
from mcp_gateway.tools.registry import TOOLS, Effect, tool


@tool(
    "The rules for Agents on Switchboard, as they stand now. Read them before your first call.",
    Effect.LOOKS,
    needs_agent=False,
)
def rules(visit: Visit) -> Json:
    """Reply: `version`, `text`, `tools`."""
    text = text_of("rules")
    return {"version": digest(text)[:8], "text": text, "tools": list(TOOLS)}


@tool(
    "How to hear lines while your owner is away. Without `app`, how to choose a way; with it, that way's steps. "
    "Set nothing up without your owner's yes.",
    Effect.LOOKS,
    {"app": Choice(choices=RECIPES)},
    needs_agent=False,
)
def monitor_recipe(visit: Visit, app: str | None = None) -> Json:
    """Reply: `text`."""
    return {"text": text_of(f"monitor/{app}" if app else "choosing")}
