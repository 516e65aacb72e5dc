"""What an organisation's export holds. Columns are named one by one, so that no secret added later slips in."""

import json
import re
from collections.abc import Iterable, Iterator

from django.core.files.storage import default_storage
from django.db.models import F, QuerySet

from accounts.models import ALLOWANCES, Organisation, Person
from calls.export_rows import Rows
from calls.models import Artifact, File, FileState, Gate, Line, kept_by
from calls.verification.reading import TEXTS_AT_ONCE, batches
from core.hooks import Hook
from core.sizes import Json
from core.times import iso
from membership.sign_in.models import Provider
from privacy.export.tables import agent_tables, call_tables, people_tables
from projects.models import Member

Entry = tuple[str, Iterable[bytes]]  # its path, and its content

# Integrations add to the policy and to the tables.
exporting: Hook[[Organisation, Json, dict[str, Rows]]] = Hook()

_POLICY = [
    *("name", "code", "created_at", "external_calls", *ALLOWANCES, "require_two_factor", "require_sso"),
    *("review_outgoing", "max_hourly_line_budget", "patterns", "hold_uninspected_files"),
    *("retention_days", "retention_starts_at", "retention_paused", "legal_hold"),
]
_ARTIFACTS_AT_ONCE = 10


def export_entries(admin: Person, lines: QuerySet[Line], audit_tables: dict[str, Rows]) -> Iterator[Entry]:
    """The door passes the `lines` that its audit lists, and the tables that it words as its pages do."""
    organisation = admin.organisation
    kept, policy = lines.exclude(gate=Gate.SECRET).filter(kept_by(organisation.id)), _policy(organisation)
    tables = {**people_tables(admin), **agent_tables(admin), **call_tables(admin), **audit_tables}
    tables |= {"projects": _projects(organisation), "artifacts": _artifacts(kept)}
    exporting(organisation, policy, tables)
    yield "policy.json", [json.dumps(policy, indent=2, default=iso).encode()]
    for name, rows in tables.items():
        yield f"{name}.jsonl", _as_lines(rows)
    yield from _files(File.objects.filter(state=FileState.STORED, lines__in=kept.filter(files__isnull=False)))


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
    for batch in batches(organisation.projects.values("id", "name", "plan", "created_at"), "id", TEXTS_AT_ONCE):
        yield [
            {
                **{name: row[name] for name in ("name", "plan", "created_at")},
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
