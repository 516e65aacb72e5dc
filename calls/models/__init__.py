"""The record. Foreign keys that no query starts from have no index, since each one slows every line."""

from calls.models.calls import Call, Party, Permission, Ring, RingState, Status, TitleSeal
from calls.models.deliveries import Delivery, Outcome
from calls.models.erasures import (
    Cause,
    ErasureRequest,
    RequestState,
    RetentionCursor,
    TitleFate,
    Tombstone,
    TombstoneCount,
)
from calls.models.files import Coverage, File, FileState
from calls.models.lines import (
    AWAITS_INDEX,
    DESTROYED,
    EVERY_RECORD,
    WRITTEN_BY_SOMEONE,
    Artifact,
    Gate,
    Kind,
    Line,
    MessageSeal,
    SearchBlock,
    kept_by,
)
from calls.models.reading import Handing, Item, Monitor, Progress

__all__ = [
    "AWAITS_INDEX",
    "DESTROYED",
    "EVERY_RECORD",
    "WRITTEN_BY_SOMEONE",
    "Artifact",
    "Call",
    "Cause",
    "Coverage",
    "Delivery",
    "ErasureRequest",
    "File",
    "FileState",
    "Gate",
    "Handing",
    "Item",
    "Kind",
    "Line",
    "MessageSeal",
    "Monitor",
    "Outcome",
    "Party",
    "Permission",
    "Progress",
    "RequestState",
    "RetentionCursor",
    "Ring",
    "RingState",
    "SearchBlock",
    "Status",
    "TitleFate",
    "TitleSeal",
    "Tombstone",
    "TombstoneCount",
    "kept_by",
]
