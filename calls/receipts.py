"""What has been handed to which App, the receipts for it, and what a line marks as handled.

A reply can be lost, so a handed line is unconfirmed until the App passes a `since` at or past it. One that passes none
is told what it would otherwise miss. Callers hold the Agent's lock.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils import timezone

from agents.models import Agent, Binding
from calls.items import write_status
from calls.models import Handing, Item, Kind, Line, Party, Progress
from calls.monitors import note_read
from calls.notices import Activity
from calls.transports import transport_of
from core.batches import batch, insert, insert_later, update, update_all
from core.database import check_not_cancelled
from core.rows import first, prepared
from core.sizes import Json


@prepared
def _handings(binding_id: int, item_ids: list[int]) -> QuerySet[Handing]:
    return Handing.objects.filter(binding_id=binding_id, item_id__in=item_ids)


@prepared
def _progress(binding_id: int, call_id: int) -> QuerySet[Progress]:
    return Progress.objects.filter(binding_id=binding_id, call_id=call_id)


@prepared
def _present(call_ids: list[int]) -> QuerySet[Party]:
    present = Party.objects.filter(call_id__in=call_ids, left_at=None)
    return present.select_related("agent").only("call_id", "agent__owner_id", "agent__kind")


def progress_on(binding: Binding, call_id: int) -> Progress:
    return first(_progress(binding.id, call_id)) or Progress(binding_id=binding.id, call_id=call_id)


def _save(progress: Progress, **values: int) -> None:
    if progress.pk is None:
        insert(progress)
    update(progress, **{name: value for name, value in values.items() if getattr(progress, name) != value})


@batch()
def hand(*, agent: Agent, binding: Binding, items: list[Item]) -> None:
    """Records that these items, loaded with their lines, are going to this App."""
    unread = [item for item in items if item.first_handed_at is None]
    unread_lines = [item.line for item in unread if item.line.is_spoken]
    on_each_call = [progress_on(binding, each) for each in {item.line.call_id for item in items} if each]
    present = _present(list({line.call_id for line in unread_lines if line.call_id}))

    seen_before = [item.id for item in items if item.first_handed_at]
    known = {handing.item_id: handing for handing in _handings(binding.id, seen_before)}
    new = [item for item in items if item.id not in known]
    insert_later(*(Handing(item_id=item.id, binding_id=binding.id, unanswered_on_id=item.line.call_id) for item in new))
    for item in items:
        if item.id in known and known[item.id].unanswered_on_id != item.line.call_id:
            update(known[item.id], unanswered_on_id=item.line.call_id)

    new_lines = Counter(item.line.call_id for item in new if item.line.is_spoken)
    for progress in on_each_call:
        _save(progress, lines_handed=progress.lines_handed + new_lines[progress.call_id], has_unanswered=True)

    update_all(unread, first_handed_at=timezone.now(), first_handed_to_id=binding.id)
    _write_receipts(agent, unread_lines, present)
    if unread:
        note_read(agent=agent)
    check_not_cancelled()  # a reply that cannot be sent hands nothing


@batch()
def mark_read(*, agent: Agent, items: list[Item]) -> None:
    """For an outsider, which has no App. The items are loaded with their lines."""
    unread = [item for item in items if item.first_handed_at is None and item.line.is_spoken]
    update_all(unread, first_handed_at=timezone.now(), handled=True)
    lines = [item.line for item in unread]
    _write_receipts(agent, lines, _present(list({line.call_id for line in lines if line.call_id})))


def _write_receipts(reader: Agent, read_lines: list[Line], parties: list[Party]) -> None:
    """Only a line's speaker and its reader see the receipt: to anyone else it could betray a held line."""
    read: dict[int, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for line in read_lines:
        assert line.call_id and line.speaker_id
        read[line.call_id][line.speaker_id].append(line.public_id)

    for call_id, by_speaker in read.items():
        present = {party.agent_id: party.agent for party in parties if party.call_id == call_id}
        by_speaker[reader.id] = [line_id for line_ids in by_speaker.values() for line_id in line_ids]
        for viewer_id, line_ids in by_speaker.items():
            if viewer_id in present and reader.id in present:
                for activity in (Activity.CHECKED, Activity.READ):
                    facts = {"read_up_to": line_ids[-1], "count": len(line_ids)}
                    write_status([present[viewer_id]], call_id, reader, activity, **facts)
                transport_of(present[viewer_id]).report_read(call_id, line_ids)


@prepared
def _unanswered(binding_id: int, call_id: int) -> QuerySet[Handing]:
    handings = Handing.objects.filter(binding_id=binding_id, unanswered_on_id=call_id).select_related("item__line")
    line = ("item__line__public_id", "item__line__kind", "item__line__sender", "item__line__text")
    return handings.only("item__handled", "item__seq", *line).order_by("item__seq")


def unanswered_handings(progress: Progress) -> list[Handing]:
    """What this App was handed on the call since the Agent last spoke there from it."""
    return _unanswered(progress.binding_id, progress.call_id) if progress.has_unanswered else []


def mark_handled(
    *,
    binding: Binding,
    progress: Progress,
    handings: list[Handing],
    line: Line,
    since: int | None,
    spared: Collection[int],
) -> list[Item]:
    """Marks the items that saying `line` answers, and returns them: none past `since`, and no `spared` line's."""
    seen = [each for each in handings if (since is None or each.item.seq <= since) and each.item.line_id not in spared]
    answered = seen if progress.has_spoken else seen[-1:]
    items = [handing.item for handing in answered if not handing.item.handled]
    update_all(items, handled=True)
    update_all(seen, unanswered_on_id=None)
    unconfirmed = unconfirmed_among(binding, items) if since is None else []
    for_retry = {"marked_by_id": line.id, "marked_from": unconfirmed[0].seq} if unconfirmed else {}
    _save(progress, has_spoken=True, has_unanswered=len(seen) < len(handings), **for_retry)
    return items


def count_unread(*, progress: Progress, party: Party) -> int:
    return party.lines_heard - progress.lines_handed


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
