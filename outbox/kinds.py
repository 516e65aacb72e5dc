"""What each kind of message means. The layers above register theirs, so that the outbox knows none of their tables."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from outbox.failures import Failure
from outbox.models import Message

# Makes the network call, on a thread with no database and no language. It raises `Failure`.
Send = Callable[[], Any]


@dataclass(frozen=True)
class Kind:
    """`compose` gets up to `together` messages for one destination, and gives None if they are no longer wanted.

    `on_sent` gets what the send returned. It and `on_failed` each run in a transaction of their own, before the
    messages are deleted. `label` names a message in the log of attempts.
    """

    compose: Callable[[list[Message]], Send | None]
    together: int = 1
    on_sent: Callable[[list[Message], Any], None] | None = None
    on_failed: Callable[[list[Message], Failure], None] | None = None
    label: Callable[[Message], str] = lambda message: ""
    longest_wait: timedelta = timedelta(minutes=30)  # between two attempts
    is_repeatable: bool = False  # so it is sent again if `on_sent` fails


KINDS: dict[str, Kind] = {}


def register(name: str, kind: Kind) -> None:
    KINDS[name] = kind
