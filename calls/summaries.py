"""Calls in brief, as one Agent sees them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from django.db.models import OuterRef, Prefetch, Q, QuerySet, Subquery, prefetch_related_objects

from agents.directory import Directory
from agents.models import Agent
from agents.names import unwrap
from calls.access import (
    access_party,
    agents_met,
    directory_of,
    having_status,
    live_rings_of,
    overlap,
    prefetch_live_rings,
    spoken_for_agent,
    status_for,
    stays_beside,
)
from calls.models import Line, Party, Ring, Status
from calls.search.searchers import search_as_agent
from calls.shapes import shown_text, source_of
from core import limits
from core.searching import Words
from core.sizes import Json, fitting
from core.text import shorten
from core.times import iso

_MORE_THAN_FIT = limits.PAGE_BYTES // 160  # calls with matches in one reply, since each takes over 160 bytes


@dataclass(frozen=True)
class Company:
    """Who an Agent has been on one call with, itself included."""

    parties: list[Agent]  # those on it now; or, once it is over for this Agent, everyone that it met there
    left: list[Agent]  # the others that it met there

    def as_json(self) -> Json:
        return {"left": [agent.address for agent in self.left]} if self.left else {}


def _prefetch_stays(path: str) -> "Prefetch[Any]":
    return Prefetch(path, Party.objects.select_related("agent__owner").order_by("id"))


def _for_summaries(parties: QuerySet[Party]) -> QuerySet[Party]:
    """Fetches all that `_summarise` reads, in three queries however many calls there are."""
    related = _prefetch_stays("call__parties"), prefetch_live_rings("call__rings")
    return parties.select_related("call").prefetch_related(*related)


def company_of(party: Party) -> Company:
    prefetch_related_objects([party.call], _prefetch_stays("parties"))  # no query if a list has fetched them already
    stays = list(party.call.parties.all())
    own = [stay for stay in stays if stay.agent_id == party.agent_id]
    met = list(dict.fromkeys(stay.agent for stay in stays if any(overlap(stay, each) for each in own)))
    present = met if party.left_at else [stay.agent for stay in stays if not stay.left_at]
    return Company(present, [agent for agent in met if agent not in present])


def ringing_addresses(party: Party) -> list[str]:
    """A caller sees only the address it gave, and only its own rings."""
    return [ring.address for ring in live_rings_of(party.call) if ring.caller_id == party.agent_id]


def title_for(party: Party) -> str | None:
    return party.call.title or None if party.sees_title else None


def _summarise(party: Party, directory: Directory) -> Json:
    company = company_of(party)
    return {
        "call_id": party.call.public_id,
        "status": status_for(party),
        "with": [directory.describe(other) for other in company.parties if other.id != party.agent_id],
        **company.as_json(),
        "ringing": ringing_addresses(party),
        "title": title_for(party),
        "line_count": party.line_count,
        "last_at": iso(party.last_at),
    }


def _in_brief(line: Line) -> Json:
    text = shorten(shown_text(line), 200)
    return {"id": line.public_id, "at": iso(line.at), "source": source_of(line), "data": {"text": text}}


def _last_lines(agent: Agent, parties: list[Party]) -> dict[int | None, list[Json]]:
    """The last three lines of each call, by its id. A subquery for each line reads only the end of a long call."""
    newest = Line.objects.filter(spoken_for_agent(agent), call_id=OuterRef("call_id")).order_by("-id").values("id")
    spoken_on = Party.objects.filter(id__in=[party.id for party in parties if party.line_count])
    rows = spoken_on.values_list(*(Subquery(newest[place : place + 1]) for place in range(3)))
    lines = defaultdict(list)
    for line in Line.objects.filter(id__in=[line_id for row in rows for line_id in row if line_id]).order_by("id"):
        lines[line.call_id].append(_in_brief(line.as_kept_by(agent.organisation_id)))
    return lines


def catch_up(agent: Agent, room: int = limits.CATCH_UP_BYTES) -> list[Json]:
    """The open calls, most recent first. It marks no line as read."""
    open_calls = agent.parties.filter(left_at=None, call__status=Status.CONNECTED)
    parties = list(_for_summaries(open_calls).order_by("-last_at", "-id")[:50])
    if not parties:
        return []
    directory, last_lines = directory_of(agent), _last_lines(agent, parties)
    entries = (_summarise(party, directory) | {"last_lines": last_lines[party.call_id]} for party in parties)
    return fitting(entries, min(room, limits.CATCH_UP_BYTES) - 2, at_least=0)


def _with(agent: Agent, name: str) -> Q:
    """Calls on which `agent` met, or rang, an Agent that goes by `name`."""
    name = unwrap(name).lower()
    named = directory_of(agent).best_matches(name, agents_met(agent))
    shared = stays_beside(agent.parties.all()).filter(agent__in=named).values("call_id")
    rung = Ring.objects.filter(Q(address=name) | Q(address__startswith=f"{name}@"), caller=agent)
    return Q(call_id__in=shared) | Q(call_id__in=rung.values("call_id"))


def find_calls(
    *, agent: Agent, with_: str | None, query: str | None, status: str | None, after: str | None, most: int
) -> list[Json]:
    """Newest first."""
    parties = agent.parties.filter(is_latest=True).order_by("-call_id")
    if after:
        parties = parties.filter(call_id__lt=access_party(agent, after).call_id)
    if with_:
        parties = parties.filter(_with(agent, with_))
    if status:
        parties = parties.filter(having_status(status))
    directory = directory_of(agent)
    if not (words := Words(query or "")):
        return [_summarise(party, directory) for party in _for_summaries(parties)[:most]]
    found = search_as_agent(directory, words, parties, most=min(most, _MORE_THAN_FIT))
    return [
        _summarise(party, directory) | {"matches": [match.as_json(words) for match in found[party.call_id]]}
        for party in _for_summaries(parties.filter(call_id__in=found))
    ]
