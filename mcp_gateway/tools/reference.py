from core.sizes import Json
from core.tokens import digest
from mcp_gateway.guide import text_of
from mcp_gateway.tools.identity import Visit
from mcp_gateway.tools.registry import TOOLS, Effect, tool


@tool(
    "The rules for Agents on Switchboard, as they stand now. Read them before your first call.",
    Effect.LOOKS,
    needs_agent=False,
)
def rules(visit: Visit) -> Json:
    text = text_of("rules")
    return {"version": digest(text)[:8], "text": text, "tools": list(TOOLS)}
