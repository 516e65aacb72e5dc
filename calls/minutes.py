"""Reading decisions, tasks and questions: a call's, an owner's over all calls, and what an Agent owes or is owed."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from accounts.events import record_act
from accounts.models import Person
from agents.identity import lock_agents
from agents.models import Agent
from calls.access import stays_beside
from calls.entry_states import ANSWERED, CLOSED, note_moved
from calls.models import OWED, QUESTION, TASK, Call, Minute, Party, Side
from calls.shapes import shown_text
from core.batches import update
from core.refusals import Refusal
from core.rows import first, prepared
from core.sizes import Json, fitting
from core.text import shorten
from core.times import iso

_BRIEF_BYTES = 3_000
_BRIEF_TEXT = 200
_BRIEF_COUNT = 40  # more than fit
_EARLIER_CALLS = 5
HOW_TO_SETTLE = gettext_noop(
    "The questions in `owed` are still open, and a plain line answers none. For each, call switchboard_talk with its "
    'id as `about` and `state` "answered" or "declined". Leave out `text` if your last line was the answer. '
    'A task stays open, though `handled`, until you set it "done".'
)


def with_lines(minutes: QuerySet[Minute]) -> QuerySet[Minute]:
    return minutes.select_related("line", "call", "agent", "last_line__call")


def once_each(minutes: QuerySet[Minute], **same: object) -> QuerySet[Minute]:
    """One row for an entry that several of one side's Agents have heard. `same` selects that side's rows."""
    return minutes.filter(~Exists(Minute.objects.filter(line=OuterRef("line"), id__lt=OuterRef("id"), **same)))


def minutes_on(call: Call, agent_ids: Collection[int]) -> QuerySet[Minute]:
    side = {"call": call, "agent_id__in": agent_ids}
    return with_lines(once_each(Minute.objects.filter(**side), **side)).order_by("line_id")


def minutes_of(owner: Person, *, kind: str = "", state: str = "", agent: str = "", owed: str = "") -> QuerySet[Minute]:
    """Newest first. `owed` is a `Side`."""
    same: Json = {"owner": owner, "began_here": True}
    same |= {name: value for name, value in [("side", owed), ("agent__name", agent), ("state", state)] if value}
    minutes = once_each(Minute.objects.filter(**same), **same)
    return with_lines(minutes.filter(Q(kind=kind) if kind else Q(), _still_owed(owner.id) if owed else Q())).order_by(
        "-line_id"
    )


def _still_owed(owner_id: int) -> Q:
    """As a subquery, or a database would rather walk all of the owner's entries than sort a few."""
    return Q(line_id__in=Minute.objects.filter(owner_id=owner_id, state__in=OWED).values("line_id"), state__in=OWED)


def describe(minute: Minute, most: int | None = None) -> Json:
    line, text = minute.line, shown_text(minute.line)
    described = {
        "id": line.public_id,
        "call_id": minute.call.public_id,
        "kind": minute.kind,
        "text": shorten(text, most) if most else text,
        "state": minute.state,
        "by": line.sender,
    }
    optional = {
        "assignee": minute.assignee,
        "due": minute.due,
        "replaces": (line.facts or {}).get("replaces"),
        "answer_id": minute.state == ANSWERED and minute.last_line.public_id,
        "pending": minute.is_owed and minute.pending.get(minute.agent.address),
    }
    return described | {name: value for name, value in optional.items() if value}


@prepared
def _minute(agent_id: int, line_id: str) -> QuerySet[Minute]:
    return with_lines(Minute.objects.filter(line__public_id=line_id, agent_id=agent_id, began_here=True))


def find_minute(agent: Agent, line_id: str) -> Minute | None:
    return first(_minute(agent.id, line_id))


@transaction.atomic
def close_entry(*, owner: Person, line_id: str) -> Minute:
    """In the owner's own minutes. Nobody is told."""
    theirs = Minute.objects.filter(line__public_id=line_id, owner_id=owner.id)
    lock_agents(list(theirs.values_list("agent_id", flat=True)))
    if not (minutes := list(with_lines(theirs).order_by("id"))):
        raise Refusal("not_found", _("Your minutes have no such entry. Minutes lists yours."))
    if theirs.exclude(state=CLOSED).update(state=CLOSED, changed_at=timezone.now()):
        minutes = list(with_lines(theirs).order_by("id"))
        note_moved(minutes)
        record_act(owner, "minutes.closed", minutes[0].agent.address, call=minutes[0].call.public_id, line=line_id)
    return minutes[0]


def earlier_calls(call: Call, agent_ids: Collection[int]) -> QuerySet[Call]:
    """The last few calls with minutes on which these Agents met someone whom they have met on this one."""
    own = Party.objects.filter(agent_id__in=agent_ids)
    met_here = stays_beside(own.filter(call=call)).values("agent_id")
    met_before = stays_beside(own.filter(call_id__lt=call.id)).filter(agent_id__in=met_here)
    entries = Minute.objects.filter(call=OuterRef("pk"), agent_id__in=agent_ids)
    shared = met_before.exclude(agent_id__in=agent_ids).values("call_id")
    return Call.objects.filter(Exists(entries), id__in=shared).order_by("-id")[:_EARLIER_CALLS]


def describe_earlier(party: Party) -> Json:
    calls = earlier_calls(party.call, [party.agent_id])
    found = [{"call_id": call.public_id, "at": iso(call.created_at)} for call in calls]
    return {"earlier_minutes": found} if found else {}


def minutes_in_brief(party: Party) -> Json:
    """The newest entries, cut short, so that the call's lines still have most of the page."""
    newest = minutes_on(party.call, [party.agent_id]).reverse()[:_BRIEF_COUNT]
    page = fitting((describe(minute, _BRIEF_TEXT) for minute in newest), _BRIEF_BYTES)
    more = {"more_minutes": True} if len(page) < len(newest) else {}
    return {"minutes": page[::-1], **more, **describe_earlier(party)}


def _owed(owner_id: int, agent_id: int, side: Side) -> QuerySet[Minute]:
    owed = Minute.objects.filter(_still_owed(owner_id), agent_id=agent_id, side=side, began_here=True)
    return owed.order_by("line_id")


def describe_owed(agent: Agent, room: int) -> Json:
    """The oldest of what it owes and is owed, on any call. Each of the three lists may take a third of `room`."""
    owed = with_lines(_owed(agent.owner_id, agent.id, Side.ASSIGNEE))
    lists = {
        "owed": owed,
        "awaited": with_lines(_owed(agent.owner_id, agent.id, Side.AUTHOR)),
        "open_tasks": owed.filter(kind=TASK),
    }
    reply: Json = {}
    for name, minutes in lists.items():
        found = [describe(minute, _BRIEF_TEXT) for minute in minutes[:_BRIEF_COUNT]]
        reply[name] = fitting(found, room // 3, at_least=0)
        if len(reply[name]) < len(found):
            reply[f"more_{name}"] = True
    return reply | ({"message": _(HOW_TO_SETTLE)} if reply["owed"] else {})


@prepared
def _open_questions(owner_id: int, agent_id: int, call_id: int) -> QuerySet[Minute]:
    on_call = _owed(owner_id, agent_id, Side.ASSIGNEE).filter(kind=QUESTION, line__call_id=call_id)
    return on_call.select_related("line").only("pending", "line__public_id")


def questions_owed(party: Party) -> list[Minute]:
    """On this call. The Agent is locked."""
    if not party.may_owe:
        return []
    if not (owed := _open_questions(party.agent.owner_id, party.agent_id, party.call_id)):
        update(party, may_owe=False)
    return owed
