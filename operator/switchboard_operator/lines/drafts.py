"""A line before it is said, and the checks on it."""

from dataclasses import dataclass

from django.utils.functional import cached_property
from django.utils.translation import gettext as _

from agents.matching import named_exactly
from agents.models import Agent
from calls.access import directory_of
from calls.locks import LockedCall
from calls.minutes import TASK, find_entry
from core import limits
from core.database import leave_quick_thread
from core.inspection import Patterns, inspect
from core.inspection.places import locate
from core.refusals import Refusal, invalid
from core.sizes import Json
from core.text import check_storable, check_text, quotable
from core.tokens import keyed_hash


@dataclass(frozen=True)
class Attachment:
    name: str
    content: str
    media_type: str = "text/plain"


@dataclass(frozen=True)
class Draft:
    text: str
    artifact: Attachment | None = None
    attention: tuple[str, ...] = ()  # names or addresses
    kind: str | None = None  # of a new entry in the minutes
    about: str | None = None  # the id of an entry, to which it gives `state`
    state: str | None = None
    files: tuple[str, ...] = ()  # their ids
    # For a line from a partner's server, which has named it, and where its owner may have redacted it.
    line_id: str | None = None
    is_redacted: bool = False

    @property
    def parts(self) -> dict[str, str]:
        """Its texts, each under the name by which a finding says where it is."""
        if not (artifact := self.artifact):
            return {"text": self.text}
        labels = {"artifact.name": artifact.name, "artifact.media_type": artifact.media_type}
        return {"text": self.text, **labels, "artifact": artifact.content}

    @cached_property
    def fingerprint(self) -> str:
        # Keyed, because it outlives an erased secret.
        marks = [self.attention, self.kind, self.about, self.state]
        return keyed_hash("line", list(self.parts.values()), *([marks] if any(marks) else []), *self.files)

    def find_secrets(self, patterns: Patterns) -> list[Json]:
        """In its texts. Its files were inspected when they were uploaded."""
        parts = self.parts.items()
        return [place for where, text in parts for place in locate(text, inspect(text, patterns), where)]

    def check(self) -> None:
        check_text("text", self.text, most=limits.TEXT, required=True, advice="Send long material as an `artifact`.")
        if self.artifact:
            check_text("artifact.name", self.artifact.name, most=limits.LABEL, required=True)
            check_text("artifact.media_type", self.artifact.media_type, most=limits.LABEL)
            content = self.artifact.content
            check_storable("artifact.content", content)
            if len(content.encode()) > limits.ARTIFACT_BYTES:
                message = "`artifact.content` is over 256 KiB. Split it over several lines' artifacts."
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
            raise invalid("attention", f"takes up to {limits.PARTIES} names. Name only Agents on the call.")
        if self.kind and self.about:
            raise invalid("kind", "begins an entry, and `about` moves one. Pass only one of them.")
        if bool(self.about) != bool(self.state):
            raise invalid("state" if self.about else "about", "is needed too: `about` and `state` go together.")

    def facts_on(self, locked: LockedCall, speaker: Agent, to: Agent | None = None) -> Json:
        """What is stored beside the text, checked against the call as it is now."""
        others = locked.others(speaker)
        meant = [_listener_called(speaker, name, others) for name in self.attention]
        if to and not meant and (len(others) > 1 or self.kind == TASK):  # with one listener, `to` says nothing new
            meant = [to]
        attention = list(dict.fromkeys(agent.address for agent in meant))
        if self.kind == TASK and len(attention) != 1:
            raise invalid("attention", _("must name the one Agent that a task is for."))
        if self.about and self.state:
            _check_move(locked, speaker, self.about, self.state)
        given: Json = {"attention": attention, "kind": self.kind, "about": self.about, "state": self.state}
        given["redacted"] = self.is_redacted
        return {name: value for name, value in given.items() if value}


def _listener_called(speaker: Agent, name: str, listeners: list[Agent]) -> Agent:
    exact = named_exactly(name, listeners)
    if len(exact) == 1 and ("@" in name or exact[0].organisation_id == speaker.organisation_id):
        return exact[0]
    leave_quick_thread()
    among = Agent.objects.filter(id__in=[each.id for each in listeners]).select_related("owner")
    if listener := directory_of(speaker).identify(name, among):
        return listener
    raise invalid(
        "attention",
        _("has %(name)s, who is not another Agent on this call. Name one that is.") % {"name": quotable(name)},
    )


def _check_move(locked: LockedCall, speaker: Agent, about: str, state: str) -> None:
    leave_quick_thread()
    entry = find_entry(speaker, locked.call.id, about)
    if entry is None:
        raise Refusal("not_found", _("`about` is no decision or task of this call. Its minutes have their ids."))
    if state not in (allowed := entry.states_open_to(speaker.address)):
        advice = (
            _("You may set: %(states)s.") % {"states": ", ".join(allowed)} if allowed else _("You may not move it.")
        )
        problem = _("cannot be %(state)s from you on this %(kind)s, which is %(now)s.")
        raise invalid("state", problem % {"state": state, "kind": entry.kind, "now": entry.state} + f" {advice}")
