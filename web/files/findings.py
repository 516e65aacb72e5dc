"""Where a held line's secrets are, for its owner."""

import io
from dataclasses import dataclass
from itertools import groupby

from django.utils.translation import gettext as _

from calls.files.texts import text_of
from calls.models import Artifact, File, Gate, Line
from core.inspection import kind_in_words
from core.inspection.findings import UNINSPECTED, UNOPENED
from core.sizes import Json
from switchboard_operator.models import Prompt, PromptKind
from web.files.numbered_text import excerpts_of, marked

_READ_AT_ONCE = 512 * 1024  # bytes. The page asks for a larger file's excerpts afterwards, and only once.


@dataclass(frozen=True)
class Place:
    """A part of a line that has findings."""

    name: str
    findings: list[Json]
    excerpts: str = ""
    file: File | None = None
    is_artifact: bool = False

    @property
    def unread(self) -> str:
        """Why the file is held, if that is for what could not be read."""
        return {
            UNINSPECTED: _("its content is compressed, so it cannot be inspected. Your organisation holds such files."),
            UNOPENED: _("this archive is encrypted, damaged or too large, so it cannot be inspected."),
        }.get(self.findings[0]["kind"], "")

    @property
    def listed(self) -> list[Json]:
        return [each | {"kind": kind_in_words(each["kind"])} for each in self.findings[:5]]

    @property
    def unlisted(self) -> int:
        return len(self.findings) - len(self.listed)


def findings_in(findings: list[Json], where: str) -> list[Json]:
    """In a part of the line itself. A file may have any name, such as "text"."""
    return [each for each in findings if each["where"] == where and "file" not in each]


def artifact_findings(line: Line) -> list[Json]:
    held = Prompt.objects.filter(kind=PromptKind.SECRET, line=line).first() if line.gate == Gate.SECRET else None
    return findings_in(held.findings or [], "artifact") if held else []


def file_excerpts(file: File) -> str:
    if not file.encoding:
        return ""
    try:
        with text_of(file) as text:
            return excerpts_of(text, file.findings)
    except FileNotFoundError:  # the line was dropped a moment ago
        return ""


def _place_of(finding: Json) -> tuple[str | None, str, bool]:
    return finding.get("file"), finding["where"], finding["kind"] in (UNINSPECTED, UNOPENED)


def places_in(line: Line, findings: list[Json], files: list[File]) -> list[Place]:
    places, by_id = [], {file.public_id: file for file in files}
    labels = {
        "artifact.name": (_("The artifact's name"), line.artifact_name),
        "artifact.media_type": (_("The artifact's media type"), line.artifact_media_type),
    }
    for (file_id, where, _is_unread), run in groupby(findings, key=_place_of):
        found = list(run)
        if file_id:
            if file := by_id.get(file_id):
                places.append(Place(file.name, found, file_excerpts(file) if file.size <= _READ_AT_ONCE else "", file))
        elif where == "artifact":
            content = Artifact.objects.filter(line=line).values_list("content", flat=True).first() or ""
            excerpts = excerpts_of(io.StringIO(content, newline=""), found)
            places.append(Place(line.artifact_name, found, excerpts, is_artifact=True))
        elif where in labels:
            places.append(Place(labels[where][0], found, marked(labels[where][1], found)))
        else:
            places.append(Place(_("The message"), found))
    return places
