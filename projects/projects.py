"""Reading and changing projects. Nothing here touches guidance, and nothing there touches a project."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.models import Organisation, Person
from accounts.people import check_admin, clean_name
from agents.identity import lock_agents
from agents.models import Agent
from agents.names import unwrap
from calls.items import notice, notify_all
from calls.models import DECISION, Kind, Minute
from calls.shapes import shown_text
from core import limits
from core.inspection import check_label
from core.refusals import Refusal, invalid
from core.saving import save_fields
from core.sizes import size_of
from core.text import check_text, quotable
from core.tokens import new_id
from projects.models import Member, PolicyVersion, Project, ProjectDecision

_ROOM = 10_000  # a plan and policies must fit in one reply together


def access_project(projects: QuerySet[Project], name: str) -> Project:
    project = next((each for each in projects if each.name.casefold() == name.casefold()), None)
    if project is None:
        raise Refusal("not_found", _("No such project. Ask without a name to list yours."))
    return project


def check_passage(argument: str, text: str, *, required: bool = False) -> None:
    check_text(argument, text, most=limits.TEXT, required=required)
    if size_of(text) > _ROOM:
        raise Refusal(
            "too_large",
            f"`{argument}` " + _("is too long once its quotes and line breaks are counted. Shorten it."),
            argument=argument,
        )


def clean_project_name(project: Project, name: str) -> str:
    name = clean_name("name", name)
    if "/" in name or name != unwrap(name):
        raise invalid("name", _("may not hold a slash, or begin or end with quotes or a full stop. Reword it."))
    others = Project.objects.filter(organisation_id=project.organisation_id).exclude(id=project.pk or 0)
    if name.casefold() in (each.casefold() for each in others.values_list("name", flat=True)):
        raise Refusal("conflict", _("Your organisation has a project of that name. Choose another."), argument="name")
    return name


@transaction.atomic
def save_project(
    *,
    by: Person,
    project: Project,
    name: str | None = None,
    plan: str | None = None,
    policies: str | None = None,
    members: Sequence[tuple[str, str]] | None = None,
    leads: Sequence[str] | None = None,
    archived: bool | None = None,
) -> Project:
    """`project` may be new. `members` is every Agent's name or address with its role, and `leads` their emails.

    Each replaces the last list.
    """
    check_admin(by)
    check_passage("plan", plan or "")
    check_passage("policies", policies or "")
    Organisation.objects.select_for_update(no_key=True).get(id=by.organisation_id)  # names and versions take turns
    changes: dict[str, Any] = {} if name is None else {"name": clean_project_name(project, name)}
    changes |= {} if plan is None else {"plan": plan}
    changes |= {} if archived is None else {"archived": archived}
    kind = "project.changed" if project.pk else "project.created"
    if project.pk is None:
        project.save()
    is_news = any(getattr(project, field) != value for field, value in changes.items())
    save_fields(project, **changes)
    if members is not None:
        set_members(by=by, project=project, members=members)
    if leads is not None:
        _set_leads(by, project, leads)
    details: dict[str, Any] = {}
    if policies is not None and policies != project.policies:
        version = details["policies_version"] = project.policy_versions.count() + 1
        PolicyVersion.objects.create(project=project, version=version, text=policies, by=by)
    if is_news or details:
        announce_change(project)
    record_act(by, kind, project.name, **details)
    return project


def _set_leads(by: Person, project: Project, emails: Sequence[str]) -> None:
    wanted = {email.strip().lower() for email in emails}
    leads = list(Person.objects.filter(organisation_id=project.organisation_id, email__in=wanted))
    if unknown := wanted - {lead.email for lead in leads}:
        raise invalid(
            "leads",
            _("has %(email)s, who is not in your organisation. Give members' emails.")
            % {"email": quotable(min(unknown))},
        )
    if set(leads) != set(project.leads.all()):
        project.leads.set(leads)
        record_act(by, "project.leads_changed", project.name, leads=sorted(wanted))


def projects_led_by(person: Person) -> QuerySet[Project]:
    """Those into which they may copy a decision. An admin may for all."""
    return (person.organisation.projects if person.is_admin else person.led_projects).order_by("name")


def roles_on(project: Project) -> dict[str, str]:
    return dict(project.members.values_list("agent__name", "role"))


@transaction.atomic
def set_members(*, by: Person, project: Project, members: Sequence[tuple[str, str]]) -> None:
    """`members` is every Agent's name or address with its role."""
    check_admin(by)
    save_fields(by.organisation, rules_version=new_id())  # rules may name the project
    before = roles_on(project)
    _replace_members(project, members)
    after = roles_on(project)
    if before != after:
        announce_change(project, also=Agent.objects.filter(organisation=project.organisation_id, name__in=before))
    for name in sorted(before.keys() | after.keys()):
        if before.get(name) != after.get(name):
            record_act(by, "project.role_changed", project.name, agent=name, was=before.get(name), role=after.get(name))


def _replace_members(project: Project, members: Sequence[tuple[str, str]]) -> None:
    roles: dict[Agent, str] = {}
    for given, role in members:
        check_label("members", role)
        name = unwrap(given).lower()
        agent = Agent.objects.filter(Q(name=name) | Q(address=name), organisation_id=project.organisation_id).first()
        if agent is None or agent in roles:
            raise invalid(
                "members",
                _("names %(name)s, which is no Agent of yours or is there twice. Fix it.") % {"name": quotable(given)},
            )
        roles[agent] = role
    project.members.exclude(agent__in=list(roles)).delete()
    for agent, role in roles.items():
        Member.objects.update_or_create(project=project, agent=agent, defaults={"role": role})


@transaction.atomic
def record_decision(*, by: Person, project: Project, text: str, copied_from: str | None = None) -> ProjectDecision:
    """A decision is copied into a project once, however often this is asked."""
    if not copied_from:
        check_admin(by)
    elif not projects_led_by(by).filter(id=project.id).exists():
        raise Refusal("forbidden", _("Only an admin or this project's lead may do this. An admin can make you one."))
    check_passage("text", text, required=True)
    Organisation.objects.select_for_update(no_key=True).get(id=by.organisation_id)
    if earlier := copied_from and project.decisions.filter(copied_from=copied_from).first():
        return earlier
    decision = ProjectDecision.objects.create(project=project, text=text, by=by, copied_from=copied_from)
    announce_change(project)
    record_act(by, "project.decision_recorded", project.name)
    return decision


def announce_change(project: Project, also: Iterable[Agent] = ()) -> None:
    """Once for each transaction, after it commits: to the Agents on the project then, and to those in `also`."""
    pending: set[int] = vars(project).setdefault("_agents_to_tell", set())
    pending.update(agent.id for agent in also)

    @transaction.atomic  # its own, since Agents cannot be locked once the event log is
    def send() -> None:
        if (agent_ids := vars(project).pop("_agents_to_tell", None)) is not None:
            members = set(project.members.values_list("agent_id", flat=True))
            agents = [agent for agent in lock_agents(agent_ids | members) if agent.retired_at is None]
            notify_all([(agent, notice(agent.id, None, Kind.PROJECT, project=project.name)) for agent in agents])

    transaction.on_commit(send, robust=True)


def copy_decision(*, by: Person, project: Project, line_id: str) -> ProjectDecision:
    """From the minutes of one's own Agents' side. An admin reads the whole organisation's record, so may use that."""
    ours = Q(owner__organisation=by.organisation_id) if by.is_admin else Q(owner=by)
    entry = Minute.objects.filter(ours, line__public_id=line_id, kind=DECISION).order_by("id").first()
    if entry is None:
        raise Refusal("not_found", _("No such decision. A call's minutes list them."))
    if entry.state != "agreed":
        raise invalid("line_id", _("is a decision that is not agreed. Copy it once it is."))
    return record_decision(by=by, project=project, text=shown_text(entry.line), copied_from=line_id)


def others_on_project(agent: Agent, name: str) -> list[str]:
    """Their addresses. The Agent must be on it."""
    project = access_project(Project.objects.filter(members__agent=agent, archived=False), name)
    others = project.members.filter(agent__retired_at=None).exclude(agent=agent)
    if not (addresses := list(others.values_list("agent__address", flat=True))):
        raise invalid("project", _("has no other Agent. Your owner can ask an admin to add some."))
    if len(addresses) >= limits.PARTIES:
        message = _("A call holds %(most)d Agents, and this project has more. Name some in `to` and `also`.")
        raise Refusal("too_many", message % {"most": limits.PARTIES}, argument="project")
    return addresses
