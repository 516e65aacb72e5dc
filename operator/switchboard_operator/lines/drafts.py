"""Checks what a line refers to, against its call as it is now: listeners, and entries in the minutes."""

from dataclasses import replace

from django.utils.translation import gettext as _

from agents.matching import named_exactly
from agents.models import Agent
from calls.access import directory_of
from calls.content import Content
from calls.locks import LockedCall
from calls.minutes import TASK, find_entry
from core.database import leave_quick_thread
from core.refusals import Refusal, invalid
from core.text import quotable


def resolve_references(content: Content, locked: LockedCall, speaker: Agent, to: Agent | None) -> Content:
    """Gives the content as it is stored, with addresses in `attention`."""
    others = locked.others(speaker)
    meant = [_listener_called(speaker, name, others) for name in content.attention]
    if to and not meant and (len(others) > 1 or content.kind == TASK):  # with one listener, `to` says nothing new
        meant = [to]
    attention = tuple(dict.fromkeys(agent.address for agent in meant))
    if content.kind == TASK and len(attention) != 1:
        raise invalid("attention", _("must name the one Agent that a task is for."))
    if content.about and content.state:
        _check_move(locked, speaker, content.about, content.state)
    return replace(content, attention=attention) if attention else content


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


def _check_move(locked: LockedCall, speaker: Agent, about: str, state: str) -> None:
    leave_quick_thread()
    entry = find_entry(speaker, locked.call.id, about)
    if entry is None:
        raise Refusal("not_found", _("`about` is no decision or task of this call. Its minutes have their ids."))
    if state not in (allowed := entry.states_open_to(speaker.address)):
        advice = (
            _("You may set: %(states)s.") % {"states": ", ".join(allowed)} if allowed else _("You may not move it.")
        )
        problem = _("cannot be %(state)s from you on this %(kind)s, which is %(now)s.")
        raise invalid("state", problem % {"state": state, "kind": entry.kind, "now": entry.state} + f" {advice}")
