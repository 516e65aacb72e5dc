"""What the seals on a call cover. Stored rows depend on these lists, so a change to one needs a new seal version."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any

from accounts import chains
from accounts.chains import is_sealed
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


# A delivery's sealed values go by these paths from `Delivery`, whether it is being made or checked.
_SPEAKER = ("line__speaker_id", "speaker_id", "line__sender", "line__guidance_version", "line__released_by_id")
_ARTIFACT = ("line__artifact_name", "line__artifact_media_type", "line__artifact_length")
_ADDITIONS = ("line__person_id", "line__facts", "line__in_minutes")
DELIVERY_COLUMNS = (
    *("line__call_id", "line_id", "line__public_id", "line__kind", "line__gate", "line__text", "line__files"),
    *("listener_id", "outcome", "asked", "released_by_id"),
    *_SPEAKER,
    *_ARTIFACT,
    *_ADDITIONS,
)
_read_columns = attrgetter(*(column.replace("__", ".") for column in DELIVERY_COLUMNS))
# Besides those, a row has `call`, `said` and `settled` as text, `listener__address` and `line__artifact__content`.
_LINE = ("call", "line__call_id", "line_id", "line__public_id", "said", "line__kind", "line__gate")
_LISTENER = ("listener_id", "listener__address", "outcome", "asked", "settled", "released_by_id")


def _values(row: Mapping[str, Any], columns: Iterable[str], less: str = "") -> list[object]:
    return [row[column] for column in columns if column != less]


def _additions(row: Mapping[str, Any]) -> list[object]:
    """Nothing for a plain line, which keeps its seal. They still cannot be added to one unnoticed."""
    return [values] if any(values := _values(row, _ADDITIONS)) else []


def delivery_facts(row: Mapping[str, Any]) -> object:
    return [_values(row, _LINE), _values(row, _SPEAKER), _values(row, _LISTENER), *_additions(row)]


def delivery_content(row: Mapping[str, Any]) -> object:
    artifact = [*_values(row, _ARTIFACT), digest(row["line__artifact__content"] or "")]
    return line_content(row["line__text"], artifact, row["line__files"])


def delivery_as_version_1(row: Mapping[str, Any]) -> object:
    return [
        _values(row, _LINE),
        [*_values(row, _SPEAKER, less="speaker_id"), row["line__text"]],
        [*_values(row, _ARTIFACT, less="line__artifact_length"), digest(row["line__artifact__content"] or "")],
        _values(row, _LISTENER, less="asked"),
        *_additions(row),
        *([row["line__files"]] if row["line__files"] else []),
    ]


def seal_delivery(call: Call, delivery: Delivery, listener_address: str) -> None:
    """Sets its link and seal, and the call's head. The caller holds the call's lock, and saves both."""
    line, row = delivery.line, dict(zip(DELIVERY_COLUMNS, _read_columns(delivery), strict=True))
    row |= {"call": call.public_id, "said": iso(line.at), "settled": iso(delivery.settled_at)}
    row["listener__address"] = listener_address
    row["line__artifact__content"] = line.artifact.content if line.artifact_name else ""
    delivery.link = chains.extend(call, delivery, delivery_facts(row), delivery_content(row))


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
