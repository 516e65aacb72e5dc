"""What a tool returns in place of a reply when it may have to wait. The dispatcher parks between looks."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import datetime

from agents.models import Binding
from core import limits
from core.sizes import Json


@dataclass(slots=True)
class Wait(ABC):
    seconds: float
    look_by: datetime | None = field(default=None, init=False)  # a deadline that no wake-up will announce

    def __post_init__(self) -> None:
        self.seconds = min(self.seconds, limits.WAIT_MOST)

    @abstractmethod
    def look(self, binding: Binding, *, first: bool, last: bool) -> Json | None:
        """The reply, or None to go on waiting. The `last` look must give a reply."""

    def cut_short(self, failure: Json) -> Json:
        """The reply when a look fails. A tool that has already changed something must still say so."""
        return failure

    @abstractmethod
    def cancelled(self) -> Json:
        """The reply when the client has cancelled. It hands nothing."""
