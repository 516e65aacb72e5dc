"""The record. Foreign keys that no query starts from have no index, since each one slows every line."""

from calls.models.calls import Call, Party, Permission, Ring, RingState, Status, TitleSeal
from calls.models.deliveries import Delivery, Outcome
from calls.models.files import File, FileState
from calls.models.lines import AWAITS_INDEX, WRITTEN_BY_SOMEONE, Artifact, Gate, Kind, Line, MessageSeal, SearchBlock
from calls.models.reading import Handing, Item, Monitor, Progress

__all__ = [
    "AWAITS_INDEX",
    "WRITTEN_BY_SOMEONE",
    "Artifact",
    "Call",
    "Delivery",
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
    "Ring",
    "RingState",
    "SearchBlock",
    "Status",
    "TitleSeal",
]
