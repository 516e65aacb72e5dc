"""Redact and send: a held line goes on without its secrets, and the original is erased."""

import tempfile
from dataclasses import dataclass

from django.db import transaction
from django.utils.translation import gettext as _

from agents.models import Agent
from calls.files.attaching import attach, detach, listing
from calls.files.texts import write_redacted
from calls.files.uploads import begin_upload, examine, store
from calls.items import notify
from calls.models import Artifact, File, Kind, Line
from core import limits
from core.checkpoints import scrub_log
from core.inspection import inspect, redacted
from core.inspection.findings import UNINSPECTED
from core.refusals import invalid
from core.saving import save_fields
from core.text import shorten
from switchboard_operator.models import Prompt
from switchboard_operator.prompting.prompts import findings_on


@dataclass(frozen=True)
class Redaction:
    columns: dict[str, object]
    artifact: str | None
    files: list[File]


def can_redact(prompt: Prompt) -> bool:
    return all(each["kind"] != UNINSPECTED for each in prompt.findings)


def prepare_redaction(prompt: Prompt, line: Line) -> Redaction:
    """Call it before taking any lock, since a large file takes seconds. It leaves the line as it is."""
    if not can_redact(prompt):
        raise invalid("decision", _("cannot be redact, since a file here cannot be inspected. Pass allow or deny."))

    def clean(text: str) -> str:
        return redacted(text, inspect(text, prompt.owner.organisation.patterns))

    columns: dict[str, object] = {"text": clean(line.text), "facts": {**(line.facts or {}), "redacted": True}}
    artifact = Artifact.objects.filter(line=line).values_list("content", flat=True).first()
    if artifact is not None:
        artifact = clean(artifact)
        columns["artifact_name"] = shorten(clean(line.artifact_name), limits.LABEL)
        columns["artifact_media_type"] = shorten(clean(line.artifact_media_type), limits.LABEL)
        columns["artifact_length"] = len(artifact)
    order = [each["id"] for each in line.files or []]
    originals = sorted(line.attached.all(), key=lambda file: order.index(file.public_id))
    return Redaction(columns, artifact, [_clean_copy(file) if file.findings else file for file in originals])


def _clean_copy(file: File) -> File:
    """Unsent until the decision commits, so it is cleaned up if that fails."""
    with tempfile.TemporaryFile() as stream:
        write_redacted(file, stream)
        copy = begin_upload(owner=file.owner, agent=file.agent, name=file.name, media_type=file.media_type)
        return store(file=copy, stream=stream, contents=examine(stream, copy))


def redact(line: Line, speaker: Agent, redaction: Redaction) -> None:
    """The caller holds the call's lock, and has checked that the line is still at the secret gate."""
    if line.files:
        detach(Line.objects.filter(id=line.id))
        attach(line, redaction.files)
    if redaction.artifact is not None:
        Artifact.objects.filter(line=line).update(content=redaction.artifact)
    save_fields(line, files=listing(redaction.files), **redaction.columns)
    if not line.person_id:
        notify(speaker, line.call_id, Kind.REDACTED, line_id=line.public_id, **findings_on([line.id]).get(line.id, {}))
    transaction.on_commit(scrub_log, robust=True)
