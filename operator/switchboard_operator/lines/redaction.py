"""Redact and send: a held line goes on without its secrets or any copy of them, and the original is erased."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import IO

from django.core.files.storage import default_storage
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import person_topic
from agents.models import Agent
from calls.content import Content
from calls.files.attachments import attach, detach, discard_unsent, listing
from calls.files.inspection import inspect_if_stale
from calls.files.uploads import begin_upload, contents_of_copy, store
from calls.items import notify
from calls.models import Artifact, File, Kind, Line
from core import limits
from core.checkpoints import scrub_log
from core.hub import hub
from core.inspection import Finding, FoundValues, Patterns, find_copies, inspect, redacted
from core.inspection.archives import is_archive
from core.inspection.files import inspect_file
from core.inspection.places import bars_redaction
from core.inspection.streams import deadline, find_spans, write_redacted
from core.refusals import Refusal
from core.saving import save_fields
from core.text import shorten
from switchboard_operator.models import Prompt
from switchboard_operator.prompts import findings_on

_BYTES_AT_ONCE = 10 * 2**20  # of files. A worker redacts more, so that no request runs out of time.
_COPY_LIFE = timedelta(minutes=30)  # if the server dies before the copy is on its line


@dataclass(frozen=True)
class Redaction:
    content: Content
    files: list[File]


def can_redact(prompt: Prompt) -> bool:
    return not any(map(bars_redaction, prompt.findings))


def takes_long(line: Line) -> bool:
    return sum(each["size"] for each in line.files or []) > _BYTES_AT_ONCE


def cannot_redact() -> Refusal:
    message = _("This line has an archive or a file that cannot be redacted. Drop the line, or send it as it is.")
    return Refusal("invalid_argument", message, argument="decision")


class _Redactor:
    """Every part first loses what the rules find in it. Only then are all the values known whose copies must go."""

    def __init__(self, patterns: Patterns) -> None:
        self._patterns, self._values = patterns, FoundValues()

    def findings(self, text: str, is_binary: bool = False) -> list[Finding]:
        return inspect(text, self._patterns, self._values, is_binary=is_binary)

    def copies(self, text: str, is_binary: bool = False) -> list[Finding]:
        return find_copies(text, self._values)

    def without_findings(self, text: str) -> str:
        return redacted(text, self.findings(text))

    def without_copies(self, text: str) -> str:
        return redacted(text, self.copies(text))


@contextlib.contextmanager
def prepared_redaction(prompt: Prompt, line: Line) -> Iterator[Redaction]:
    """Enter it before taking any lock, since a large file takes seconds. It leaves the line as it is.

    Afterwards, whichever of each original and its copy is on no line is deleted.
    """
    redactor = _Redactor(prompt.owner.organisation.patterns)
    content = Content.of(line).with_texts(redactor.without_findings)
    originals = sorted(line.attached.all(), key=lambda file: content.files.index(file.public_id))
    names = [redactor.without_findings(file.name) for file in originals]
    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(_without_findings(file, redactor)) for file in originals]
        content = replace(content.with_texts(redactor.without_copies), redacted=True)
        files = [
            _clean_file(prompt, file, shorten(redactor.without_copies(name), limits.LABEL), stream, redactor, stack)
            for file, name, stream in zip(originals, names, streams, strict=True)
        ]
        yield Redaction(content, files)


@contextlib.contextmanager
def _without_findings(file: File, redactor: _Redactor) -> Iterator[IO[bytes]]:
    inspect_if_stale(file)
    with default_storage.open(file.public_id) as original, tempfile.TemporaryFile() as stream:
        if not file.findings or is_archive(original):
            yield original
        else:
            write_redacted(original, find_spans(original, redactor.findings, deadline()), stream)
            yield stream


def _clean_file(
    prompt: Prompt, file: File, name: str, stream: IO[bytes], redactor: _Redactor, stack: contextlib.ExitStack
) -> File:
    """The file itself if nothing in it changes."""
    media_type = "" if redactor.copies(file.media_type) else file.media_type
    with tempfile.TemporaryFile() as clean:
        if is_archive(stream):
            _check_archive(prompt, file, stream, redactor)
            stream.seek(0)
            shutil.copyfileobj(stream, clean)
            has_copies = False
        else:
            has_copies = write_redacted(stream, find_spans(stream, redactor.copies, deadline()), clean)
        if not (file.findings or has_copies) and (name, media_type) == (file.name, file.media_type):
            return file
        copy = begin_upload(owner=file.owner, agent=file.agent, name=name, media_type=media_type)
        stack.callback(discard_unsent, [file.public_id, copy.public_id])
        save_fields(copy, delete_at=timezone.now() + _COPY_LIFE)
        return store(file=copy, stream=clean, contents=contents_of_copy(clean, file))


def _check_archive(prompt: Prompt, file: File, stream: IO[bytes], redactor: _Redactor) -> None:
    """An archive is never rewritten. One that holds a copy joins the prompt's findings, which ends its Redact."""
    places = [each for each in file.findings if "member" in each] or inspect_file(stream, redactor.copies).places
    if places:
        found = [{**place, "where": file.name, "file": file.public_id} for place in places[:5]]
        save_fields(prompt, findings=[*found, *prompt.findings][: limits.FINDINGS])
        hub.announce(person_topic(prompt.owner_id))
        raise cannot_redact()


def redact(line: Line, speaker: Agent, redaction: Redaction) -> None:
    """The caller holds the call's lock, and has checked that the line is still at the secret gate."""
    if line.files:
        detach(Line.objects.filter(id=line.id))
        attach(line, redaction.files)
    columns = redaction.content.as_columns()
    if artifact := redaction.content.artifact:
        Artifact.objects.filter(line=line).update(content=artifact.content)
        columns |= {name: shorten(columns[name], limits.LABEL) for name in ("artifact_name", "artifact_media_type")}
    save_fields(line, files=listing(redaction.files), **columns)
    if not line.person_id:
        notify(speaker, line.call_id, Kind.REDACTED, line_id=line.public_id, **findings_on([line.id]).get(line.id, {}))
    transaction.on_commit(scrub_log, robust=True)
