"""Every audit read passes here, so that none goes unlogged."""

from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.models import Person
from agents.models import Agent
from calls.access import access_artifact, spoken_for_organisation
from calls.models import Gate, Kind, Line, Party
from core.refusals import Refusal
from core.text import quotable
from privacy.leaving.searches import kept_filters


def admit_auditor(person: Person, request: HttpRequest, kind: str = "audit.read") -> None:
    if not person.may_audit:
        raise Refusal("forbidden", _("Only admins and auditors may read this. An admin can change your role."))
    record_act(person, kind, quotable(request.path, 200), filters=kept_filters(person.organisation_id, request.GET))


def audited_agents(person: Person) -> QuerySet[Agent]:
    return person.organisation.agents.select_related("owner")


def access_audited_agent(person: Person, name: str) -> Agent:
    agent = audited_agents(person).filter(Q(name=name) | Q(address=name)).first()
    if agent is None:
        raise Refusal("not_found", _("Your organisation has no Agent of that name."))
    return agent


def audited_lines(person: Person) -> QuerySet[Line]:
    """The organisation's side of its calls, and its owners' private messages to their Agents."""
    calls = Party.objects.filter(agent__organisation_id=person.organisation_id).values("call_id")
    said = Line.objects.filter(spoken_for_organisation(person.organisation_id), call_id__in=calls, kind=Kind.LINE)
    messages = Line.objects.filter(kind=Kind.MESSAGE, written_for__in=person.organisation.agents.all())
    if not messages.exists():
        return said
    # A union, since for an OR the database would scan every organisation's lines.
    return Line.objects.filter(id__in=said.values("id").union(messages.values("id"), all=True))


def access_audited_artifact(person: Person, line_id: str) -> Line:
    return access_artifact(audited_lines(person).exclude(gate=Gate.SECRET), line_id, person.organisation_id)
