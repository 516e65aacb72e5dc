"""Calls in brief, as one Agent sees them."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q

from agents.directory import Directory, best_matches
from agents.models import Agent
from agents.names import unwrap
from calls.access import (
    access_party,
    agents_met,
    containing,
    directory_of,
    live_rings,
    overlap,
    saying,
    spoken_for_agent,
    status_for,
    stays_beside,
)
from calls.models import Line, Party, Ring, Status
from calls.shapes import shown_text, source_of
from core import limits
from core.sizes import Json, fitting
from core.text import shorten
from core.times import iso


@dataclass(frozen=True)
class Company:
    """Who an Agent has been on one call with, itself included."""

    parties: list[Agent]  # those on it now; or, once it is over for this Agent, everyone that it met there
    left: list[Agent]  # the others that it met there

    def as_json(self) -> Json:
        return {"left": [agent.address for agent in self.left]} if self.left else {}


def company_of(party: Party) -> Company:
    stays = list(party.call.parties.select_related("agent__owner").order_by("id"))
    own = [stay for stay in stays if stay.agent_id == party.agent_id]
    met = list(dict.fromkeys(stay.agent for stay in stays if any(overlap(stay, each) for each in own)))
    present = met if party.left_at else [stay.agent for stay in stays if not stay.left_at]
    return Company(present, [agent for agent in met if agent not in present])


def ringing_addresses(party: Party) -> list[str]:
    """A caller sees only the address it gave, and only its own rings."""
    rings = live_rings().filter(call_id=party.call_id, caller_id=party.agent_id)
    return list(rings.order_by("id").values_list("address", flat=True))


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


def _last_lines(agent: Agent, party: Party) -> list[Json]:
    if not party.line_count:
        return []
    lines = Line.objects.filter(spoken_for_agent(agent), call_id=party.call_id).order_by("-id")[:3]
    return [
        {
            "id": line.public_id,
            "at": iso(line.at),
            "source": source_of(line),
            "data": {"text": shorten(shown_text(line), 200)},
        }
        for line in reversed(lines)
    ]


def catch_up(agent: Agent, room: int = limits.CATCH_UP_BYTES) -> list[Json]:
    """The open calls, most recent first. It hands nothing."""
    parties = agent.parties.filter(left_at=None, call__status=Status.CONNECTED).select_related("call")
    directory = directory_of(agent)
    entries = (
        _summarise(party, directory) | {"last_lines": _last_lines(agent, party)}
        for party in parties.order_by("-last_at", "-id")[:50]
    )
    return fitting(entries, min(room, limits.CATCH_UP_BYTES) - 2, at_least=0)


def _with(agent: Agent, name: str) -> Q:
    """Calls on which `agent` met, or rang, an Agent that goes by `name`."""
    name = unwrap(name).lower()
    shared = stays_beside(agent.parties.all()).filter(agent__in=best_matches(name, agents_met(agent))).values("call_id")
    rung = Ring.objects.filter(Q(address=name) | Q(address__startswith=f"{name}@"), caller=agent)
    return Q(call_id__in=shared) | Q(call_id__in=rung.values("call_id"))


def find_calls(
    *, agent: Agent, with_: str | None, query: str | None, status: str | None, after: str | None
) -> Iterator[Json]:
    """Newest first."""
    parties = agent.parties.filter(is_latest=True).select_related("call").order_by("-call_id")
    if after:
        parties = parties.filter(call_id__lt=access_party(agent, after).call_id)
    if with_:
        parties = parties.filter(_with(agent, with_))
    if query:
        said = Line.objects.filter(spoken_for_agent(agent), saying(query), call_id=OuterRef("call_id"))
        parties = parties.filter(Q(containing("call__title", query), sees_title=True) | Exists(said))
    if status in (Status.RINGING, Status.CONNECTED):
        parties = parties.filter(left_at=None, call__status=status)
    directory = directory_of(agent)
    for party in parties.iterator(chunk_size=100):
        if status in (None, status_for(party)):
            yield _summarise(party, directory)
