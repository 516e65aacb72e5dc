"""What the seals on a call cover. Stored rows depend on these lists, so a change to one needs a new seal version."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from accounts import chains
from accounts.leaving.seals import is_sealed
from calls.models import Call, Delivery, Line, MessageSeal, TitleSeal, Tombstone, TombstoneCount
from core.times import iso
from core.tokens import digest

TOMBSTONE_COLUMNS = (
    "organisation_id",
    "call_id",
    "cause",
    "title",
    "first_line_id",
    "last_line_id",
    "lines",
    "destroyed",
    "damaged",
    "remains",
)


def line_content(text: str, artifact: object, files: object) -> object:
    return [text, artifact, files] if files else [text, artifact]


class Delivered(NamedTuple):
    """The sealed values of one delivery, whether it is being made or checked."""

    call: str
    line_call_id: int | None
    line_id: int
    line: str
    said_at: str | None
    kind: str
    gate: str
    speaker_id: int | None
    sender: str
    guidance_version: int
    line_released_by_id: int | None
    text: str
    artifact_name: str
    artifact_media_type: str
    artifact_length: int
    artifact_content: str
    files: object
    delivery_speaker_id: int
    listener_id: int
    listener: str
    outcome: str
    asked: bool
    settled_at: str | None
    released_by_id: int | None
    person_id: int | None
    line_facts: object
    in_minutes: bool

    def facts(self) -> object:
        return [
            [self.call, self.line_call_id, self.line_id, self.line, self.said_at, self.kind, self.gate],
            [self.speaker_id, self.delivery_speaker_id, self.sender, self.guidance_version, self.line_released_by_id],
            [self.listener_id, self.listener, self.outcome, self.asked, self.settled_at, self.released_by_id],
            *self._additions(),
        ]

    def content(self) -> object:
        artifact = [self.artifact_name, self.artifact_media_type, self.artifact_length, digest(self.artifact_content)]
        return line_content(self.text, artifact, self.files)

    def as_version_1(self) -> object:
        return [
            [self.call, self.line_call_id, self.line_id, self.line, self.said_at, self.kind, self.gate],
            [self.speaker_id, self.sender, self.guidance_version, self.line_released_by_id, self.text],
            [self.artifact_name, self.artifact_media_type, digest(self.artifact_content)],
            [self.listener_id, self.listener, self.outcome, self.settled_at, self.released_by_id],
            *self._additions(),
            *([self.files] if self.files else []),
        ]

    def _additions(self) -> list[object]:
        """Nothing for a plain line, which keeps its seal. They still cannot be added to one unnoticed."""
        values: list[object] = [self.person_id, self.line_facts, self.in_minutes]
        return [values] if any(values) else []


def seal_delivery(call: Call, delivery: Delivery, listener_address: str) -> None:
    """Sets its link and seal, and the call's head. The caller holds the call's lock, and saves both."""
    line = delivery.line
    values = Delivered(
        call=call.public_id,
        line_call_id=line.call_id,
        line_id=line.id,
        line=line.public_id,
        said_at=iso(line.at),
        kind=line.kind,
        gate=line.gate,
        speaker_id=line.speaker_id,
        sender=line.sender,
        guidance_version=line.guidance_version,
        line_released_by_id=line.released_by_id,
        text=line.text,
        artifact_name=line.artifact_name,
        artifact_media_type=line.artifact_media_type,
        artifact_length=line.artifact_length,
        artifact_content=line.artifact.content if line.artifact_name else "",
        files=line.files,
        delivery_speaker_id=delivery.speaker_id,
        listener_id=delivery.listener_id,
        listener=listener_address,
        outcome=delivery.outcome,
        asked=delivery.asked,
        settled_at=iso(delivery.settled_at),
        released_by_id=delivery.released_by_id,
        person_id=line.person_id,
        line_facts=line.facts,
        in_minutes=line.in_minutes,
    )
    delivery.link = chains.extend(call, delivery, values.facts(), values.content())


def title_facts(call_id: str, host_id: int, created_at: str | None) -> object:
    return ["title", call_id, host_id, created_at]


def seal_title(call: Call) -> None:
    """An empty title is sealed too, so that none can be added later."""
    row = TitleSeal(call=call)
    chains.seal(row, title_facts(call.public_id, call.host_id, iso(call.created_at)), call.title)
    row.save(force_insert=True)


def message_facts(
    line_id: str, agent_id: int | None, person_id: int | None, call_id: int | None, at: str | None
) -> object:
    return ["message", line_id, agent_id, person_id, call_id, at]


def message_content(text: str, files: object) -> object:
    return [text, files] if files else text


def seal_message(line: Line) -> None:
    """Outside the call's chain, which other organisations can count. An event shows if the message is removed."""
    row = MessageSeal(line=line)
    facts = message_facts(line.public_id, line.written_for_id, line.person_id, line.call_id, iso(line.at))
    chains.seal(row, facts, message_content(line.text, line.files))
    row.save(force_insert=True)


def tombstone_facts(tombstone: Mapping[str, Any], at: str | None) -> object:
    return ["tombstone", at, *(tombstone[column] for column in TOMBSTONE_COLUMNS)]


def seal_tombstone(tombstone: Tombstone) -> None:
    """Outside the call's chain, whose length would tell the other organisations. The caller saves it."""
    chains.seal(tombstone, tombstone_facts(vars(tombstone), iso(tombstone.at)), None, link=tombstone.number)


def count_facts(count: TombstoneCount) -> object:
    return ["tombstones", count.organisation_id, count.numbered, count.unnumbered]


def is_true_count(count: TombstoneCount) -> bool:
    return is_sealed(count, count_facts(count), None) if count.seal else not count.numbered
