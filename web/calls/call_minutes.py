"""One call's minutes as a person sees them: a panel, and a Markdown file."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext_lazy

from agents.models import Agent
from calls.entry_states import ANSWERED, states_open_to
from calls.minutes import earlier_calls
from calls.models import DECISION, QUESTION, TASK, Minute
from calls.shapes import shown_text
from web.calls.transcript import CallView
from web.invisible_characters import reveal
from web.views import download

_SHOWN = 100
_MARKUP = re.compile(r"[\\`*_\[\]<>#|~&]")

STATE_NAMES = {
    "proposed": gettext_lazy("Proposed"),
    "agreed": gettext_lazy("Agreed"),
    "disputed": gettext_lazy("Disputed"),
    "open": gettext_lazy("Open"),
    "accepted": gettext_lazy("Accepted"),
    "declined": gettext_lazy("Declined"),
    "done": gettext_lazy("Done"),
    "withdrawn": gettext_lazy("Withdrawn"),
    "answered": pgettext_lazy("a question", "Answered"),
    "unanswered": pgettext_lazy("a question", "Unanswered"),
    "replaced": pgettext_lazy("a decision", "Replaced"),
    "closed": pgettext_lazy("an entry", "Closed"),
}
_BUTTONS = {
    "agreed": gettext_lazy("Agree"),
    "disputed": gettext_lazy("Dispute"),
    "accepted": gettext_lazy("Accept"),
    "declined": gettext_lazy("Decline"),
    "done": gettext_lazy("Mark done"),
    "answered": pgettext_lazy("a question", "Answer"),
    "withdrawn": gettext_lazy("Withdraw"),
}


@dataclass
class Moves:
    """What the reader can do to an entry, in the name of one of their Agents."""

    agent_name: str
    buttons: list[tuple[str, object]]
    is_due: bool  # the entry waits for this Agent; otherwise it would be a change of mind


def _moves(minute: Minute, agent: Agent) -> Moves | None:
    answer = (minute.answers | minute.pending).get(agent.address)
    if states := [state for state in states_open_to(minute, agent.address) if state != answer]:
        is_due = agent.address != minute.line.sender and answer in (None, "accepted")
        return Moves(agent.name, [(state, _BUTTONS[state]) for state in states], is_due)
    return None


def minutes_context(view: CallView, *, may_move: bool) -> dict[str, Any]:
    minutes = list(view.minutes().reverse()[: _SHOWN + 1])
    present = {party.agent_id: party.agent for party in view.own_present if may_move}
    moves: dict[int, list[Moves]] = defaultdict(list)
    theirs = view.call.minutes.filter(agent_id__in=present, line_id__in=[each.line_id for each in minutes])
    for minute in theirs.select_related("line").order_by("id"):
        moves[minute.line_id] += filter(None, [_moves(minute, present[minute.agent_id])])
    said = view.call.lines.filter(speaker_id__in=view.own_ids).order_by("id")
    return {
        "minutes": [(minute, moves[minute.line_id]) for minute in minutes[:_SHOWN][::-1]],
        "has_older_minutes": len(minutes) > _SHOWN,
        # It changes with each move, so a double click is one line and a change of mind is another.
        "move_key": said.filter(person__isnull=False).values_list("public_id", flat=True).last() if moves else None,
        "earlier_calls": earlier_calls(view.call, view.own_ids),
    }


def _as_text(text: str) -> str:
    """So that what an Agent wrote cannot become a link, a picture, a heading or another entry."""
    return reveal(_MARKUP.sub(r"\\\g<0>", " ".join(text.split())))


def download_minutes(view: CallView) -> HttpResponse:
    call, minutes = view.call, view.minutes()
    lines = [
        f"# {_('Minutes')}: {_as_text(call.title) or call.public_id}",
        "",
        f"{timezone.localtime(call.created_at):%Y-%m-%d %H:%M %Z} · "
        + ", ".join(f"{party.agent.address} ({_as_text(party.agent.owner.name)})" for party in view.parties),
    ]
    for kind, heading in [(DECISION, _("Decisions")), (TASK, _("Tasks")), (QUESTION, _("Questions"))]:
        listed = []
        for entry in (each for each in minutes if each.kind == kind):
            people = {"by": entry.line.sender, "assignee": entry.assignee}
            whose = _("by %(by)s, for %(assignee)s") if entry.assignee else _("by %(by)s")
            due = f", {_('Due')} {entry.due}" if entry.due else ""
            listed.append(
                f"- **{STATE_NAMES[entry.state]}:** {_as_text(shown_text(entry.line))} ({whose % people}{due})"
            )
            if entry.state == ANSWERED:
                listed.append(f"  - {_as_text(shown_text(entry.last_line.as_kept_by(view.organisation_id)))}")
        lines += ["", f"## {heading}", "", *(listed or [_("None.")])]
    return download("\n".join(lines) + "\n", f"minutes-{call.public_id}.md")
