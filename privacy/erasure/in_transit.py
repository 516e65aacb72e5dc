"""Lines that are erased on their way to an Agent. Whoever was waiting on one is told."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from django.db.models import F, Q, QuerySet

from accounts.models import person_topic
from agents.outsiders import with_outsiders
from calls.items import notice
from calls.locks import Locks
from calls.models import Item, Kind, Line, Party
from calls.notices import Reason
from core.hub import hub
from core.id_lists import listed
from switchboard_operator.lines.gates import settle
from switchboard_operator.lines.undelivered import drop, held_on


def drop_held(locks: Locks, organisation_id: int, calls_of: Mapping[int, int | None]) -> None:
    """A line of its own goes to nobody. Another's is kept from its own Agents, as if their owners had denied it."""
    these = Q(line_id__in=list(calls_of))
    our_side = set(with_outsiders(organisation_id).values_list("id", flat=True))
    for locked in (locks.calls[call_id] for call_id in sorted(filter(None, set(calls_of.values())))):
        speaker_ids = set(held_on(locked).filter(these).values_list("speaker_id", flat=True))
        ours = [agent.id for agent in locked.agents if agent.organisation_id in our_side]
        drop(locked, these & Q(speaker_id__in=ours), Reason.ERASED)
        drop(locked, these & Q(listener_id__in=ours), Reason.DENIED)
        for speaker_id in sorted(speaker_ids):
            settle(locked, locks.agents[speaker_id])


def open_items(line_ids: Collection[int]) -> QuerySet[Item]:
    """Add no filter on their Agents, or SQLite walks those Agents' whole history."""
    return Item.objects.filter(line_id__in=listed(line_ids), handled=False)


def take_from_inboxes(locks: Locks, organisation_id: int, line_ids: list[int], *, recalled: Collection[int]) -> None:
    """Its own Agents owe these lines no answer. The `recalled` ones are handed to nobody else's either."""
    unhanded, handed = [], []
    about = ("line_id", "line__call_id", "line__public_id", "line__kind")
    for row in open_items(line_ids).values("id", "agent_id", "agent__organisation_id", "first_handed_at", *about):
        is_ours = row["agent__organisation_id"] == organisation_id
        if row["first_handed_at"] is None and (is_ours or row["line_id"] in recalled):
            unhanded.append(row)
        elif is_ours:
            handed.append(row["id"])
    if handed:
        Item.objects.filter(id__in=listed(handed)).update(handled=True)
    if unhanded:
        _withdraw(locks, sorted(unhanded, key=lambda row: row["id"]))


def _withdraw(locks: Locks, rows: Sequence[Mapping[str, Any]]) -> None:
    """Each item becomes a notice with the same `seq`, so no cursor moves and no gap opens."""
    notices = Line.objects.bulk_create(
        notice(row["agent_id"], row["line__call_id"], Kind.WITHDRAWN, line_id=row["line__public_id"]) for row in rows
    )
    Item.objects.bulk_update([Item(id=row["id"], line=each) for row, each in zip(rows, notices, strict=True)], ["line"])
    # Or they would count as unread for good.
    spoken = Counter((row["agent_id"], row["line__call_id"]) for row in rows if row["line__kind"] == Kind.LINE)
    for (agent_id, call_id), count in spoken.items():
        stay = Party.objects.filter(agent_id=agent_id, call_id=call_id, is_latest=True)
        stay.update(lines_heard=F("lines_heard") - count)
    readers = {locks.agents[row["agent_id"]] for row in rows if row["agent_id"] in locks.agents}
    hub.announce(*(person_topic(agent.owner_id) for agent in readers))
