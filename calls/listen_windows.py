"""Listen windows and their two clocks."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.models import person_topic
from agents.identity import lock_agent, lock_agents
from agents.models import Agent
from calls.items import write_status
from calls.models import Party, Status
from calls.notices import Activity
from core import limits
from core.batches import batch, update
from core.hub import hub
from core.rows import prepared
from core.sizes import Json
from core.times import iso

_STAYS_ENDED = timedelta(minutes=5)


@dataclass(frozen=True, slots=True)
class Window:
    reason: str | None  # why it ended; None while it is open
    silence_ends_at: datetime | None
    cap_ends_at: datetime | None

    @classmethod
    def of(cls, agent: Agent) -> "Window":
        reason = None if agent.cap_ends_at else agent.listen_end_reason or "paused"
        return cls(reason, agent.silence_ends_at, agent.cap_ends_at)

    @property
    def ends_at(self) -> datetime | None:
        return min(self.silence_ends_at, self.cap_ends_at) if self.silence_ends_at and self.cap_ends_at else None

    def as_json(self) -> Json:
        return {
            "state": "ended" if self.reason else "listening",
            "reason": self.reason,
            "silence_ends_at": iso(self.silence_ends_at),
            "cap_ends_at": iso(self.cap_ends_at),
        }


def update_listen_window(*, agent: Agent, may_open: bool) -> Window:
    """Ends the window if it is due, and records presence. Only the start of a `listen` may open one."""
    now, window = timezone.now(), Window.of(agent)
    if window.ends_at and window.ends_at > now:
        if may_open and (not agent.listen_polled_at or now - agent.listen_polled_at >= limits.PRESENCE_WRITE):
            update(agent, listen_polled_at=now)
        return window
    with batch():
        agent = lock_agent(agent)
        _end_if_due(agent)
        resting = agent.listen_ended_at and now - agent.listen_ended_at < _STAYS_ENDED
        if may_open and not agent.cap_ends_at and not resting:
            _open(agent, now)
        return Window.of(agent)


@batch()
def pause(*, agent: Agent) -> None:
    agent = lock_agent(agent)
    if agent.cap_ends_at:
        _end(agent, reason="", at=None)
    elif agent.listen_ended_at:
        update(agent, listen_ended_at=None, listen_end_reason="")


def due_windows() -> Iterable[tuple[int, int]]:
    now = timezone.now()
    due = Q(silence_ends_at__lte=now) | Q(cap_ends_at__lte=now)
    return Agent.objects.filter(due, cap_ends_at__isnull=False).values_list("id", "organisation_id")


@batch()
def end_due_windows(*agent_ids: int) -> None:
    for agent in lock_agents(agent_ids):
        _end_if_due(agent)


def _open(agent: Agent, now: datetime) -> None:
    allowances = agent.owner.allowances
    update(
        agent,
        silence_minutes=allowances.silence_minutes,
        silence_ends_at=now + timedelta(minutes=allowances.silence_minutes),
        cap_ends_at=now + timedelta(minutes=allowances.cap_minutes),
        listen_ended_at=None,
        listen_end_reason="",
        listen_polled_at=now,
    )
    _tell_calls(agent, Activity.LISTENING)


def _end_if_due(agent: Agent) -> None:
    ends_at = Window.of(agent).ends_at
    if ends_at and ends_at <= timezone.now():
        _end(agent, reason="cap" if ends_at == agent.cap_ends_at else "silence", at=ends_at)


def _end(agent: Agent, *, reason: str, at: datetime | None) -> None:
    update(
        agent,
        silence_ends_at=None,
        cap_ends_at=None,
        listen_ended_at=at,
        listen_end_reason=reason,
        listen_polled_at=None,
    )
    _tell_calls(agent, Activity.PAUSED)
    hub.announce(agent.topic)


@prepared
def _on_its_calls(agent_id: int) -> QuerySet[Party]:
    mine = Party.objects.filter(agent_id=agent_id, left_at=None, call__status=Status.CONNECTED)
    present = Party.objects.filter(call_id__in=mine.values("call_id"), left_at=None)
    return present.select_related("agent").only("call_id", "agent__owner_id").order_by("call_id", "id")


def _tell_calls(agent: Agent, activity: Activity) -> None:
    for call_id, parties in groupby(_on_its_calls(agent.id), key=lambda party: party.call_id):
        write_status((party.agent for party in parties), call_id, agent, activity)
    hub.announce(person_topic(agent.owner_id))
