"""Putting things in an Agent's inbox and transcript. The Agent must be locked to be given an item."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.utils import timezone

from accounts.models import person_topic
from agents.models import Agent
from calls.models import Item, Kind, Line
from core.hub import hub
from core.rows import insert, new, update

OPERATOR = "operator"


def give_item(agent: Agent, line: Line) -> None:
    """The lock is held to the commit, so an Agent's `seq` numbers become visible in order, without gaps."""
    changes: dict[str, Any] = {"last_seq": agent.last_seq + 1}
    now = timezone.now()
    if line.is_spoken and agent.silence_ends_at and agent.silence_ends_at > now:
        changes["silence_ends_at"] = now + timedelta(minutes=agent.silence_minutes)
    update(agent, **changes)
    insert(new(Item, agent_id=agent.id, seq=agent.last_seq, line_id=line.id), with_ids=False)
    hub.announce(agent.topic, person_topic(agent.owner_id))


def operator_line(agent_id: int, call_id: int | None, kind: Kind, text: str, **facts: Any) -> Line:
    return new(
        Line, call_id=call_id, kind=kind, sender=OPERATOR, written_for_id=agent_id, text=text, facts=facts or None
    )


def notify(agent: Agent, call_id: int | None, kind: Kind, text: str, /, **facts: Any) -> None:
    """A notice needs nobody's consent, so it holds only fixed wording, ids and addresses."""
    insert(line := operator_line(agent.id, call_id, kind, text, **facts))
    give_item(agent, line)


def write_status(agents: Iterable[Agent], call_id: int, text: str) -> None:
    """For these Agents' transcripts only: never an item, never a wake-up."""
    agents = list(agents)
    insert(*(operator_line(agent.id, call_id, Kind.STATUS, text) for agent in agents), with_ids=False)
    hub.announce(*(person_topic(agent.owner_id) for agent in agents))
