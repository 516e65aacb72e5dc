"""Which lines a call's page shows, and how they are laid out. The owner's page and the audit's share it."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Any
from urllib.parse import urlencode

from django.db.models import QuerySet
from django.http import HttpRequest

from calls.models import Gate, Kind, Line
from web.calls.transcript import CallView, Entry, entries
from web.files.viewer import viewer_context

PAGE = 50
_LEAD_IN = 10  # lines above the one that a link points at
NEAR_THE_END = 150
_MOST_LIVE = 1000
_TONES = 4


@dataclass
class Row:
    entry: Entry
    tone: int | None = None  # tells the reader's own Agents apart
    earlier: list[Entry] = field(default_factory=list)  # notices that this one outdates, folded under it


def _window(lines: QuerySet[Line], edges: dict[str, Line]) -> tuple[list[Line], bool]:
    """Oldest first, and whether they run to the newest, so that the page can go on live from there."""
    oldest_first = lines.select_related("person", "written_for", "speaker__owner").order_by("id")
    newest_first = oldest_first.reverse()
    if before := edges.get("before"):
        return list(newest_first.filter(id__lt=before.id)[:PAGE])[::-1], False
    if after := edges.get("after"):
        return list(oldest_first.filter(id__gt=after.id)[:PAGE]), False
    if first := edges.get("from"):
        return list(newest_first.filter(id__gte=first.id)[:_MOST_LIVE])[::-1], True
    if at := edges.get("at"):
        lead_in = list(newest_first.filter(id__lt=at.id)[:_LEAD_IN])[::-1]
        rest = list(oldest_first.filter(id__gte=at.id)[: NEAR_THE_END + 1])
        return (lead_in + rest, True) if len(rest) <= NEAR_THE_END else (lead_in + rest[:PAGE], False)
    return list(newest_first[:PAGE])[::-1], True


def transcript_context(
    request: HttpRequest, view: CallView, lines: QuerySet[Line], *, here: str, show_secrets: bool
) -> dict[str, Any]:
    """The newest lines; those `before`, `after` or `at` one; or, for a live page's refresh, all `from` its first."""
    # Receipts and delivery notices are shown as each line's state instead.
    lines = lines.exclude(kind__in=[Kind.DELIVERED, Kind.UNDELIVERED]).exclude(
        kind=Kind.STATUS, facts__isnull=False, facts__has_key="read_up_to"
    )
    edges = {
        name: line
        for name in ("before", "after", "from", "at")
        if name in request.GET and (line := lines.filter(public_id=request.GET[name]).first())
    }
    shown, is_live = _window(lines, edges)
    marked = {"at": edges["at"].public_id} if "at" in edges else {}
    context = {
        "view": view,
        "here": here,
        "rows": _rows(entries(_without_echoes(shown), view, show_secrets=show_secrets), view),
        "marked": marked.get("at"),
        "lacks_marked": "at" in request.GET and not marked,
        "live_url": f"{here}?{urlencode({'from': shown[0].public_id, **marked})}" if shown and is_live else here,
        "older_than": shown and lines.filter(id__lt=shown[0].id).exists() and shown[0],
        "newer_than": shown and not is_live and lines.filter(id__gt=shown[-1].id).exists() and shown[-1],
        "is_past": not is_live,
    }
    whole = lines if show_secrets else lines.exclude(gate=Gate.SECRET)
    return context | viewer_context(request, whole, view.organisation_id)


def _rows(shown: list[Entry], view: CallView) -> list[Row]:
    tones = {agent_id: place % _TONES for place, agent_id in enumerate(sorted(view.own_ids))}
    rows = []
    for kind, run in groupby(shown, key=lambda entry: entry.line.kind):
        if kind in (Kind.STATUS, Kind.CONNECTED):
            *earlier, last = run
            rows.append(Row(last, earlier=earlier))
        else:
            rows += [Row(entry, tones.get(entry.line.speaker_id or 0)) for entry in run]
    return rows


def _without_echoes(lines: list[Line]) -> list[Line]:
    """The Operator writes to each Agent, so someone with two on a call would read everything twice."""
    kept: list[Line] = []
    for line in lines:
        last = kept[-1] if kept else None
        same_news = (
            last
            and last.kind == line.kind != Kind.MESSAGE
            and ((last.text, last.facts) == (line.text, line.facts) or line.kind == Kind.CONNECTED)
        )
        if not (last and same_news and last.written_for_id != line.written_for_id):
            kept.append(line)
    return kept
