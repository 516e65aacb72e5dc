"""Makes lines of a service's answer. Inspecting and storing take time, so this runs before any lock is taken."""

import io
import threading
from dataclasses import dataclass

from django.conf import settings
from django.db import connection

from agents.models import Agent
from calls.content import Attachment, Content
from calls.files.uploads import begin_upload, check_quota_with_outsiders, examine, store, too_large
from calls.models import File
from core import limits
from core.refusals import Refusal
from core.sizes import Json
from federation.services.client import Part

_LONG_ANSWER = "answer.txt"
_MOST_FILES = 50
_storing = threading.Semaphore(2)  # senders have no share of the database's connections, so few may borrow one


@dataclass(frozen=True)
class Prepared:
    content: Content
    findings: list[Json]


def prepare(pieces: list[list[Part]], speaker: Agent) -> list[Prepared]:
    """One line, or more if it has more files than a line takes, or none if it is empty. Nothing is cut."""
    texts = ["\n".join(str(part.content) for part in parts if _is_plain(part)) for parts in pieces]
    text = "\n\n".join(dict.fromkeys(each for each in texts if each.strip()))  # a status often repeats the artifact
    attached = [part for parts in pieces for part in parts if not _is_plain(part)]
    if len(text) > limits.TEXT or "\x00" in text:
        text, attached = "", [Part(text, _LONG_ANSWER, "text/plain"), *attached]

    artifact = None
    if part := next(filter(_fits_an_artifact, attached), None):
        attached.remove(part)
        artifact = Attachment(_name_of(part), str(part.content), part.media_type[: limits.LABEL] or "text/plain")
    if len(attached) > _MOST_FILES:
        raise too_large()
    files = [_keep(part, speaker) for part in attached]

    lines = []
    while text or artifact or files:
        these, files = files[: limits.FILES_PER_LINE], files[limits.FILES_PER_LINE :]
        names = ", ".join(each.name for each in [artifact, *these] if each)
        content = Content(text or names, artifact, files=tuple(file.public_id for file in these))
        content.check()
        lines.append(Prepared(content, content.find_secrets(speaker.owner.organisation.patterns)))
        text, artifact = "", None
    return lines


def _is_plain(part: Part) -> bool:
    return isinstance(part.content, str) and not part.name


def _fits_an_artifact(part: Part) -> bool:
    if not isinstance(part.content, str) or not part.content.strip() or "\x00" in part.content:
        return False
    return len(part.content.encode()) <= limits.ARTIFACT_BYTES


def _name_of(part: Part) -> str:
    return part.name.strip()[-limits.LABEL :] or "file"


def _keep(part: Part, speaker: Agent) -> File:
    """As an unsent file, which the clean-up deletes if the worker dies before the line is said."""
    content = part.content.encode() if isinstance(part.content, str) else part.content
    if len(content) > settings.FILE_BYTES:
        raise too_large()
    home_id = speaker.owner.organisation.home_id
    assert home_id
    with _storing:
        try:
            check_quota_with_outsiders(home_id, len(content))
            file, stream = _begin(part, speaker), io.BytesIO(content)
            return store(file=file, stream=stream, contents=examine(stream, file))
        finally:
            connection.close()


def _begin(part: Part, speaker: Agent) -> File:
    """A name or a type that cannot be used costs the file only that."""
    for name, media_type in ((_name_of(part), part.media_type), (_name_of(part), "")):
        try:
            return begin_upload(owner=speaker.owner, agent=speaker, name=name, media_type=media_type)
        except Refusal as refusal:
            if "argument" not in refusal.details:
                raise
    return begin_upload(owner=speaker.owner, agent=speaker, name="file")
