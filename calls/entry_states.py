"""Works out each entry's state from its lines, so each Agent's minutes follow from what it has heard.

The result is stored in `Minute` rows, which is all that readers look at. Callers hold the Agents' locks.
"""

import copy
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from accounts.models import person_topic
from agents.models import Agent, AgentKind
from calls.locks import LockedCall
from calls.models import DECISION, OWED, QUESTION, TASK, Delivery, Item, Line, Minute, Outcome, Side
from calls.transports import transport_of
from core.batches import batch, insert_later, update, update_all
from core.hub import hub
from core.rows import prepared

WITHDRAWN, ANSWERED, UNANSWERED, REPLACED, CLOSED = "withdrawn", "answered", "unanswered", "replaced", "closed"
_FOR_OTHERS = {
    DECISION: ("agreed", "disputed"),
    TASK: ("accepted", "declined", "done"),
    QUESTION: ("accepted", ANSWERED, "declined"),
}
KINDS = tuple(_FOR_OTHERS)
STATES = (*dict.fromkeys(state for states in _FOR_OTHERS.values() for state in states), WITHDRAWN)  # that lines set
ALL_STATES = ("proposed", "open", *STATES, UNANSWERED, REPLACED, CLOSED)

_IDS_AT_ONCE = 500
_CHANGING = ("state", "answers", "pending", "last_line_id", "changed_at")

Outcomes = dict[str, str]  # of one line, by its listeners' addresses


def states_open_to(minute: Minute, address: str) -> tuple[str, ...]:
    """For the Agent whose minute it is."""
    if minute.state in (WITHDRAWN, REPLACED, CLOSED) or (minute.kind == QUESTION and not minute.is_owed):
        return ()
    if address == minute.line.sender:
        return (WITHDRAWN,)
    return _FOR_OTHERS[minute.kind] if minute.assignee in (None, address) else ()


@dataclass
class _Entry:
    """An entry as one Agent has heard it so far."""

    minute: Minute
    heard_by: set[str]  # addresses, less its author's
    call_ids: set[int | None] = field(default_factory=set)

    def move(self, line: Line, behind: Line, outcomes: Outcomes) -> None:
        """It counts once it has reached those whom it concerns, so that their minutes and its sender's agree.

        Only agreement concerns everyone, or a bystander could keep a decision agreed by dropping a dispute.
        """
        minute, state = self.minute, (line.facts or {})["state"]
        if minute.kind == QUESTION and minute.answers.get(line.sender) in (ANSWERED, "declined"):
            return  # the first answer stands
        concerned = {minute.line.sender, minute.assignee, *(self.heard_by if state == "agreed" else ())}
        missed = {outcome for address, outcome in outcomes.items() if address in concerned} - {Outcome.DELIVERED}
        is_moot = state == WITHDRAWN and minute.state == UNANSWERED  # its assignee never heard the question
        if is_moot or (Outcome.DELIVERED in outcomes.values() and not missed):
            minute.answers[line.sender], minute.last_line = state, behind
            minute.pending.pop(line.sender, None)
        elif Outcome.HELD in outcomes.values() and Outcome.UNDELIVERED not in missed:
            minute.pending[line.sender] = state

    @property
    def state(self) -> str:
        minute = self.minute
        if minute.answers.get(minute.line.sender) == WITHDRAWN:
            return WITHDRAWN
        if minute.assignee:
            return str(minute.answers.get(minute.assignee, minute.state))
        if "disputed" in minute.answers.values():
            return "disputed"
        return "agreed" if self.heard_by and self.heard_by <= minute.answers.keys() else "proposed"


def _as_heard_by(agent: Agent, lines: list[Line], outcomes: dict[int, Outcomes]) -> dict[int, _Entry]:
    """`lines` has the entries, their moves and their answers, oldest first."""
    entries: dict[int, _Entry] = {}
    heard: dict[str, Line] = {}
    for line in lines:
        facts, reached = line.facts or {}, outcomes[line.id]
        if line.speaker_id != agent.id and reached.get(agent.address) != Outcome.DELIVERED:
            continue
        heard[line.public_id] = line
        if "kind" in facts and (entry := _begin(agent, line, reached)):
            entries[line.id] = entry
        if entry := entries.get(line.entry_id or 0):
            entry.call_ids.add(line.call_id)
            if "state" in facts and (behind := heard.get(facts.get("answer", line.public_id))):
                # A line that points to an earlier one as the answer counts only for those who got that one too.
                got = {each: outcomes[behind.id].get(each, Outcome.UNDELIVERED) for each in reached}
                entry.move(line, behind, reached | {each: got[each] for each in got if got[each] != Outcome.DELIVERED})
    return entries


def _begin(agent: Agent, line: Line, reached: Outcomes) -> _Entry | None:
    minute = Minute(line=line, agent=agent, owner_id=agent.owner_id, kind=(line.facts or {})["kind"], last_line=line)
    is_lost = minute.kind == QUESTION and reached.get(line.attention[0]) == Outcome.UNDELIVERED
    if line.has_left(agent.organisation_id) or not (is_lost or set(reached.values()) - {Outcome.UNDELIVERED}):
        return None
    minute.state = UNANSWERED if is_lost else "open"
    if minute.assignee:
        minute.side = {line.sender: Side.AUTHOR, minute.assignee: Side.ASSIGNEE}.get(agent.address, "")
    return _Entry(minute, {each for each in reached if reached[each] == Outcome.DELIVERED}, {line.call_id})


def _stands(stored: Minute, derived: str, is_across_servers: bool) -> bool:
    """Whether a state is for good. Lines between two servers can cross, and there both go by the lines in the end."""
    if stored.kind == QUESTION and not stored.is_owed and stored.state != CLOSED:
        return derived in OWED or not is_across_servers
    return stored.state in (REPLACED, CLOSED)


@batch()
def update_minutes(locked: LockedCall, changed: Iterable[Line]) -> None:
    """For those on the call, once these lines were said, delivered or dropped. A plain line costs no query."""
    changed = [line for line in changed if line.in_minutes]
    entry_ids = {line.entry_id for line in changed if line.entry_id}
    entry_ids |= {line.id for line in changed if "kind" in (line.facts or {})}
    if not entry_ids:
        return
    lines, outcomes = _lines_about(entry_ids)
    rows = {(row.line_id, row.agent_id, row.call_id): row for row in _stored(list(entry_ids))}
    stored = {(line_id, agent_id): row for (line_id, agent_id, _), row in rows.items() if agent_id in locked.parties}
    is_across_servers = any(agent.kind == AgentKind.REMOTE for agent in locked.agents)
    moved = []
    for agent in locked.agents:
        for line_id, entry in _as_heard_by(agent, lines, outcomes).items():
            if line_id not in entry_ids:
                continue
            minute, was = entry.minute, stored.pop((line_id, agent.id), None)
            minute.state, minute.changed_at = entry.state, timezone.now()
            if was and (was.state == minute.state or _stands(was, minute.state, is_across_servers)):
                minute.state, minute.changed_at, minute.last_line_id = was.state, was.changed_at, was.last_line_id
            else:
                moved.append(minute)
            for call_id in entry.call_ids:
                _save(minute, call_id, rows.get((line_id, agent.id, call_id or 0)))
    for line_id, agent_id in stored:  # its line reached nobody
        Minute.objects.filter(line_id=line_id, agent_id=agent_id).delete()
    for minute in moved:
        if minute.state == "agreed" and minute.line.entry_id:
            earlier = Minute.objects.filter(line_id=minute.line.entry_id, agent=minute.agent).exclude(state=CLOSED)
            earlier.update(state=REPLACED, last_line=minute.line, changed_at=minute.changed_at)
        elif (minute.kind, minute.side) == (QUESTION, Side.ASSIGNEE) and not locked.parties[minute.agent_id].may_owe:
            update(locked.parties[minute.agent_id], may_owe=True)
    note_moved(moved)


_BRIEF = ("public_id", "call", "kind", "speaker", "sender", "facts", "entry_id", "erased_from")


@prepared
def _entries_and_moves(entry_ids: list[int]) -> QuerySet[Line]:
    return Line.objects.only(*_BRIEF).filter(Q(id__in=entry_ids) | Q(entry_id__in=entry_ids))


@prepared
def _to_others(line_ids: list[int]) -> QuerySet[Delivery]:
    """An owner's line always reaches their own Agent, which says nothing of the other side."""
    deliveries = Delivery.objects.filter(line_id__in=line_ids).exclude(listener=F("speaker"))
    return deliveries.select_related("listener").only("line_id", "outcome", "listener__address")


@prepared
def _stored(entry_ids: list[int]) -> QuerySet[Minute]:
    return Minute.objects.filter(line_id__in=entry_ids)


@prepared
def _handed(agent_id: int, line_ids: list[int]) -> QuerySet[Item]:
    return Item.objects.filter(line_id__in=line_ids, agent_id=agent_id).exclude(first_handed_at=None).only("handled")


def _lines_about(entry_ids: Collection[int]) -> tuple[list[Line], dict[int, Outcomes]]:
    lines = _entries_and_moves(list(entry_ids))
    if answers := [line.facts["answer"] for line in lines if line.facts and "answer" in line.facts]:
        lines += Line.objects.only(*_BRIEF).filter(public_id__in=answers)
    outcomes: dict[int, Outcomes] = defaultdict(dict)
    for delivery in _to_others([line.id for line in lines]):
        outcomes[delivery.line_id][delivery.listener.address] = delivery.outcome
    return sorted(set(lines), key=lambda line: line.id), outcomes


def _save(minute: Minute, call_id: int | None, row: Minute | None) -> None:
    if row:
        update(row, **{name: getattr(minute, name) for name in _CHANGING})
    else:
        row = copy.copy(minute)
        row.call_id, row.began_here = call_id or 0, call_id == minute.line.call_id
        insert_later(row)


def end_questions(minutes: QuerySet[Minute], state: str = UNANSWERED) -> None:
    """Those of these that are still open can no longer be answered, as when one of their two Agents has left."""
    still_open = minutes.filter(kind=QUESTION, state__in=OWED)
    if ended := list(still_open.select_related("agent")):
        still_open.update(state=state, changed_at=timezone.now())
        for minute in ended:
            minute.state = state
        note_moved(ended)


def note_moved(minutes: list[Minute]) -> None:
    """Wakes whoever waits on these. A question that is over no longer waits in its assignee's inbox."""
    hub.announce(*{person_topic(each.owner_id) for each in minutes})
    over: dict[Agent, list[Minute]] = defaultdict(list)
    for minute in minutes:
        if minute.kind == QUESTION and not minute.is_owed:
            over[minute.agent].append(minute)
    for agent, its in over.items():
        owed = [each.line_id for each in its if each.side == Side.ASSIGNEE]
        for start in range(0, len(owed), _IDS_AT_ONCE):
            update_all(_handed(agent.id, owed[start : start + _IDS_AT_ONCE]), handled=True)
        if asked := [each for each in its if each.side == Side.AUTHOR]:
            hub.announce(agent.topic)
            transport_of(agent).questions_ended(agent, asked)
