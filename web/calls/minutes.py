"""A call's minutes as a person sees them: a panel, and a Markdown file."""

import re
from dataclasses import dataclass
from typing import Any

from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from calls.minutes import DECISION, TASK, Entry, earlier_calls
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
}
_BUTTONS = {
    "agreed": gettext_lazy("Agree"),
    "disputed": gettext_lazy("Dispute"),
    "accepted": gettext_lazy("Accept"),
    "declined": gettext_lazy("Decline"),
    "done": gettext_lazy("Mark done"),
    "withdrawn": gettext_lazy("Withdraw"),
}


@dataclass
class Moves:
    """What the reader can do to an entry, in the name of one of their Agents."""

    agent_name: str
    buttons: list[tuple[str, object]]
    is_due: bool  # the entry waits for this Agent; otherwise it would be a change of mind


def _moves(entry: Entry, view: CallView) -> list[Moves]:
    found = []
    for agent in (party.agent for party in view.own_present):
        answer = (entry.answers | entry.pending).get(agent.address)
        if states := [state for state in entry.states_open_to(agent.address) if state != answer]:
            is_due = agent.address != entry.line.sender and answer in (None, "accepted")
            found.append(Moves(agent.name, [(state, _BUTTONS[state]) for state in states], is_due))
    return found


def minutes_context(view: CallView, *, may_move: bool) -> dict[str, Any]:
    minutes = view.minutes()
    said = view.call.lines.filter(in_minutes=True, speaker_id__in=view.own_ids).order_by("id")
    return {
        "minutes": [(entry, _moves(entry, view) if may_move else []) for entry in minutes[-_SHOWN:]],
        "minutes_count": len(minutes),
        "minutes_by_id": {entry.line.public_id: entry for entry in minutes},
        # It changes with each move, so a double click is one line and a change of mind is another.
        "move_key": said.values_list("public_id", flat=True).last() if minutes and may_move else None,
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
    for kind, heading in [(DECISION, _("Decisions")), (TASK, _("Tasks"))]:
        listed = []
        for entry in (each for each in minutes if each.kind == kind):
            people = {"by": entry.line.sender, "assignee": entry.assignee}
            whose = _("by %(by)s, for %(assignee)s") if entry.assignee else _("by %(by)s")
            listed.append(f"- **{STATE_NAMES[entry.state]}:** {_as_text(entry.text)} ({whose % people})")
        lines += ["", f"## {heading}", "", *(listed or [_("None.")])]
    return download("\n".join(lines) + "\n", f"minutes-{call.public_id}.md")
