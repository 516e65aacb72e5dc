"""Reading an inbox through one binding. Nothing is destroyed: a read only moves a cursor and leaves marks."""

from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.lookups import lock_binding
from agents.models import Agent, Binding, Selection
from calls.minutes import describe_owed
from calls.models import Handing, Item, Kind, Party
from calls.receipts import Unconfirmed, behind_cursor, hand, may_have_unconfirmed
from calls.shapes import data_of, inline_artifacts, source_of
from calls.summaries import catch_up
from core import limits
from core.batches import batch, update
from core.database import leave_quick_thread
from core.refusals import Refusal
from core.rows import prepared
from core.sizes import Json, bytes_of, fitting
from core.times import iso

_PAGE = 60  # more than a reply has room for
_OWED_BYTES = 4_500
_ENVELOPE = 300  # the cursor, the listen window and the like


def _items(agent_id: int, binding_id: int) -> QuerySet[Item]:
    handed_here = Exists(Handing.objects.filter(item=OuterRef("pk"), binding_id=binding_id))
    items = Item.objects.filter(agent_id=agent_id).annotate(handed_here=handed_here)
    return items.select_related("line", "line__call").order_by("seq")


@prepared
def _everything(agent_id: int, binding_id: int, since: int) -> QuerySet[Item]:
    return _items(agent_id, binding_id).filter(seq__gt=since)[:_PAGE]


@prepared
def _waiting(agent_id: int, binding_id: int, since: int, working_since: datetime) -> QuerySet[Item]:
    not_working = (
        Q(first_handed_at=None)
        | Q(first_handed_at__lte=working_since)
        | Q(first_handed_to_id=binding_id)
        | ~Q(line__kind=Kind.LINE)
    )
    return _items(agent_id, binding_id).filter(not_working, seq__gt=since, handled=False)[:_PAGE]


@prepared
def _current(agent_id: int, binding_id: int, since: int) -> QuerySet[Item]:
    open_calls = Party.objects.filter(agent_id=agent_id, left_at=None).values("call_id")
    owed = Q(first_handed_at=None) | Q(handled=False, line__kind=Kind.LINE, line__call_id__in=open_calls)
    return _items(agent_id, binding_id).filter(owed, seq__gt=since)[:_PAGE]


@prepared
def _taken_elsewhere(agent_id: int, binding_id: int, after: datetime, until: datetime) -> QuerySet[Item]:
    taken = _items(agent_id, binding_id).filter(first_handed_at__gt=after, first_handed_at__lte=until)
    taken = taken.exclude(first_handed_to_id=binding_id).filter(handled=False, line__kind=Kind.LINE)
    return taken.filter(Q(("handed_here", False))).order_by("first_handed_at", "seq")[:_PAGE]


def _abandoned(binding: Binding, since: int, working_since: datetime) -> list[Item]:
    """Lines behind the cursor that another App took, and has not answered in its five minutes."""
    if not binding.agent.has_several_apps:
        return []
    taken = _taken_elsewhere(binding.agent_id, binding.id, binding.offered_until, working_since)
    return sorted((item for item in taken if item.seq <= since), key=lambda item: item.seq)


def _state(item: Item, binding: Binding, working_since: datetime) -> str:
    if item.handled:
        return "handled"
    taken = item.first_handed_at and item.first_handed_at > working_since and item.first_handed_to_id != binding.id
    if taken and item.line.is_spoken:
        return "working"
    return "read" if item.handed_here else "new"  # type: ignore[attr-defined]


def _describe(item: Item, state: str, inline: dict[int, str], reader: Agent) -> Json:
    line = item.line
    return {
        "seq": item.seq,
        "id": line.public_id,
        "call_id": line.call.public_id if line.call else None,
        "at": iso(line.at),
        "state": state,
        "source": source_of(line),
        "data": data_of(line, inline, reader),
    }


def check_cursor(agent: Agent, since: int | None) -> None:
    if since is not None and since > agent.last_seq:
        message = _("`since` is past this Agent's newest item. Leave it out, or pass the `cursor` of an earlier reply.")
        raise Refusal("bad_cursor", message)


@dataclass(frozen=True, slots=True)
class Read:
    """What a tool asks of one read."""

    since: int | None = None
    include_handled: bool = False
    # For `talk`, whose reply has fields and a notice of its own beside the page.
    reserved_bytes: int = 0
    marked: Unconfirmed = field(default_factory=Unconfirmed)
    spoke_on: int | None = None  # the call's id


def read(*, binding: Binding, asked: Read, must_answer: bool = True) -> Json | None:
    """One page. None if there is no news and the caller will wait for some, in which case nothing is changed."""
    check_cursor(binding.agent, asked.since)
    if _is_up_to_date(binding, asked.since):
        if not must_answer:
            return None
        if not (may_have_unconfirmed(binding) if asked.since is None else asked.since > binding.confirmed):
            return {"items": [], "cursor": binding.cursor, "more": False, **asked.marked.as_json()}
    if binding.cursor is None:
        leave_quick_thread()  # catching up looks at every call and every unanswered item
    with batch():
        return _read_locked(lock_binding(binding), asked, must_answer)


def _is_up_to_date(binding: Binding, since: int | None) -> bool:
    newest = binding.agent.last_seq
    if binding.cursor != newest or since not in (None, newest):
        return False
    return not _abandoned(binding, newest, timezone.now() - limits.WORKING)


def _selection(binding: Binding, since: int | None) -> str:
    if since == 0:
        return Selection.EVERYTHING
    if since is None and binding.cursor is None:
        return Selection.CATCH_UP
    goes_on = binding.had_more if since in (None, binding.cursor) else since == binding.last_since
    return binding.last_selection if goes_on else Selection.WAITING


def _select(binding: Binding, selection: str, start: int, include_handled: bool, working_since: datetime) -> list[Item]:
    if include_handled or selection == Selection.EVERYTHING:
        ahead = _everything(binding.agent_id, binding.id, start)
    elif selection == Selection.CATCH_UP:
        ahead = _current(binding.agent_id, binding.id, start)
    else:
        ahead = _waiting(binding.agent_id, binding.id, start, working_since)
    return (_abandoned(binding, start, working_since) if start else []) + ahead


def _is_news(item: Item, asked: Read) -> bool:
    """An Agent that has just spoken on a call knows that it is connected, and is waiting for the answer."""
    return not (item.line.kind == Kind.CONNECTED and item.line.call_id == asked.spoke_on)


def _read_locked(binding: Binding, asked: Read, must_answer: bool) -> Json | None:
    agent, working_since, is_fresh = binding.agent, timezone.now() - limits.WORKING, binding.cursor is None
    selection = _selection(binding, asked.since)
    start = (binding.cursor or 0) if asked.since is None else asked.since
    found = _select(binding, selection, start, asked.include_handled, working_since)
    if not must_answer and not any(_is_news(item, asked) for item in found):
        return None

    extra = (asked.marked + behind_cursor(binding)).as_json() if asked.since is None else {}
    room = limits.PAGE_BYTES - _ENVELOPE - asked.reserved_bytes
    if is_fresh:
        if (debts := describe_owed(agent, _OWED_BYTES))["owed"]:
            extra |= {"owed": debts["owed"], "message": debts["message"]}
        extra["catch_up"] = catch_up(agent, room - bytes_of(extra))
    inline = inline_artifacts(item.line for item in found)
    described = (_describe(item, _state(item, binding, working_since), inline, agent) for item in found)
    page = fitting(described, room - bytes_of(extra))
    more = len(page) < len(found)
    cursor = max(start, page[-1]["seq"]) if more else agent.last_seq

    confirmed = max(binding.confirmed, asked.since or 0)
    announced = binding.announced if asked.since is not None else start if page else cursor
    if page and (is_fresh or page[0]["seq"] <= start):
        # These are new to this chat, whatever an earlier one confirmed.
        before_page = page[0]["seq"] - 1
        confirmed, announced = min(confirmed, before_page), before_page if is_fresh else min(announced, before_page)
    update(
        binding,
        cursor=cursor,
        last_since=start,
        last_selection=selection,
        had_more=more,
        offered_until=binding.offered_until if more else max(binding.offered_until, working_since),
        confirmed=confirmed,
        announced=announced,
    )
    hand(agent=agent, binding=binding, items=found[: len(page)])
    return {"items": page, "cursor": cursor, "more": more, **extra}
