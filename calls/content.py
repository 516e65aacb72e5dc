"""What a line says, as one value that doors build and everything else carries whole.

To give lines a new field, add it to `Content`, and declare it where it is taken in: the `talk` tool, the owner's API
and the partners' schema. It is then stored in `Line.facts`, sealed, shown to listeners and sent to partners.
"""

from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass, fields, replace
from typing import Any, Self

from django.utils.functional import cached_property
from django.utils.translation import gettext as _

from calls.models import DECISION, TASK, Artifact, Line
from core import limits
from core.inspection import Patterns, inspect
from core.inspection.places import locate
from core.refusals import Refusal, invalid
from core.sizes import Json
from core.text import check_storable, check_text
from core.tokens import keyed_hash


@dataclass(frozen=True)
class Attachment:
    name: str
    content: str
    media_type: str = "text/plain"


@dataclass(frozen=True)
class Content:
    text: str
    artifact: Attachment | None = None
    files: tuple[str, ...] = ()  # their ids
    # The rest are its `facts`. They pass no secret gate, so free text belongs in `parts` and `with_texts` too.
    attention: tuple[str, ...] = ()  # names or addresses; only addresses once it is said
    kind: str | None = None  # of a new entry in the minutes
    due: str | None = None  # of a task
    replaces: str | None = None  # the id of an earlier decision
    about: str | None = None  # the id of a line that it replies to, or of an entry to which it gives `state`
    state: str | None = None
    answer: str | None = None  # set by the Operator: the id of the earlier line that a bare `answered` points to
    redacted: bool = False

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> Self:
        """From values whose types a door has checked. It leaves out nulls, and names that are no field."""
        values = {name: given[name] for name in _FIELDS if given.get(name) is not None}
        if "artifact" in values:
            values["artifact"] = Attachment(**values["artifact"])
        values |= {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
        return cls(**values)

    @classmethod
    def of(cls, line: Line) -> Self:
        given = {"text": line.text, "files": [file["id"] for file in line.files or []], **(line.facts or {})}
        if line.artifact_name:
            labels = {"name": line.artifact_name, "media_type": line.artifact_media_type}
            given["artifact"] = {**labels, "content": Artifact.objects.get(line=line).content}
        return cls.from_json(given)

    def as_json(self) -> Json:
        artifact = {"artifact": vars(self.artifact)} if self.artifact else {}
        return {"text": self.text, **artifact, "files": self.files, **self.facts}

    def as_columns(self) -> Json:
        """Of its `Line`. The artifact's content and the files have rows of their own."""
        artifact = self.artifact or Attachment("", "", "")
        return {
            "text": self.text,
            "artifact_name": artifact.name,
            "artifact_media_type": artifact.media_type,
            "artifact_length": len(artifact.content),
            "facts": self.facts or None,
            "in_minutes": bool(self.kind or self.state),
        }

    @property
    def facts(self) -> Json:
        return {name: value for name in _FACTS if (value := getattr(self, name))}

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.artifact or self.files)

    @property
    def parts(self) -> dict[str, str]:
        """Its texts, each under the name by which a finding says where it is."""
        if not (artifact := self.artifact):
            return {"text": self.text}
        labels = {"artifact.name": artifact.name, "artifact.media_type": artifact.media_type}
        return {"text": self.text, **labels, "artifact": artifact.content}

    def with_texts(self, change: Callable[[str], str]) -> Self:
        text, artifact = change(self.text), self.artifact and Attachment(*map(change, astuple(self.artifact)))
        return replace(self, text=text, artifact=artifact)

    @cached_property
    def fingerprint(self) -> str:
        """Keyed, because it outlives an erased secret. It is stored, so a newer fact counts only when it is set."""
        first = [getattr(self, name) for name in _FIRST_FACTS]
        newer = sorted(each for each in self.facts.items() if each[0] not in _FIRST_FACTS)
        return keyed_hash("line", list(self.parts.values()), *([first] if any(first) else []), *self.files, *newer)

    def find_secrets(self, patterns: Patterns) -> list[Json]:
        """In its texts. Its files were inspected when they were uploaded."""
        parts = self.parts.items()
        return [place for where, text in parts for place in locate(text, inspect(text, patterns), where)]

    def check(self) -> None:
        advice = _("Send long material as an `artifact`.")
        check_text("text", self.text, most=limits.TEXT, required=not self.state, advice=advice)
        if self.artifact:
            check_text("artifact.name", self.artifact.name, most=limits.LABEL, required=True)
            check_text("artifact.media_type", self.artifact.media_type, most=limits.LABEL)
            content = self.artifact.content
            check_storable("artifact.content", content)
            if len(content.encode()) > limits.ARTIFACT_BYTES:
                message = _("`artifact.content` is over 256 KiB. Split it over several lines' artifacts.")
                raise Refusal("too_large", message, argument="artifact.content")
            check_text("artifact.content", content, most=limits.ARTIFACT_BYTES, required=True)
        if len(self.files) > limits.FILES_PER_LINE:
            raise invalid(
                "files",
                _("takes up to %(most)d ids. Send the others with another line.") % {"most": limits.FILES_PER_LINE},
            )
        for file_id in self.files:
            check_storable("files", file_id)
        if len(self.attention) > limits.PARTIES:
            problem = _("takes up to %(most)d names. Name only Agents on the call.")
            raise invalid("attention", problem % {"most": limits.PARTIES})
        if self.kind and self.state:
            raise invalid("kind", _("begins an entry, and `state` moves one. Pass only one of them."))
        if self.state and not self.about:
            raise invalid("about", _("is needed too: it names the entry that `state` moves."))
        if self.due and self.kind != TASK:
            raise invalid("due", _('is for a task. Pass `kind` "task", or leave it out.'))
        if self.replaces and self.kind != DECISION:
            raise invalid("replaces", _('is for a decision. Pass `kind` "decision", or leave it out.'))


_FIELDS = [field.name for field in fields(Content)]
_FACTS = [name for name in _FIELDS if name not in ("text", "artifact", "files")]
_FIRST_FACTS = ("attention", "kind", "about", "state")


def check_key_not_reused(earlier: Line, content: Content) -> None:
    """An erased line has no fingerprint, so anything with its key is a repeat."""
    if earlier.fingerprint and earlier.fingerprint != content.fingerprint:
        raise Refusal("key_reused", _("That `key` was used for a different line. Give each new line a new key."))
