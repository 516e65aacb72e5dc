"""Puts lines into the index some seconds after they were said, so that `talk` does none of the work.

A call's blocks cover its lines without overlap, and each is always made afresh from the lines that it covers.
"""

import time
from collections import defaultdict, deque
from collections.abc import Mapping

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Length

from calls.models import AWAITS_INDEX, WRITTEN_BY_SOMEONE, Gate, Line, Party, SearchBlock
from calls.search import index
from calls.search.index import texts_of
from core.locks import Lock, lock_until_commit
from core.searching import grams_of
from core.sweep import give_way, report

# Larger blocks make a smaller index, and more text to read for each block that a search opens.
BLOCK_SIZE = 40_000  # characters
BLOCK_LINES = 200
_SECONDS_PER_RUN = 8


def _waiting() -> QuerySet[Line]:
    """A possible secret is left out unless its owner releases it."""
    return Line.objects.filter(AWAITS_INDEX).exclude(gate=Gate.SECRET)


def index_new_lines() -> None:
    """Calls take turns, a block to a transaction. A long backlog, as after an upgrade, takes many runs."""
    deadline = time.monotonic() + _SECONDS_PER_RUN
    calls = deque(_waiting().values_list("call_id", flat=True).distinct())
    while calls and time.monotonic() < deadline:
        call_id = calls.popleft()
        with give_way():
            try:
                if _index_next(call_id):
                    calls.append(call_id)
            except Exception as error:
                report("index_new_lines", error, f" for call {call_id}")


@transaction.atomic
def _index_next(call_id: int | None) -> bool:
    """Indexes the oldest lines that wait, and says whether more may."""
    _lock_index()
    waiting = _waiting().filter(call=call_id).order_by("id").select_for_update(no_key=True, skip_locked=True)
    rows = list(waiting.values_list("id", Length("text"))[:BLOCK_LINES])
    if not rows:
        return False
    if block := _covering(call_id, rows[0][0]):  # a released secret, with later lines indexed before it
        taken = [line_id for line_id, _ in rows if line_id <= block.last_line_id]
        block.first_line_id = min(block.first_line_id, taken[0])
    else:
        taken, size = [], 0
        for line_id, length in rows:
            if size < BLOCK_SIZE:
                taken.append(line_id)
                size += max(length, BLOCK_SIZE // BLOCK_LINES)
        block = SearchBlock(call_id=call_id, first_line_id=taken[0], last_line_id=taken[-1], size=size)
        _absorb_earlier(block)
    write_block(block)
    Line.objects.filter(id__in=taken).update(is_indexed=True)
    return len(taken) < len(rows) or block.size >= BLOCK_SIZE


def _absorb_earlier(block: SearchBlock) -> None:
    """Joins blocks of like size, so that a slow call has few, and a line is indexed again only a few times."""
    for earlier in SearchBlock.objects.filter(call=block.call_id).order_by("-last_line_id")[:10]:
        if earlier.size > 2 * block.size or earlier.size + block.size > BLOCK_SIZE:
            return
        block.first_line_id, block.size = earlier.first_line_id, earlier.size + block.size
        index.forget(earlier.id)
        earlier.delete()


def write_block(block: SearchBlock) -> None:
    covered = Line.objects.filter(call=block.call_id, id__range=(block.first_line_id, block.last_line_id))
    lines = covered.filter(WRITTEN_BY_SOMEONE).exclude(gate=Gate.SECRET)
    keys = grams_of(" ".join(text for *_, text in texts_of(lines)))
    if block.call_id:
        readers = Party.objects.filter(call=block.call_id).values_list("agent__owner", "agent__organisation")
    else:
        readers = lines.values_list("written_for__owner", "written_for__organisation")  # type: ignore[assignment]
    for person_id, organisation_id in readers:
        keys |= {index.owner_key(person_id), index.organisation_key(organisation_id)}
    block.save()
    index.store(block.id, keys)


@transaction.atomic
def reindex_lines(calls_of: Mapping[int, int | None]) -> None:
    """Takes each line's call, by the line's id. Call it in the transaction that erased or changed their text."""
    _lock_index()
    written_to: dict[int | None, float] = defaultdict(int)
    for line_id, call_id in sorted(calls_of.items()):
        if line_id > written_to[call_id]:
            if block := _covering(call_id, line_id):
                write_block(block)
            written_to[call_id] = block.last_line_id if block else float("inf")


def _covering(call_id: int | None, line_id: int) -> SearchBlock | None:
    return SearchBlock.objects.filter(call=call_id, last_line_id__gte=line_id).order_by("last_line_id").first()


def _lock_index() -> None:
    """One writer at a time, as on SQLite. The indexer never waits for a line's row, so this cannot deadlock."""
    lock_until_commit(Lock.SEARCH_INDEX, "")
