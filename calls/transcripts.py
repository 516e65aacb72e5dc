"""One call as one Agent reads it."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from agents.lookups import lock_binding
from agents.models import Agent, Binding
from calls.access import access_artifact, access_party, directory_of, spoken_for_agent, status_for, visible_to_agent
from calls.entry_states import ANSWERED, UNANSWERED
from calls.minutes import describe, describe_earlier, find_minute, minutes_in_brief, minutes_on
from calls.models import Gate, Item, Kind, Line
from calls.receipts import hand
from calls.shapes import data_of, describe_artifact, describe_line, inline_artifacts
from calls.summaries import company_of, ringing_addresses, title_for
from core import limits
from core.refusals import Refusal, invalid
from core.rows import prepared
from core.sizes import Json, bytes_of, fitting, start_that_fits
from core.text import figure

_MOST = 200  # more than a reply has room for
_MOST_MINUTES = 80  # likewise
_ENVELOPE = 200  # the fields that are added once the lines are chosen


def read_call(*, binding: Binding, call_id: str, limit: int, before: str | None, with_status: bool) -> Json:
    """The newest lines before `before`, oldest first. It hands them, and moves no cursor."""
    agent = binding.agent
    party, directory = access_party(agent, call_id), directory_of(agent)
    company = company_of(party)
    reply: Json = {
        "call_id": party.call.public_id,
        "title": title_for(party),
        "status": status_for(party),
        "host": party.call.host.address,
        "parties": [directory.describe(each) for each in company.parties],
        **company.as_json(),
        "ringing": ringing_addresses(party),
    }
    reply |= minutes_in_brief(party)
    lines = party.call.lines.filter(visible_to_agent(agent)).order_by("-id")
    if before:
        edge = lines.filter(public_id=before).first()
        if edge is None:
            raise Refusal(
                "not_found", _("`before` is no line of this call. Pass the `id` of the oldest line you have.")
            )
        lines = lines.filter(id__lt=edge.id)

    limit = min(limit, _MOST)
    counted = list(lines.exclude(kind=Kind.STATUS)[: limit + 1])
    inline = inline_artifacts(counted)
    room = limits.PAGE_BYTES - _ENVELOPE - bytes_of(reply)
    page = fitting((describe_line(line, inline, agent) for line in counted[:limit]), room)
    kept, more = counted[: len(page)], len(page) < len(counted)

    # Status lines take the room that is left, so they never push a line off the page.
    statuses = list(lines.filter(kind=Kind.STATUS, id__gt=kept[-1].id if more else 0)[:_MOST]) if with_status else []
    filler = fitting((describe_line(line, {}, agent) for line in statuses), room - bytes_of(page), at_least=0)
    in_order = sorted([*zip(kept, page, strict=True), *zip(statuses, filler, strict=False)], key=lambda e: e[0].id)

    hand_lines(binding, kept)
    reply |= {"lines": [described for _, described in in_order], "more": more}
    if len(filler) < len(statuses):
        reply["older_status_lines_left_out"] = True
    return reply


@prepared
def _items_for(agent_id: int, line_ids: list[int]) -> QuerySet[Item]:
    return Item.objects.filter(agent_id=agent_id, line_id__in=line_ids).select_related("line")


@transaction.atomic
def hand_lines(binding: Binding, lines: list[Line]) -> None:
    binding = lock_binding(binding)
    items = _items_for(binding.agent_id, [line.id for line in lines])
    # Sorted here: asked to, SQLite would walk the Agent's whole history in `seq` order.
    hand(agent=binding.agent, binding=binding, items=sorted(items, key=lambda item: item.seq))


def read_minutes(*, agent: Agent, call_id: str, before: str | None) -> Json:
    """The newest entries before `before`, in full and oldest first. It hands nothing."""
    party = access_party(agent, call_id)
    minutes = minutes_on(party.call, [agent.id]).reverse()
    if before:
        if (edge := minutes.filter(line__public_id=before).first()) is None:
            raise Refusal(
                "not_found", _("`before` is no entry of these minutes. Pass the `id` of the oldest you have.")
            )
        minutes = minutes.filter(line_id__lt=edge.line_id)
    reply, newest = {"call_id": party.call.public_id, **describe_earlier(party)}, minutes[:_MOST_MINUTES]
    page = fitting(map(describe, newest), limits.PAGE_BYTES - _ENVELOPE - bytes_of(reply))
    return reply | {"minutes": page[::-1], "more": len(page) < len(newest)}


def read_artifact(*, agent: Agent, call_id: str, line_id: str, offset: int) -> Json:
    call = access_party(agent, call_id).call
    line = access_artifact(
        call.lines.filter(spoken_for_agent(agent)).exclude(gate=Gate.SECRET), line_id, agent.organisation_id
    )
    content = line.artifact.content
    if offset > len(content):
        problem = _("is past the artifact's %(count)s characters. Pass the last `next_offset`.")
        raise invalid("offset", problem % {"count": figure(len(content))})
    reply = {"call_id": call.public_id, "artifact": line.public_id, **describe_artifact(line), "offset": offset}
    room = limits.PAGE_BYTES - _ENVELOPE - bytes_of(reply)
    piece = start_that_fits(content[offset:], room)
    more = offset + len(piece) < len(content)
    return reply | {"content": piece, "next_offset": offset + len(piece) if more else None, "more": more}


def read_question(*, binding: Binding, line_id: str, must_answer: bool) -> Json | None:
    """How a question of the Agent's stands; None if it is open and the caller will wait. It hands only its answer."""
    agent, minute = binding.agent, find_minute(binding.agent, line_id)
    if minute and minute.is_owed and not must_answer:
        return None
    question: Json = {"id": line_id, "state": minute.state if minute else UNANSWERED}  # an erased one has no minute
    if minute and minute.state in (ANSWERED, "declined") and minute.last_line_id != minute.line_id:
        line = minute.last_line
        hand_lines(binding, [line])
        data = data_of(line, inline_artifacts([line]), agent)
        content = {name: data[name] for name in ("text", "artifact", "files", "erased") if name in data}
        question["answer" if minute.state == ANSWERED else "reason"] = {"id": line.public_id, **content}
    return question
