"""Reads and writes for many idle Monitors at once.

A write skips any Agent whose row is locked, so it never waits while it holds a lock and cannot be part of a deadlock.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.models import person_topic
from agents.installations import agents_with_an_app
from agents.models import Agent, agent_topic
from core import limits
from core.hub import hub


@dataclass(slots=True)
class RunningMonitor:
    agent_id: int
    owner_id: int
    last_seq: int
    polled_at: datetime | None
    lease: str
    deadline: datetime


def _with_running_monitor() -> QuerySet[Agent]:
    return agents_with_an_app().filter(suspended_at=None, monitor__lease__gt="", monitor__deadline__gt=timezone.now())


def find_running_monitors(token_digests: Collection[str]) -> dict[str, RunningMonitor]:
    """By token digest. One is left out if its token is revoked, its Agent suspended, or it has stopped or ended."""
    columns = ("token_digest", "id", "owner_id", "last_seq", "monitor_polled_at", "monitor__lease", "monitor__deadline")
    rows = _with_running_monitor().filter(token_digest__in=token_digests).values_list(*columns)
    return {row[0]: RunningMonitor(*row[1:]) for row in rows}


def renew_presence(*, monitors: dict[str, RunningMonitor]) -> set[str]:
    """Takes Monitors by token digest, and returns the digests of those to try again."""
    now = timezone.now()
    # Not the very recent, so that a busy Agent's wake-ups do not each cost a write.
    recently, lapsed = now - limits.PRESENCE_WRITE / 2, now - limits.PRESENCE
    due = {key: each for key, each in monitors.items() if not each.polled_at or each.polled_at < recently}
    if not due:
        return set()
    with transaction.atomic():
        locked = _lock_free_agents(due)
        # Asked again under the locks, since a Monitor may have been stopped after it was found.
        running = _with_running_monitor().filter(id__in=locked.values())
        running.update(monitor_polled_at=now)
        back = [each for each in due.values() if not each.polled_at or each.polled_at < lapsed]
        hub.announce(*(person_topic(each.owner_id) for each in back))
    return due.keys() - locked.keys()


def end_presence(*, leases: dict[str, str]) -> set[str]:
    """For Monitors whose connections closed. Takes leases by token digest, and returns the digests to try again."""
    gone = {key: each for key, each in find_running_monitors(leases).items() if each.lease == leases[key]}
    if not gone:
        return set()
    with transaction.atomic():
        locked = _lock_free_agents(gone)
        Agent.objects.filter(id__in=locked.values()).update(monitor_polled_at=None)
        # The Agent's topic too: if its Monitor has connected again elsewhere, that process restores its presence.
        hub.announce(*map(agent_topic, locked), *(person_topic(gone[key].owner_id) for key in locked))
    return gone.keys() - locked.keys()


def _lock_free_agents(token_digests: Collection[str]) -> dict[str, int]:
    locking = Agent.objects.select_for_update(no_key=True, skip_locked=True).filter(token_digest__in=token_digests)
    return {key: agent_id for key, agent_id in locking.values_list("token_digest", "id") if key}
