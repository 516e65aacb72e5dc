"""Says where findings are, and never what they hold."""

from collections.abc import Iterable

from core import limits
from core.inspection import Finding
from core.sizes import Json


def locate(text: str, findings: list[Finding], where: str, *, first_line: int = 1, offset: int = 0) -> list[Json]:
    """`first_line` and `offset` say where `text` begins, if it is a piece of something longer."""
    places, line, counted_to = [], first_line, 0
    for each in findings[: limits.FINDINGS]:
        line, counted_to = line + text.count("\n", counted_to, each.start), each.start
        span = {"start": offset + each.start, "end": offset + each.end}
        places.append({"kind": each.kind, "where": where, "line": line, **span})
    return places


def in_brief(places: Iterable[Json]) -> list[Json]:
    return [{name: place[name] for name in ("kind", "where", "line")} for place in places]
