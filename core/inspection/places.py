"""Says where findings are, and never what they hold."""

from collections.abc import Iterable

from core import limits
from core.inspection.findings import UNINSPECTED, UNOPENED, Finding
from core.sizes import Json


def locate(text: str, findings: list[Finding], where: str) -> list[Json]:
    places, line, counted_to = [], 1, 0
    for each in findings[: limits.FINDINGS]:
        line, counted_to = line + text.count("\n", counted_to, each.start), each.start
        places.append({"kind": each.kind, "where": where, "line": line, "start": each.start, "end": each.end})
    return places


def bars_redaction(place: Json) -> bool:
    return place["kind"] in (UNINSPECTED, UNOPENED) or "member" in place


def in_brief(places: Iterable[Json]) -> list[Json]:
    return [{name: place[name] for name in ("kind", "where", "line")} for place in places]
