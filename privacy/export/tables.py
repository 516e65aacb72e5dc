"""The export's plain tables. Columns are named one by one, so that no secret added later slips in."""

from itertools import chain

from allauth.mfa.models import Authenticator
from django.contrib.admin.models import LogEntry

from accounts.models import ALLOWANCES, Block, Contact, Person, PersonalToken
from agents.models import Agent, App, Guidance
from calls.export_rows import Rows, rows_of, with_hosts
from calls.models import Item, Kind, Line, Permission, Ring, Tombstone
from federation.guests.models import Guest
from federation.services.models import Service
from membership.scim.models import ScimUser
from privacy.erasure.requests import requests_from, requests_to
from projects.models import PolicyVersion, ProjectDecision
from switchboard_operator.models import Prompt, PromptKind


def people_tables(admin: Person) -> dict[str, Rows]:
    organisation = admin.organisation
    theirs, owned = {"person__organisation": organisation}, {"owner__organisation": organisation}
    whose = "person__email"
    return {
        "members": rows_of(
            organisation.people.all(),
            *("name", "email", "role", "is_active", "is_deactivated", "is_erased", "joined_at", *ALLOWANCES),
            *("email_is_verified", "last_login", "language", "time_zone", "notify_by_email"),
        ),
        "invitations": rows_of(
            organisation.invitations.all(),
            *("email", "name", "role", "expires_at", "accepted_at"),
            by_email="invited_by__email",
        ),
        "contacts": rows_of(
            Contact.objects.filter(**theirs),
            *("auto_answer", "created_at"),
            owner_email=whose,
            name="other__name",
            organisation="other__organisation__name",
        ),
        "blocks": rows_of(
            Block.objects.filter(**theirs), "address", "created_at", owner_email=whose, name="blocked__name"
        ),
        "apps": rows_of(
            App.objects.filter(**owned),
            *("name", "product", "created_at", "first_used_at", "revoked_at"),
            id="public_id",
            owner_email="owner__email",
        ),
        "api-tokens": rows_of(
            PersonalToken.objects.filter(**theirs), "name", "scope", "created_at", "expires_at", owner_email=whose
        ),
        "two-factor": rows_of(
            Authenticator.objects.filter(user__organisation=organisation),
            *("type", "created_at", "last_used_at"),
            owner_email="user__email",
        ),
        "scim-users": rows_of(
            ScimUser.objects.filter(organisation=organisation),
            *("user_name", "external_id", "attributes", "modified_at"),
            email=whose,
        ),
        "admin-history": rows_of(
            # A superuser's names other organisations.
            LogEntry.objects.filter(user__organisation=organisation, user__is_superuser=False),
            at="action_time",
            by_email="user__email",
            kind="content_type__model",
            subject="object_repr",
            change="change_message",
        ),
    }


def agent_tables(admin: Person) -> dict[str, Rows]:
    organisation = admin.organisation
    in_projects = {"project__organisation": organisation}
    authored = {"project_name": "project__name", "by_email": "by__email"}
    return {
        "agents": rows_of(
            organisation.agents.all(),
            *("name", "address", "purpose", "guidance_version", "created_at", "suspended_at", "retired_at"),
            *("auto_answer", "review_outgoing", "listed"),
            owner_email="owner__email",
        ),
        "outsiders": rows_of(
            Agent.objects.filter(organisation__home=organisation),
            *("kind", "name", "address", "created_at", "retired_at"),
            sponsor_email="sponsor__email",
        ),
        "guests": rows_of(
            Guest.objects.filter(agent__organisation=organisation),
            "created_at",
            name="outsider__owner__name",
            address="outsider__address",
            agent="agent__address",
        ),
        "services": with_hosts(
            rows_of(
                Service.objects.filter(organisation=organisation),
                *("name", "created_at"),
                address="agent__address",
                host="url",
            )
        ),
        "guidance": rows_of(
            Guidance.objects.filter(agent__organisation=organisation), "version", "text", "at", address="agent__address"
        ),
        "project-policies": rows_of(PolicyVersion.objects.filter(**in_projects), "version", "text", "at", **authored),
        "project-decisions": rows_of(
            ProjectDecision.objects.filter(**in_projects), "text", "copied_from", "at", **authored
        ),
    }


def call_tables(admin: Person) -> dict[str, Rows]:
    """Only this side's decisions. A ring's state is left out, since it would tell whether an address exists."""
    organisation, call = admin.organisation, {"call_id": "call__public_id"}
    prompts = Prompt.objects.filter(owner__organisation=organisation)
    answer = ("state", "decision", "note", "created_at", "closed_at")
    asked = {"id": "public_id", "owner_email": "owner__email", "agent": "agent__address", **call}
    request = {"id": "public_id", "line_id": "line__public_id"}
    notices = Line.objects.filter(written_for__organisation=organisation).exclude(kind=Kind.MESSAGE)
    return {
        "questions": rows_of(prompts.filter(kind=PromptKind.QUESTION), "text", "options", "choice", *answer, **asked),
        "prompts": rows_of(
            prompts.exclude(kind=PromptKind.QUESTION),
            *("kind", *answer),
            **asked,
            asker="asker__address",
            line_id="line__public_id",
        ),
        "rings": rows_of(
            Ring.objects.filter(caller__organisation=organisation),
            *("address", "created_at"),
            caller="caller__address",
            **call,
        ),
        "permissions": rows_of(
            Permission.objects.filter(listener__organisation=organisation),
            listener="listener__address",
            speaker="speaker__address",
            **call,
        ),
        "receipts": rows_of(
            Item.objects.filter(agent__organisation=organisation, first_handed_at__isnull=False),
            agent="agent__address",
            line_id="line__public_id",
            read_at="first_handed_at",
        ),
        "notices": _without_findings(
            rows_of(notices, "kind", "at", "facts", id="public_id", agent="written_for__address", **call)
        ),
        "erasures": rows_of(
            Tombstone.objects.filter(organisation=organisation), "number", "at", "cause", "title", **call
        ),
        "erasure-requests": chain(
            rows_of(requests_to(admin), "state", "created_at", "closed_at", **request, asked_by="asker__name"),
            rows_of(requests_from(admin), "state", "created_at", "closed_at", **request, asked_of="holder__name"),
        ),
    }


def _without_findings(notices: Rows) -> Rows:
    """They describe secrets."""
    for batch in notices:
        for row in batch:
            (row["facts"] or {}).pop("findings", None)
        yield batch
