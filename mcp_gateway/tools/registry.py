"""How a tool is declared, and what it may return: a reply, a page of a list, or a wait."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from itertools import islice
from typing import Any

from django.utils.text import capfirst

from agents.models import Binding
from core import limits
from core.sizes import Json, fitting
from core.tokens import Prefix
from mcp_gateway.arguments import PLAIN_NAMES, Argument, Object, Secret

AS = Secret(prefix=Prefix.AGENT)
PAGE = 200
IMAGE = "_image"  # in a reply, a content block that is sent beside it and not in it


class Effect(Enum):
    """The MCP annotations that apps act on: read-only, destructive, open-world."""

    LOOKS = (True, False, False)
    # Reading leaves a cursor and receipts, but clients should not ask the owner before each poll.
    READS_OTHERS = (True, False, True)
    ADDS = (False, False, False)
    REACHES_OUT = (False, False, True)
    ENDS = (False, True, True)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    effect: Effect
    arguments: Object
    needs_agent: bool
    # Given a Binding if it needs an Agent, else a Visit; then the arguments by name. It returns a reply, or a Wait.
    handler: Callable[..., Any]

    def definition(self, *, plain_names: bool = False, with_token: bool = True) -> Json:
        hints = ("readOnlyHint", "destructiveHint", "openWorldHint")
        fields = {
            PLAIN_NAMES.get(name, name) if plain_names else name: argument
            for name, argument in self.arguments.fields.items()
            if with_token or name != "as"
        }
        return {
            "name": self.name,
            "title": capfirst(self.name.removeprefix("switchboard_").replace("whoami", "who am I").replace("_", " ")),
            "description": self.description,
            "inputSchema": Object(fields=fields).schema(),
            "annotations": dict(zip(hints, self.effect.value, strict=True)),
        }


TOOLS: dict[str, Tool] = {}


def tool(
    description: str, effect: Effect, arguments: dict[str, Argument] | None = None, *, needs_agent: bool = True
) -> Callable[[Callable[..., Any]], Tool]:
    def declare(handler: Callable[..., Any]) -> Tool:
        fields = Object(fields={**(arguments or {}), "as": AS})
        name = f"switchboard_{handler.__name__}"
        TOOLS[name] = Tool(name, description, effect, fields, needs_agent, handler)
        return TOOLS[name]

    return declare


def paged(name: str, entries: Iterable[Json], *, by: str) -> Json:
    """As many entries as fit, and the `next` to pass as `after`."""
    found = list(islice(entries, PAGE + 1))
    page = fitting(found[:PAGE], limits.PAGE_BYTES - 500)
    more = len(page) < len(found)
    return {name: page, "more": more, "next": page[-1][by] if more else None}


@dataclass(slots=True)
class Wait(ABC):
    """Returned in place of a reply by a tool that may have to wait. The dispatcher parks between looks."""

    seconds: float
    look_by: datetime | None = field(default=None, init=False)  # a deadline that no wake-up will announce

    def __post_init__(self) -> None:
        self.seconds = min(self.seconds, limits.WAIT_MOST)

    @abstractmethod
    def look(self, binding: Binding, *, first: bool, last: bool) -> Json | None:
        """The reply, or None to go on waiting. The `last` look must give a reply."""

    def cut_short(self, failure: Json) -> Json:
        """The reply when a look fails. A tool that has already changed something must still say so."""
        return failure

    @abstractmethod
    def cancelled(self) -> Json:
        """The reply when the client has cancelled. It hands nothing."""
