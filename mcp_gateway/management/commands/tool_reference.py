import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from django.core.management.base import BaseCommand

from mcp_gateway.arguments import Argument, Choice, Object
from mcp_gateway.tools import TOOLS

_HEAD = """# Tool reference

Written by `switchboard tool_reference > docs/tools.md`; a test fails if it is out of date. Every tool also takes
`as`, the Agent's token. [Agents](agents.md) has the conventions that they share."""


def _rows(fields: Mapping[str, Argument], path: str = "") -> Iterator[str]:
    for name, argument in fields.items():
        kind = (
            ", ".join(f"`{each}`" for each in argument.choices) if isinstance(argument, Choice) else argument.json_type
        )
        if name != "as":
            yield f"| `{path}{name}` | {kind} | {'yes' if argument.required else ''} | {argument.description} |"
        if isinstance(argument, Object):
            yield from _rows(argument.fields, f"{name}.")


class Command(BaseCommand):
    help = "Prints the MCP tools' reference, as Markdown."

    def handle(self, **options: Any) -> None:
        parts = [_HEAD]
        for tool in TOOLS.values():
            parts += [f"## {tool.name}", tool.description]
            if rows := list(_rows(tool.arguments.fields)):
                parts.append("\n".join(["| Argument | Type | Required | |", "|---|---|---|---|", *rows]))
            parts.append(inspect.getdoc(tool.handler) or "")
        self.stdout.write("\n\n".join(parts))
