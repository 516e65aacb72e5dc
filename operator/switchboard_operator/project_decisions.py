"""Carries an agreed decision from a call's minutes into a project."""

from django.utils.translation import gettext as _

from accounts.models import Person
from calls.minutes import DECISION, heard_by_agents, minutes_from
from calls.models import Line, Party
from core.refusals import Refusal, invalid
from projects.models import Project, ProjectDecision
from projects.projects import record_decision


def copy_decision(*, by: Person, project: Project, line_id: str) -> ProjectDecision:
    """From the minutes of one's own Agents' side. An admin reads the whole organisation's record, so may use that."""
    agents = by.organisation.agents.all() if by.is_admin else by.agents.all()
    stays = Party.objects.filter(agent__in=agents, call__lines__public_id=line_id)
    agent_ids = list(stays.values_list("agent_id", flat=True))
    heard = Line.objects.filter(heard_by_agents(agent_ids), call_id__in=stays.values("call_id"))
    entry = next((each for each in minutes_from(heard, by.organisation_id) if each.line.public_id == line_id), None)
    if entry is None or entry.kind != DECISION:
        raise Refusal("not_found", _("No such decision. A call's minutes list them."))
    if entry.state != "agreed":
        raise invalid("line_id", _("is a decision that is not agreed. Copy it once it is."))
    return record_decision(by=by, project=project, text=entry.text, copied_from=line_id)
