"""What has been handed to which App, the receipts for it, and what a line marks as handled.

Callers hold the Agent's lock.
"""

from collections import Counter, defaultdict

from django.db.models import QuerySet
from django.utils import timezone

from accounts.models import person_topic
from agents.models import Agent, Binding
from calls.items import operator_line
from calls.models import Handing, Item, Kind, Party, Progress
from core.hub import hub
from core.rows import first, insert, prepared, update, update_all


@prepared
def _handings(binding_id: int, item_ids: list[int]) -> QuerySet[Handing]:
    return Handing.objects.filter(binding_id=binding_id, item_id__in=item_ids)


@prepared
def _progress(binding_id: int, call_id: int) -> QuerySet[Progress]:
    return Progress.objects.filter(binding_id=binding_id, call_id=call_id)


@prepared
def _present(call_id: int) -> QuerySet[Party]:
    return Party.objects.filter(call_id=call_id, left_at=None).select_related("agent").only("agent__owner_id")


def _progress_on(binding: Binding, call_id: int) -> Progress:
    return first(_progress(binding.id, call_id)) or Progress(binding_id=binding.id, call_id=call_id)


def _save(progress: Progress, **values: int) -> None:
    if progress.pk is None:
        insert(progress)
    update(progress, **{name: value for name, value in values.items() if getattr(progress, name) != value})


def hand(*, agent: Agent, binding: Binding, items: list[Item]) -> None:
    """Records that these items, loaded with their lines, are going to this App."""
    seen_before = [item.id for item in items if item.first_handed_at]
    known = {handing.item_id: handing for handing in _handings(binding.id, seen_before)}
    new = [item for item in items if item.id not in known]
    insert(
        *(Handing(item_id=item.id, binding_id=binding.id, unanswered_on_id=item.line.call_id) for item in new),
        with_ids=False,
    )
    for item in items:
        if item.id in known and known[item.id].unanswered_on_id != item.line.call_id:
            update(known[item.id], unanswered_on_id=item.line.call_id)

    new_lines = Counter(item.line.call_id for item in new if item.line.is_spoken)
    for call_id in filter(None, {item.line.call_id for item in items}):
        progress = _progress_on(binding, call_id)
        _save(progress, lines_handed=progress.lines_handed + new_lines[call_id], has_unanswered=True)

    unread = [item for item in items if item.first_handed_at is None]
    update_all(unread, first_handed_at=timezone.now(), first_handed_to_id=binding.id)
    _write_receipts(agent, [item for item in unread if item.line.is_spoken])


def _write_receipts(reader: Agent, items: list[Item]) -> None:
    """Only a line's speaker and its reader see the receipt: to anyone else it could betray a held line."""
    read: dict[int, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for item in items:
        assert item.line.call_id and item.line.speaker_id
        read[item.line.call_id][item.line.speaker_id].append(item.line.public_id)

    receipts = []
    for call_id, by_speaker in read.items():
        present = {party.agent_id: party.agent.owner_id for party in _present(call_id)}
        by_speaker[reader.id] = [line_id for line_ids in by_speaker.values() for line_id in line_ids]
        for viewer_id, line_ids in by_speaker.items():
            if viewer_id in present and reader.id in present:
                lines = "a line" if len(line_ids) == 1 else f"{len(line_ids)} lines"
                receipt = f"Read receipt: {reader.name} read {lines}"
                facts = {"read_up_to": line_ids[-1]}
                receipts.append(
                    operator_line(viewer_id, call_id, Kind.STATUS, f"{reader.name} checked the call", **facts)
                )
                receipts.append(operator_line(viewer_id, call_id, Kind.STATUS, receipt, **facts))
                hub.announce(person_topic(present[viewer_id]))
    insert(*receipts, with_ids=False)


@prepared
def _unanswered(binding_id: int, call_id: int) -> QuerySet[Handing]:
    handings = Handing.objects.filter(binding_id=binding_id, unanswered_on_id=call_id).select_related("item__line")
    return handings.only("item__handled", "item__line__public_id").order_by("item__seq")


def mark_handled(*, binding: Binding, party: Party) -> tuple[list[str], int]:
    """What saying a line on this call marks. Returns those items' ids, and how many lines are still unread."""
    progress = _progress_on(binding, party.call_id)
    handings = _unanswered(binding.id, party.call_id) if progress.has_unanswered else []
    answered = handings if progress.has_spoken else handings[-1:]
    items = [handing.item for handing in answered if not handing.item.handled]
    update_all(items, handled=True)
    update_all(handings, unanswered_on_id=None)
    _save(progress, has_spoken=True, has_unanswered=False)
    return [item.line.public_id for item in items], party.lines_heard - progress.lines_handed


def count_unread(*, binding: Binding, party: Party) -> int:
    return party.lines_heard - _progress_on(binding, party.call_id).lines_handed
