"""What an organisation's export holds. Columns are named one by one, so that no secret added later slips in."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from allauth.mfa.models import Authenticator
from django.contrib.admin.models import LogEntry
from django.core.files.storage import default_storage
from django.db.models import F, QuerySet

from accounts.models import ALLOWANCES, Block, Contact, Organisation, Person, PersonalToken
from agents.models import Agent, App, Guidance
from calls.export_rows import Rows, rows_of, with_hosts
from calls.models import (
    Artifact,
    File,
    FileState,
    Gate,
    HostReport,
    Item,
    Kind,
    Line,
    Permission,
    Ring,
    Tombstone,
    kept_by,
)
from calls.verification.reading import TEXTS_AT_ONCE, batches
from core.hooks import Hook
from core.sizes import Json
from core.times import iso
from federation.guests.models import Guest
from federation.services.models import Service
from membership.scim.models import ScimUser
from membership.sign_in.models import Provider
from privacy.erasure.requests import requests_from, requests_to
from projects.models import Member, PolicyVersion, ProjectDecision
from switchboard_operator.models import Prompt, PromptKind
from switchboard_operator.rules.parties import PartyNames
from switchboard_operator.rules.sentences import describe_rule
from switchboard_operator.rules.settings import REVIEW_OUTGOING

Entry = tuple[str, Iterable[bytes]]  # its path, and its content
# Integrations add to the policy and to the tables.
exporting: Hook[[Organisation, Json, dict[str, Rows]]] = Hook()
_POLICY = [
    *("name", "code", "created_at", "external_calls", *ALLOWANCES, "require_two_factor", "require_sso"),
    *("max_hourly_line_budget", "patterns", "hold_uninspected_files"),
    *("retention_days", "retention_starts_at", "retention_paused", "legal_hold"),
]
_ARTIFACTS_AT_ONCE = 10


def export_entries(admin: Person, lines: QuerySet[Line], audit_tables: dict[str, Rows]) -> Iterator[Entry]:
    """The door passes the `lines` that its audit lists, and the tables that it words as its pages do."""
    organisation = admin.organisation
    kept, policy = lines.exclude(gate=Gate.SECRET).filter(kept_by(organisation.id)), _policy(organisation)
    tables = {**_people_tables(admin), **_agent_tables(admin), **_call_tables(admin), **audit_tables}
    tables |= {"projects": _projects(organisation), "artifacts": _artifacts(kept), "rules": _rules(organisation)}
    policy["review_outgoing"] = REVIEW_OUTGOING.read(organisation)
    exporting(organisation, policy, tables)
    yield "policy.json", [json.dumps(policy, indent=2, default=iso).encode()]
    for name, rows in tables.items():
        yield f"{name}.jsonl", _as_lines(rows)
    yield from _files(File.objects.filter(state=FileState.STORED, lines__in=kept.filter(files__isnull=False)))


def _people_tables(admin: Person) -> dict[str, Rows]:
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
            "created_at",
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


def _rules(organisation: Organisation) -> Rows:
    names = PartyNames(rules := organisation.rules.select_related("owner").order_by("id"))
    yield [
        describe_rule(rule, names)
        | {"created_at": rule.created_at, "removed_at": rule.removed_at, "owner_email": rule.owner and rule.owner.email}
        for rule in rules
    ]


def _agent_tables(admin: Person) -> dict[str, Rows]:
    organisation = admin.organisation
    in_projects = {"project__organisation": organisation}
    authored = {"project_name": "project__name", "by_email": "by__email"}
    return {
        "agents": rows_of(
            organisation.agents.all(),
            *("name", "address", "purpose", "guidance_version", "created_at", "suspended_at", "retired_at"),
            *("listed", "always_on"),
            owner_email="owner__email",
        ),
        "host-reports": rows_of(
            HostReport.objects.filter(agent__organisation=organisation),
            *("at", "is_failure", "text"),
            agent="agent__address",
            line_id="line__public_id",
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


def _call_tables(admin: Person) -> dict[str, Rows]:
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


def _as_lines(rows: Iterable[list[Json]]) -> Iterator[bytes]:
    return ("".join(json.dumps(row, default=iso) + "\n" for row in batch).encode() for batch in rows)


def _policy(organisation: Organisation) -> Json:
    partners = organisation.partnerships.order_by("id")
    return {
        **{name: getattr(organisation, name) for name in _POLICY},
        "domains": list(organisation.domains.order_by("name").values("name", "proved_at")),
        "partners": list(
            partners.values("url", "created_at", "ended_at", name=F("partner__name"), code=F("partner__code"))
        ),
        "single_sign_on": Provider.objects.filter(organisation=organisation).values("issuer", "client_id").first(),
    }


def _projects(organisation: Organisation) -> Rows:
    for batch in batches(
        organisation.projects.values("id", "name", "plan", "archived", "created_at"), "id", TEXTS_AT_ONCE
    ):
        yield [
            {
                **{name: row[name] for name in ("name", "plan", "archived", "created_at")},
                "leads": sorted(Person.objects.filter(led_projects=row["id"]).values_list("email", flat=True)),
                "agents": list(Member.objects.filter(project=row["id"]).values("role", address=F("agent__address"))),
            }
            for row in batch
        ]


def _artifacts(kept: QuerySet[Line]) -> Rows:
    for batch in batches(kept.filter(artifact__isnull=False).values("id"), "id"):
        stored = Artifact.objects.filter(line_id__in=[row["id"] for row in batch])
        columns = ("line_id", "line__public_id", "line__artifact_name", "line__artifact_media_type", "content")
        for rows in batches(stored.values(*columns), "line_id", _ARTIFACTS_AT_ONCE):
            keys = ("line_id", "name", "media_type", "content")
            yield [dict(zip(keys, (row[each] for each in columns[1:]), strict=True)) for row in rows]


def _files(files: QuerySet[File]) -> Iterator[Entry]:
    found = files.values("id", "public_id", "name", "media_type", "size", "sha256").distinct()
    missing = set()
    for file in (row for batch in batches(found, "id") for row in batch):
        try:
            stream = default_storage.open(file["public_id"])
        except FileNotFoundError:
            missing.add(file["id"])
            continue
        with stream:
            yield _path_of(file), stream.chunks()

    def listed(file: Json) -> Json:
        about = {name: file[name] for name in ("name", "media_type", "size", "sha256")}
        return {"id": file["public_id"], **about, "path": None if file["id"] in missing else _path_of(file)}

    yield "files.jsonl", _as_lines(list(map(listed, batch)) for batch in batches(found, "id"))


def _path_of(file: Json) -> str:
    """An outsider may have chosen the name, so nothing is left in it that could lead out of the folder."""
    name = re.sub(r"[^\w.-]+", "_", file["name"])[-50:].rstrip(".")
    return f"files/{file['public_id']}-{name}"
