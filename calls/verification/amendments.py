"""Events in which a name was replaced by a pseudonym.

Such an event's own seal no longer matches it, and cannot be changed, since the next event's seal covers it. So the
event is checked first, and a second seal then covers its place, its first seal, its facts and its new content.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from accounts import chains, events
from calls.verification.reading import date_from
from core.times import iso

AMENDMENT = tuple(f"amendment__{column}" for column in chains.SEAL_COLUMNS)


def amended_facts(row: Mapping[str, Any]) -> object:
    """Stored rows depend on this list."""
    facts, _content = events.sealed_values(row, iso(date_from(row["when"])))
    return ["amended", facts, row["seal"], row["seal_version"], row["seal_key"], row["content_digest"]]


class Amended(chains.Stored):
    """It stands in the chain by its first seal, and is judged by its second."""

    second: chains.Stored

    @classmethod
    def of(cls, first: chains.Stored, second: chains.Stored) -> Self:
        amended = cls(*first)
        amended.second = second
        return amended

    def follows(self, head: str) -> bool:
        # Never by version 1, which a former secret key would be enough to forge.
        return self.second.seal_version == chains.VERSION and self.second.follows(head)

    def fault(self, heads: Iterable[str]) -> str | None:
        return self.second.fault(filter(self.follows, heads))
