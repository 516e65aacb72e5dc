"""What an organisation's export holds. Columns are named one by one, so that no secret added later slips in."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from django.core.files.storage import default_storage
from django.db.models import F, QuerySet

from accounts.models import ALLOWANCES, Organisation, Person
from calls.access import stays_beside
from calls.models import Artifact, Call, File, FileState, Gate, Line, Party, kept_by
from calls.verification.reading import TEXTS_AT_ONCE, batches
from core.sizes import Json
from core.times import iso
from integrations.slack.models import SlackApp
from membership.sign_in.models import Provider
from web.privacy.archive import Entry
from privacy.export.tables import agent_tables, call_tables, people_tables
from projects.models import Member
from web.audit.events import event_batches
from web.audit.names import Names
from web.audit.reads import audited_lines
from web.audit.rows import line_batches
from web.audit.titles import title_batches
from web.calls.transcript import view_of, with_parties

_POLICY = [
    *("name", "code", "created_at", "external_calls", *ALLOWANCES, "require_two_factor", "require_sso"),
    *("review_outgoing", "max_hourly_line_budget", "patterns", "hold_uninspected_files"),
    *("retention_days", "retention_starts_at", "retention_paused", "legal_hold"),
]
_ARTIFACTS_AT_ONCE = 10


def entries_for(admin: Person, readme: str, language: str | None) -> Iterator[Entry]:
    organisation, names = admin.organisation, Names(admin.organisation)
    yield "README.txt", [readme.encode()]
    yield "policy.json", [json.dumps(_policy(organisation), indent=2, default=iso).encode()]

    kept = audited_lines(admin).exclude(gate=Gate.SECRET).filter(kept_by(organisation.id))
    tables = {
        **people_tables(admin),
        **agent_tables(admin),
        **call_tables(admin),
        "projects": _projects(organisation),
        "calls": _calls(names),
        "minutes": _minutes(organisation),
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


def _policy(organisation: Organisation) -> Json:
    ours = {"organisation": organisation}
    partners = organisation.partnerships.order_by("id")
    return {
        **{name: getattr(organisation, name) for name in _POLICY},
        "domains": list(organisation.domains.order_by("name").values("name", "proved_at")),
        "partners": list(
            partners.values("url", "created_at", "ended_at", name=F("partner__name"), code=F("partner__code"))
        ),
        "single_sign_on": Provider.objects.filter(**ours).values("issuer", "client_id").first(),
        "slack": SlackApp.objects.filter(**ours).values("team_id", "team_name").first(),
    }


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


def _minutes(organisation: Organisation) -> Iterator[list[Json]]:
    """Of each call, as its page in Audit has them."""
    ours = Party.objects.filter(agent__organisation=organisation)
    with_minutes = Line.objects.filter(in_minutes=True, call_id__in=ours.values("call_id")).values("call_id")
    for batch in batches(Call.objects.filter(id__in=with_minutes).values("id"), "id", TEXTS_AT_ONCE):
        for call in with_parties(Call.objects.filter(id__in=[row["id"] for row in batch])).order_by("id"):
            yield [
                entry.as_json() | {"call_id": call.public_id, "at": entry.line.at, "answers": entry.answers}
                for entry in view_of(call, organisation_id=organisation.id).minutes()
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
