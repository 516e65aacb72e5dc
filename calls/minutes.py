"""A call's decisions and tasks. Nothing is stored but lines, so each side's minutes follow from what it has heard."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from agents.models import Agent
from calls.access import spoken_for_agent, stays_beside
from calls.models import Call, Delivery, Line, Outcome, Party
from calls.shapes import shown_text
from core.sizes import Json, fitting
from core.text import shorten
from core.times import iso

DECISION, TASK = "decision", "task"
WITHDRAWN = "withdrawn"
_FOR_OTHERS = {DECISION: ("agreed", "disputed"), TASK: ("accepted", "declined", "done")}
STATES = (*_FOR_OTHERS[DECISION], *_FOR_OTHERS[TASK], WITHDRAWN)

_BRIEF_BYTES = 3_000
_BRIEF_TEXT = 200
_EARLIER_CALLS = 5


@dataclass
class Entry:
    line: Line
    heard_by: set[str]  # addresses, less its author's
    answers: dict[str, str] = field(default_factory=dict)  # the last state that each address set
    pending: dict[str, str] = field(default_factory=dict)  # a later one, while its line is held

    @property
    def kind(self) -> str:
        return str((self.line.facts or {})["kind"])

    @property
    def text(self) -> str:
        return shown_text(self.line)

    @property
    def assignee(self) -> str | None:
        return self.line.attention[0] if self.kind == TASK else None

    @property
    def state(self) -> str:
        if self.answers.get(self.line.sender) == WITHDRAWN:
            return WITHDRAWN
        if self.assignee:
            return self.answers.get(self.assignee, "open")
        if "disputed" in self.answers.values():
            return "disputed"
        return "agreed" if self.heard_by and self.heard_by <= self.answers.keys() else "proposed"

    def states_open_to(self, address: str) -> tuple[str, ...]:
        if self.state == WITHDRAWN:
            return ()
        if address == self.line.sender:
            return (WITHDRAWN,)
        return _FOR_OTHERS[self.kind] if address in self.heard_by and self.assignee in (None, address) else ()

    def move(self, sender: str, state: str, outcomes: dict[str, str]) -> None:
        """It counts once it has reached those whom it concerns, so that their minutes and its sender's agree.

        Only agreement concerns everyone, or a bystander could keep a decision agreed by dropping a dispute.
        """
        concerned = {self.line.sender, self.assignee, *(self.heard_by if state == "agreed" else ())}
        missed = {outcome for address, outcome in outcomes.items() if address in concerned} - {Outcome.DELIVERED}
        if Outcome.DELIVERED in outcomes.values() and not missed:
            self.answers[sender] = state
            self.pending.pop(sender, None)
        elif Outcome.HELD in outcomes.values() and Outcome.UNDELIVERED not in missed:
            self.pending[sender] = state

    def as_json(self, most: int | None = None) -> Json:
        described = {
            "id": self.line.public_id,
            "kind": self.kind,
            "text": shorten(self.text, most) if most else self.text,
            "state": self.state,
            "by": self.line.sender,
        }
        return described | ({"assignee": self.assignee} if self.assignee else {})


def minutes_from(lines: QuerySet[Line], organisation_id: int) -> list[Entry]:
    """`lines` is what one side said or heard, on any number of calls. Oldest first, less the entries it erased."""
    lines = lines.filter(in_minutes=True)
    # An owner's line always reaches their own Agent, which says nothing of the other side.
    to_others = Delivery.objects.filter(line__in=lines.values("id")).exclude(listener=F("speaker"))
    by_line: dict[int, dict[str, str]] = defaultdict(dict)
    for line_id, address, outcome in to_others.values_list("line_id", "listener__address", "outcome"):
        by_line[line_id][address] = outcome

    entries: dict[str, Entry] = {}
    for line in lines.order_by("id"):
        facts, outcomes = line.facts or {}, by_line[line.id]
        if "kind" in facts:
            if set(outcomes.values()) - {Outcome.UNDELIVERED} and not line.has_left(organisation_id):
                heard_by = {address for address, outcome in outcomes.items() if outcome == Outcome.DELIVERED}
                entries[line.public_id] = Entry(line, heard_by)
        elif facts["about"] in entries:
            entries[facts["about"]].move(line.sender, facts["state"], outcomes)
    return list(entries.values())


def heard_by_agents(agent_ids: Collection[int]) -> Q:
    """Unlike an owner's transcript, this leaves out lines that were only reviewed."""
    delivered = Delivery.objects.filter(line=OuterRef("pk"), listener_id__in=agent_ids, outcome=Outcome.DELIVERED)
    return Q(speaker_id__in=agent_ids) | Q(Exists(delivered))


def minutes_for_agent(party: Party) -> list[Entry]:
    heard = Line.objects.filter(heard_by_agents([party.agent_id]), call_id=party.call_id)
    return minutes_from(heard, party.agent.organisation_id)


def find_entry(agent: Agent, call_id: int, line_id: str) -> Entry | None:
    concerned = Q(public_id=line_id) | Q(facts__about=line_id)
    entries = minutes_from(
        Line.objects.filter(spoken_for_agent(agent), concerned, call_id=call_id), agent.organisation_id
    )
    return entries[0] if entries else None


def earlier_calls(call: Call, agent_ids: Collection[int]) -> QuerySet[Call]:
    """The last few calls with minutes on which these Agents met someone whom they have met on this one."""
    own = Party.objects.filter(agent_id__in=agent_ids)
    met_here = stays_beside(own.filter(call=call)).values("agent_id")
    met_before = stays_beside(own.filter(call_id__lt=call.id)).filter(agent_id__in=met_here)
    entries = Line.objects.filter(heard_by_agents(agent_ids), call=OuterRef("pk"), in_minutes=True)
    shared = met_before.exclude(agent_id__in=agent_ids).values("call_id")
    return Call.objects.filter(Exists(entries), id__in=shared).order_by("-id")[:_EARLIER_CALLS]


def describe_earlier(party: Party) -> Json:
    calls = earlier_calls(party.call, [party.agent_id])
    found = [{"call_id": call.public_id, "at": iso(call.created_at)} for call in calls]
    return {"earlier_minutes": found} if found else {}


def minutes_in_brief(party: Party) -> Json:
    """The newest entries, cut short, so that the call's lines still have most of the page."""
    entries = minutes_for_agent(party)
    page = fitting((entry.as_json(_BRIEF_TEXT) for entry in reversed(entries)), _BRIEF_BYTES)
    more = {"more_minutes": True} if len(page) < len(entries) else {}
    return {"minutes": page[::-1], **more, **describe_earlier(party)}


def open_tasks(agent: Agent) -> list[Json]:
    """What the Agent owes on its open calls, oldest first."""
    calls = dict(agent.parties.filter(left_at=None).values_list("call_id", "call__public_id"))
    entries = minutes_from(Line.objects.filter(spoken_for_agent(agent), call_id__in=calls), agent.organisation_id)
    owed = (entry for entry in entries if entry.assignee == agent.address and entry.state in ("open", "accepted"))
    return [entry.as_json(_BRIEF_TEXT) | {"call_id": calls[entry.line.call_id or 0]} for entry in owed]
