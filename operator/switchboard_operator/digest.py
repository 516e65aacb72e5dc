"""What an owner's Agents decided, did and left owing while the owner was away."""

from collections.abc import Sized
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy

from accounts.models import Person
from agents.identity import agents_of
from agents.models import Agent
from calls.entry_states import UNANSWERED
from calls.minutes import minutes_of
from calls.models import Minute, Side
from core.saving import save_fields
from switchboard_operator.models import Effect, Prompt
from switchboard_operator.prompts import missed_calls

LISTED = 100  # the newest of each list
_AWAY = timedelta(hours=4)
_LOOK = timedelta(minutes=10)
HEADINGS = {
    "owed_by_us": gettext_lazy("We owe"),
    "owed_to_us": gettext_lazy("Owed to us"),
    "decided": gettext_lazy("Decided"),
    "done": gettext_lazy("Tasks done"),
    "unanswered": gettext_lazy("Left unanswered"),
    "missed": gettext_lazy("Missed calls"),
    "agents_down": gettext_lazy("Agents that are down"),
}


@dataclass(frozen=True)
class Digest:
    after: datetime
    minutes: dict[str, list[Minute]]
    missed: list[Prompt]
    agents_down: list[Agent]

    @property
    def counts(self) -> dict[str, int]:
        lists: dict[str, Sized] = {**self.minutes, "missed": self.missed, "agents_down": self.agents_down}
        return {name: len(entries) for name, entries in lists.items() if entries}


def digest_for(owner: Person, after: datetime) -> Digest:
    """What is owed is listed however old it is."""

    def newly(state: str) -> list[Minute]:
        minutes = minutes_of(owner, state=state).filter(changed_at__gte=after)
        return list(minutes.order_by("-changed_at")[:LISTED])

    minutes = {
        "decided": newly("agreed"),
        "done": newly("done"),
        "owed_by_us": list(minutes_of(owner, owed=Side.ASSIGNEE)[:LISTED]),
        "owed_to_us": list(minutes_of(owner, owed=Side.AUTHOR)[:LISTED]),
        "unanswered": newly(UNANSWERED),
    }
    missed = missed_calls(owner).filter(
        Q(closed_at__gte=after) | Q(closed_at=None), Q(decision="") | Q(rule__effect=Effect.DENY)
    )
    return Digest(after, minutes, list(missed[:LISTED]), list(agents_of(owner).exclude(down_since=None)))


def note_look(*, owner: Person) -> None:
    """After a time away, their Inbox shows the digest until they dismiss it."""
    now, last = timezone.now(), owner.looked_at or owner.joined_at
    if not owner.looked_at or now - last > _LOOK:
        is_back = now - last > _AWAY and digest_for(owner, last).counts
        save_fields(owner, looked_at=now, away_since=last if is_back else owner.away_since)
