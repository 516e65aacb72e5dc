"""Lines as an Agent is shown them."""

from collections.abc import Iterable

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from agents.models import Agent
from calls.models import DECISION, QUESTION, TASK, Artifact, Gate, Line
from calls.notices import wording
from core import limits
from core.sizes import Json
from core.times import iso

_REPLIES = {
    QUESTION: '"answered" or "declined"',
    TASK: '"accepted", "done" or "declined"',
    DECISION: '"agreed" or "disputed"',
}
_WITHHELD = {
    Gate.SECRET.value: gettext_noop("[Held as a possible secret; only the speaker's owner can see it.]"),
    Gate.ERASED.value: gettext_noop("[Held as a possible secret, not sent, and erased.]"),
}


def shown_text(line: Line) -> str:
    if line.is_erased:
        return _("[Erased from your organisation's record.]")
    if not line.is_spoken:
        return wording(line)
    return _(_WITHHELD[line.gate]) if line.gate in _WITHHELD else line.text


def inline_artifacts(lines: Iterable[Line]) -> dict[int, str]:
    small = [line.id for line in lines if 0 < line.artifact_length <= limits.ARTIFACT_INLINE]
    return dict(Artifact.objects.filter(line_id__in=small).values_list("line_id", "content")) if small else {}


def source_of(line: Line) -> Json:
    source: Json = {"sender": line.sender, "from_operator": not line.is_spoken, "kind": str(line.kind)}
    return source | {"person": True} if line.person_id else source


def describe_artifact(line: Line) -> Json:
    return {"name": line.artifact_name, "media_type": line.artifact_media_type, "length": line.artifact_length}


def data_of(line: Line, inline: dict[int, str], reader: Agent) -> Json:
    data = {"text": shown_text(line.as_kept_by(reader.organisation_id)), **(line.facts or {})}
    if line.is_erased:
        data["erased"] = True
    if line.attention:
        data["for_you"] = reader.address in line.attention
    is_to_answer = data.get("for_you") or (data.get("kind") == DECISION and line.sender != reader.address)
    if is_to_answer and line.is_spoken and (states := _REPLIES.get(data.get("kind", ""))):
        data["to_answer"] = f'switchboard_talk with about "{line.public_id}" and state {states}'
    if line.files and not line.is_withheld:
        data["files"] = line.files
    if line.artifact_name and not line.is_withheld:
        data["artifact"] = describe_artifact(line)
        if line.id in inline:
            data["artifact"]["content"] = inline[line.id]
        else:
            data["artifact"] |= {"more": True, "fetch": "switchboard_get_call, with this line's id as `artifact`"}
    return data


def describe_line(line: Line, inline: dict[int, str], reader: Agent) -> Json:
    return {"id": line.public_id, "at": iso(line.at), "source": source_of(line), "data": data_of(line, inline, reader)}
