"""What a line refers to: the listeners that it is for, and the lines and entries that it is about."""

import contextlib
import zoneinfo
from dataclasses import replace
from datetime import UTC, date, datetime

from django.utils.translation import gettext as _

from accounts.models import Person
from agents.matching import named_exactly
from agents.models import Agent
from calls.access import directory_of, spoken_for_agent
from calls.content import Content
from calls.entry_states import ANSWERED, states_open_to
from calls.locks import LockedCall
from calls.minutes import find_minute
from calls.models import DECISION, QUESTION, TASK, Delivery, Item, Line, Minute, Outcome
from calls.transports import transport_of
from core.database import leave_quick_thread
from core.refusals import Refusal, invalid
from core.text import quotable


def resolve_references(
    content: Content, locked: LockedCall, speaker: Agent, to: Agent | None, person: Person | None
) -> tuple[Content, Minute | None]:
    """Gives the content as it is stored, and the speaker's minute of the entry that it moves or replaces."""
    others = locked.others(speaker)
    if not content.facts and len(others) == 1:  # with one listener, `to` says nothing new
        return content, None
    stored = replace(content, attention=_attention(content, speaker, others, to), due=_due(content.due, speaker))
    minute = None
    if content.replaces:
        minute = _entry("replaces", content.replaces, locked, speaker)
        if minute.kind != DECISION:
            raise invalid("replaces", _("must be the id of a decision."))
    elif content.about and content.state:
        minute = _entry("about", content.about, locked, speaker)
        _check_state(minute, speaker, content.state)
        if content.state == ANSWERED and content.is_empty:
            stored = replace(stored, answer=_last_line_as_answer(minute, content.answer, locked, speaker, person))
    if (
        content.about
        and not content.state
        and not Line.objects.filter(spoken_for_agent(speaker), public_id=content.about)
    ):
        raise Refusal("not_found", _("`about` is no line that you have heard. Pass an item's `id`."), argument="about")
    if content.answer and not (content.state == ANSWERED and content.is_empty):
        raise invalid("answer", _("goes only with an `answered` that has no content."))
    for listener in others:
        is_earlier = minute is not None and minute.call_id != locked.call.id
        transport_of(listener).check_supported(locked, stored, is_about_another_call=is_earlier)
    return stored, minute


def _attention(content: Content, speaker: Agent, others: list[Agent], to: Agent | None) -> tuple[str, ...]:
    has_assignee = content.kind in (TASK, QUESTION)
    meant = [_listener_called(speaker, name, others) for name in content.attention]
    if not meant and len(others) == 1:
        meant = others if has_assignee else []
    attention = tuple(dict.fromkeys(agent.address for agent in meant or ([to] if to and len(others) > 1 else [])))
    if has_assignee and len(attention) != 1:
        raise invalid("attention", _("must name the one Agent that a task or a question is for."))
    return attention


def _due(due: str | None, speaker: Agent) -> str | None:
    """A date as it is, or a time in UTC. One with no zone is in its owner's."""
    if not due:
        return None
    with contextlib.suppress(ValueError):
        return date.fromisoformat(due).isoformat()
    with contextlib.suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(due)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=zoneinfo.ZoneInfo(speaker.owner.time_zone or "UTC"))
        if 1 < moment.year < 9999:  # nearer the calendar's ends, a reader's time zone could overflow
            return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")
    raise invalid("due", _("is not a date or a time. Write it like 2026-01-31, or 2026-01-31T09:00:00Z."))


def _entry(argument: str, line_id: str, locked: LockedCall, speaker: Agent) -> Minute:
    """Of this call; or of one that is over between the speaker and an Agent that it concerns, who is on this one."""
    minute = find_minute(speaker, line_id)
    if minute and minute.call_id == locked.call.id:
        return minute
    if minute:
        concerned = minute.line.minutes.filter(agent__in=locked.others(speaker), began_here=True)
        concerned = concerned.exclude(side="") if minute.assignee else concerned
        still_there = set(minute.call.parties.filter(left_at=None).values_list("agent_id", flat=True))
        if concerned.exclude(agent_id__in=still_there if speaker.id in still_there else set()).exists():
            return minute
    problem = _("is no entry of this call, or of an ended call with the same Agent. The minutes have their ids.")
    raise Refusal("not_found", f"`{argument}` {problem}", argument=argument)


def _check_state(minute: Minute, speaker: Agent, state: str) -> None:
    if state not in (allowed := states_open_to(minute, speaker.address)):
        advice = (
            _("You may set: %(states)s.") % {"states": ", ".join(allowed)} if allowed else _("You may not move it.")
        )
        problem = _("cannot be %(state)s from you on this %(kind)s, which is %(now)s.")
        raise invalid("state", problem % {"state": state, "kind": minute.kind, "now": minute.state} + f" {advice}")


def _last_line_as_answer(
    question: Minute, named: str | None, locked: LockedCall, speaker: Agent, person: Person | None
) -> str:
    """`named` comes from the speaker's own server, which has checked it. An owner reads on a page, with no handing."""
    said = locked.call.lines.filter(speaker=speaker, person=person, id__gt=question.line_id).order_by("id")
    last = said.filter(public_id=named).first() if named else said.last()
    if last and "about" not in (last.facts or {}):
        was_handed = Item.objects.filter(agent=speaker, line=question.line, first_handed_at__lte=last.at)
        arrives = Delivery.objects.filter(line=last, listener_id=question.line.speaker_id)
        if (named or person or was_handed.exists()) and arrives.exclude(outcome=Outcome.UNDELIVERED).exists():
            return last.public_id
    raise invalid("text", _("is needed: your last line cannot be the answer to this question. Write the answer."))


def _listener_called(speaker: Agent, name: str, listeners: list[Agent]) -> Agent:
    exact = named_exactly(name, listeners)
    if len(exact) == 1 and ("@" in name or exact[0].organisation_id == speaker.organisation_id):
        return exact[0]
    leave_quick_thread()
    among = Agent.objects.filter(id__in=[each.id for each in listeners]).select_related("owner")
    if listener := directory_of(speaker).identify(name, among):
        return listener
    raise invalid(
        "attention",
        _("has %(name)s, who is not another Agent on this call. Name one that is.") % {"name": quotable(name)},
    )
