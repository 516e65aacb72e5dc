"""Lines that were handed to an App whose reply may never have arrived.

An App confirms a line by passing a `since` at or past it. One that passes none is told what it would otherwise miss.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from agents.models import Binding
from calls.models import Item, Kind, Progress
from core.rows import prepared
from core.sizes import Json

_KINDS = (Kind.LINE, Kind.MESSAGE)
_NAMED = 5
_START = 60


@dataclass(frozen=True)
class Unconfirmed:
    items: Sequence[Item] = ()  # loaded with their lines
    hidden: bool = False  # only `include_handled` shows some of them

    def __add__(self, other: "Unconfirmed") -> "Unconfirmed":
        return Unconfirmed([*self.items, *other.items], self.hidden or other.hidden)

    def as_json(self) -> Json:
        """A field to add to the reply, or nothing."""
        if not self.items:
            return {}
        oldest = sorted(set(self.items), key=lambda item: item.seq)[:_NAMED]
        notice: Json = {
            "since": oldest[0].seq - 1,
            "lines": [
                {"id": item.line.public_id, "sender": item.line.sender, "start": item.line.text[:_START]}
                for item in oldest
            ],
        }
        if self.hidden:
            notice["include_handled"] = True
        how = "this `since` and `include_handled`" if self.hidden else "this `since`"
        notice["message"] = f"Sent to you earlier. Only if you never saw them, check with {how}."
        return {"unconfirmed": notice}


def _lines_handed(agent_id: int, binding_id: int, after: int) -> QuerySet[Item]:
    handed = Item.objects.filter(agent_id=agent_id, seq__gt=after, handings__binding_id=binding_id)
    return handed.filter(line__kind__in=_KINDS).select_related("line").order_by("seq")


@prepared
def _unhandled(agent_id: int, binding_id: int, after: int, until: int) -> QuerySet[Item]:
    return _lines_handed(agent_id, binding_id, after).filter(seq__lte=until, handled=False)[:_NAMED]


def may_have_unconfirmed(binding: Binding) -> bool:
    return max(binding.confirmed, binding.announced) < (binding.cursor or 0)


def behind_cursor(binding: Binding) -> Unconfirmed:
    """What a read without `since` passes over, and no earlier read has named."""
    if not may_have_unconfirmed(binding):
        return Unconfirmed()
    items = _unhandled(binding.agent_id, binding.id, max(binding.confirmed, binding.announced), binding.cursor or 0)
    return Unconfirmed(items, hidden=any(item.first_handed_to_id != binding.id for item in items))


def unconfirmed_among(binding: Binding, items: Sequence[Item]) -> list[Item]:
    return [item for item in items if item.line.kind in _KINDS and item.seq > binding.confirmed]


def after_marking(binding: Binding, marked: Sequence[Item]) -> Unconfirmed:
    """It names the unmarked lines too, since passing its `since` would confirm any that came earlier."""
    items = unconfirmed_among(binding, marked)
    return Unconfirmed(items, hidden=True) + behind_cursor(binding) if items else Unconfirmed()


def after_retry(binding: Binding, progress: Progress) -> Unconfirmed:
    """The same again, for a retry of the line in `progress.marked_by`."""
    handed = _lines_handed(binding.agent_id, binding.id, max(binding.confirmed, progress.marked_from - 1))
    marked = handed.filter(handled=True, line__call_id=progress.call_id)[:_NAMED]
    return after_marking(binding, [item for item in marked if not item.line.has_left(binding.agent.organisation_id)])
