"""Lines that are erased on their way to an Agent. Whoever was waiting on one is told."""

from collections import Counter
from collections.abc import Mapping

from django.db.models import F, Q

from accounts.models import person_topic
from calls.items import notice
from calls.locking import Locks
from calls.models import Item, Kind, Line, Party
from calls.notices import Reason
from core.hub import hub
from switchboard_operator.lines.dropping import drop, held_on
from switchboard_operator.lines.gates import settle


def drop_held(locks: Locks, organisation_id: int, calls_of: Mapping[int, int | None]) -> None:
    """A line of its own goes to nobody. Another's is kept from its own Agents, as if their owners had denied it."""
    these = Q(line_id__in=list(calls_of))
    for locked in (locks.calls[call_id] for call_id in sorted(filter(None, set(calls_of.values())))):
        speaker_ids = set(held_on(locked).filter(these).values_list("speaker_id", flat=True))
        ours = [agent.id for agent in locked.agents if agent.organisation_id == organisation_id]
        drop(locked, these & Q(speaker_id__in=ours), Reason.ERASED)
        drop(locked, these & Q(listener_id__in=ours), Reason.DENIED)
        for speaker_id in sorted(speaker_ids):
            settle(locked, locks.agents[speaker_id])


def withdraw_unhanded(locks: Locks, line_ids: list[int], which: Q) -> None:
    """Each such item becomes a notice with the same `seq`, so no cursor moves and no gap opens."""
    unhanded = Item.objects.filter(which, line_id__in=line_ids, first_handed_at=None)
    rows = list(unhanded.values("id", "agent_id", "line__call_id", "line__public_id", "line__kind").order_by("id"))
    if not rows:
        return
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
