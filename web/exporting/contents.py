"""What an organisation's export holds. Columns are named one by one, so that no secret added later slips in."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from django.core.files.storage import default_storage
from django.db.models import F, QuerySet

from accounts.models import ALLOWANCES, Organisation, Person
from agents.models import Agent, Guidance
from calls.access import stays_beside
from calls.models import Artifact, Call, File, FileState, Gate, Line, Party, kept_by
from calls.verifying.reading import TEXTS_AT_ONCE, batches
from core.sizes import Json
from core.times import iso
from projects.models import Member, PolicyVersion, ProjectDecision
from web.audit.events import event_batches
from web.audit.names import Names
from web.audit.reads import audited_lines
from web.audit.rows import line_batches
from web.audit.titles import title_batches
from web.exporting.archive import Entry

_POLICY = [
    *("name", "code", "created_at", "external_calls", *ALLOWANCES, "require_two_factor", "require_sso"),
    *("review_outgoing", "max_hourly_line_budget", "patterns", "hold_uninspected_files"),
    *("retention_days", "legal_hold"),
]
_MEMBER = ["name", "email", "role", "is_active", "is_deactivated", "is_erased", "joined_at", *ALLOWANCES]
_AGENT = ["name", "address", "purpose", "guidance_version", "created_at", "suspended_at", "retired_at"]
_ARTIFACTS_AT_ONCE = 10


def entries_for(admin: Person, readme: str, language: str | None) -> Iterator[Entry]:
    organisation, names = admin.organisation, Names(admin.organisation)
    yield "README.txt", [readme.encode()]
    policy = {name: getattr(organisation, name) for name in _POLICY}
    policy["domains"] = list(organisation.domains.order_by("name").values("name", "proved_at"))
    policy["partners"] = list(
        organisation.partnerships.order_by("id").values(
            "url", "created_at", "ended_at", name=F("partner__name"), code=F("partner__code")
        )
    )
    yield "policy.json", [json.dumps(policy, indent=2, default=iso).encode()]

    in_projects = {"project__organisation": organisation}
    project, author = {"project_name": F("project__name")}, {"by_email": F("by__email")}
    kept = audited_lines(admin).exclude(gate=Gate.SECRET).filter(kept_by(organisation.id))
    tables = {
        "members": _rows(organisation.people.all(), *_MEMBER),
        "agents": _rows(organisation.agents.all(), *_AGENT, owner_email=F("owner__email")),
        "outsiders": _rows(
            Agent.objects.filter(organisation__home=organisation),
            *("kind", "name", "address", "created_at", "retired_at"),
            sponsor_email=F("sponsor__email"),
        ),
        "guidance": _rows(
            Guidance.objects.filter(agent__organisation=organisation),
            *("version", "text", "at"),
            address=F("agent__address"),
        ),
        "projects": _projects(organisation),
        "project-policies": _rows(
            PolicyVersion.objects.filter(**in_projects), "version", "text", "at", **project, **author
        ),
        "project-decisions": _rows(
            ProjectDecision.objects.filter(**in_projects), "text", "copied_from", "at", **project, **author
        ),
        "calls": _calls(names),
        "titles": title_batches(admin),
        "lines": line_batches(audited_lines(admin), names),
        "artifacts": _artifacts(kept),
        "events": event_batches(organisation.events.all(), names, language),
    }
    for name, rows in tables.items():
        yield f"{name}.jsonl", _as_lines(rows)
    yield from _files(File.objects.filter(state=FileState.STORED, lines__in=kept.filter(files__isnull=False)))


def _as_lines(rows: Iterable[list[Json]]) -> Iterator[bytes]:
    return ("".join(json.dumps(row, default=iso) + "\n" for row in batch).encode() for batch in rows)


def _rows(rows: QuerySet[Any], *columns: str, **named: Any) -> Iterator[list[Json]]:
    for batch in batches(rows.values("id", *columns, **named), "id", TEXTS_AT_ONCE):
        yield [{name: value for name, value in row.items() if name != "id"} for row in batch]


def _projects(organisation: Organisation) -> Iterator[list[Json]]:
    for batch in batches(organisation.projects.values("id", "name", "plan", "created_at"), "id", TEXTS_AT_ONCE):
        yield [
            {
                **{name: row[name] for name in ("name", "plan", "created_at")},
                "leads": sorted(Person.objects.filter(led_projects=row["id"]).values_list("email", flat=True)),
                "agents": list(Member.objects.filter(project=row["id"]).values("role", address=F("agent__address"))),
            }
            for row in batch
        ]


def _calls(names: Names) -> Iterator[list[Json]]:
    """Times are given only for our own Agents. An outsider is listed only if it was on the call with one of them."""
    ours = Party.objects.filter(agent__organisation=names.organisation)
    for batch in batches(Call.objects.filter(id__in=ours.values("call_id")).values("id", "public_id"), "id"):
        own = ours.filter(call_id__in=[row["id"] for row in batch]).order_by("id")
        stays, met = defaultdict(list), defaultdict(list)
        for call_id, address, joined, left in own.values_list("call_id", "agent__address", "joined_at", "left_at"):
            stays[call_id].append({"address": address, "joined_at": joined, "left_at": left})
        for call_id, address in stays_beside(own).order_by("id").values_list("call_id", "agent__address"):
            met[call_id].append(address)
        names.learn(address for addresses in met.values() for address in addresses)
        yield [
            {"id": row["public_id"], "stays": stays[row["id"]], "parties": names.listed(met[row["id"]])}
            for row in batch
        ]


def _artifacts(kept: QuerySet[Line]) -> Iterator[list[Json]]:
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
