"""Generates the manual's reference pages. A test fails if the committed ones are out of date."""

import inspect
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core.management import get_commands, load_command_class
from django.core.management.base import BaseCommand
from drf_spectacular.generators import SchemaGenerator

from mcp_gateway.arguments import Choice
from mcp_gateway.tools import TOOLS


def tools() -> Iterator[str]:
    yield "# Tools\n\nEach also takes `as`, and follows [the conventions](agents.md). Required arguments are bold."
    for tool in TOOLS.values():
        arguments = []
        for name, argument in tool.arguments.fields.items():
            choices = f" ({', '.join(argument.choices)})" if isinstance(argument, Choice) else ""
            if name != "as":
                arguments.append((f"**`{name}`**" if argument.required else f"`{name}`") + choices)
        takes = f" Takes {', '.join(arguments)}." if arguments else ""
        purpose = tool.description.partition(". ")[0].removesuffix(".")
        yield f"\n## {tool.name}\n\n{purpose}.{takes}\n\n{inspect.getdoc(tool.handler)}"


def routes() -> Iterator[str]:
    yield "# Routes\n\nThese are [the owner API's](api.md), below `/api/v1/`.\n"
    for path, methods in SchemaGenerator().get_schema(public=True)["paths"].items():
        yield f"- `{path.removeprefix('/api/v1/')}` {', '.join(methods).upper()}"


def commands() -> Iterator[str]:
    yield "# Commands\n\nRun `switchboard COMMAND`, or `python manage.py COMMAND`. `--help` gives each one's options.\n"
    for name, app in sorted(get_commands().items()):
        if app in ("accounts", "calls", "config"):
            yield f"- `{name}`: {load_command_class(app, name).help}"


class Command(BaseCommand):
    help = "Prints the MCP tools' reference, or writes all the manual's generated pages."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--write", metavar="FOLDER", type=Path, help="write tools.md, routes.md and commands.md")

    def handle(self, write: Path | None, **options: Any) -> None:
        if write is None:
            self.stdout.write("\n".join(tools()))
            return
        for page in (tools, routes, commands):
            (write / f"{page.__name__}.md").write_text("\n".join(page()) + "\n", encoding="utf-8")
