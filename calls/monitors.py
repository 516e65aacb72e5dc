"""The server's side of a Monitor: its lease, its deadline and its measured wake."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Max, Min
from django.utils import timezone

from accounts.events import OPERATOR, record_event
from accounts.models import person_topic
from agents.identity import lock_agent
from agents.models import Agent
from calls.models import NEVER, Monitor
from calls.restores import last_jumped_at
from core import limits
from core.hub import hub
from core.refusals import Refusal, invalid
from core.saving import save_fields
from core.sizes import Json
from core.times import iso
from core.tokens import new_id


def monitor_of(agent: Agent) -> Monitor | None:
    return Monitor.objects.filter(agent=agent).first()


def state_of(agent: Agent, monitor: Monitor | None) -> str:
    if monitor is None:
        return "none"
    if monitor.deadline <= timezone.now():
        return "ended"
    return "running" if (monitor.lease and agent.monitor_is_polling) or monitor.is_subscribed else "stopped"


def measured_wake(monitor: Monitor) -> tuple[datetime, datetime] | None:
    """When the line came and when the Agent then read, for the last wake that a read followed."""
    if monitor.woke_at and monitor.woke_for:
        reads = monitor.agent.items.filter(first_handed_at__gte=monitor.woke_at)
        if read_at := reads.aggregate(first=Min("first_handed_at"))["first"]:
            return monitor.woke_for, read_at
    return (
        (monitor.measured_line_at, monitor.measured_read_at)
        if monitor.measured_line_at and monitor.measured_read_at
        else None
    )


def describe_monitor(agent: Agent) -> Json:
    monitor = monitor_of(agent)
    wake: Json | str = "UNMEASURED"
    if measured := monitor and measured_wake(monitor):
        line_at, read_at = measured
        seconds = round((read_at - line_at).total_seconds(), 3)
        wake = {"line_at": iso(line_at), "first_command_at": iso(read_at), "seconds": seconds}
    return {"state": state_of(agent, monitor), "deadline": iso(monitor.ends_at if monitor else None), "wake": wake}


def _past_deadline(monitor: Monitor) -> Refusal:
    why = "was stopped by its owner" if monitor.stopped_by_owner else f"reached its deadline, {iso(monitor.deadline)}"
    return Refusal("deadline", f"This Monitor {why}. Start another, with --new, only if your owner asks for one.")


@transaction.atomic
def start_monitor(*, agent: Agent, lease: str, new: bool) -> Monitor:
    """A restart brings its dead predecessor's `lease`, and so takes over at once."""
    if len(lease) > 16:
        raise invalid("lease", "is over 16 characters. Use the Monitor from /for-agents.")
    agent, now = lock_agent(agent), timezone.now()
    monitor = monitor_of(agent)
    state = state_of(agent, monitor)
    if monitor and state == "running" and lease != monitor.lease:
        raise Refusal("second_monitor", "Another Monitor is running for this Agent. Leave it running.")
    if monitor and state == "ended" and not new and (monitor.stopped_by_owner or not agent.always_on):
        raise _past_deadline(monitor)
    if monitor and state != "ended" and new:
        raise Refusal("too_early", f"--new works only after the deadline, {iso(monitor.deadline)}. Run without it.")

    if monitor is None or state == "ended":
        monitor = _new_monitor(agent)
    save_fields(monitor, lease=lease or new_id())
    save_fields(agent, monitor_polled_at=now)
    _record(agent, agent.address, "monitor.started", deadline=iso(monitor.ends_at))
    return monitor


def deadline_for(agent: Agent) -> datetime:
    return NEVER if agent.always_on else timezone.now() + timedelta(minutes=agent.owner.allowances.monitor_minutes)


def _new_monitor(agent: Agent) -> Monitor:
    Monitor.objects.filter(agent=agent).delete()
    return Monitor.objects.create(agent=agent, deadline=deadline_for(agent))


def check_may_subscribe(monitor: Monitor | None, *, new: bool) -> None:
    if monitor and monitor.deadline <= timezone.now() and not new:
        advice = "Only if your owner asks for another: unsubscribe, and then subscribe with `new`."
        raise Refusal("deadline", f"This Monitor has ended, at {iso(monitor.deadline)}. {advice}")


def note_subscription(*, agent: Agent, until: datetime, new: bool = False) -> datetime:
    """An MCP Events subscription counts as the Monitor. Gives its end, which is never past the deadline.

    The caller holds the Agent's lock. An `until` that has passed ends the subscription.
    """
    monitor, now = monitor_of(agent), timezone.now()
    if until > now and (monitor is None or monitor.deadline <= now):
        check_may_subscribe(monitor, new=new)
        monitor = _new_monitor(agent)
    if monitor is None:
        return until
    was_subscribed, until = monitor.is_subscribed, min(until, monitor.deadline)
    save_fields(monitor, subscribed_until=until)
    if monitor.is_subscribed and not was_subscribed:
        _record(agent, agent.address, "monitor.started", deadline=iso(monitor.deadline))
    elif was_subscribed and not monitor.is_subscribed:
        _record(agent, agent.address, "monitor.stopped")
    return until


def access_monitor(agent: Agent, lease: str) -> Monitor:
    monitor = monitor_of(agent)
    if monitor and monitor.deadline <= timezone.now():
        raise _past_deadline(monitor)
    if monitor is None or not monitor.lease:
        raise Refusal("stopped", "This Monitor was stopped. Its deadline stands if it is started again.")
    if monitor.lease != lease:
        raise Refusal("second_monitor", "A second Monitor has taken over for this Agent. Leave that one running.")
    return monitor


def note_poll(*, agent: Agent) -> None:
    now = timezone.now()
    if not agent.monitor_polled_at or now - agent.monitor_polled_at >= limits.PRESENCE_WRITE:
        save_fields(agent, monitor_polled_at=now)
        if agent.missed_wake:  # only time has passed, so nothing else tells the owner's open pages
            hub.announce(person_topic(agent.owner_id))


def note_hung_up(*, lease: str, agent_id: int) -> None:
    """A poll whose connection closed: presence ends now rather than in 90 seconds, and the lease may be taken."""
    if agent := Agent.objects.filter(id=agent_id, monitor__lease=lease).first():
        save_fields(agent, monitor_polled_at=None)
        hub.announce(person_topic(agent.owner_id))


def unread_news(agent: Agent) -> Json:
    """Who spoke and on which call, never what. Looking marks nothing."""
    unread = agent.items.filter(first_handed_at=None, for_others=False, seq__lte=agent.last_seq).order_by("-seq")
    rows = unread.values_list("seq", "line__call__public_id", "line__sender", "line__kind")[:20]
    read_at = agent.items.aggregate(last=Max("first_handed_at"))["last"]
    # A Monitor wakes nobody until a read follows its last wake, and a rollback may have lost that read.
    if rows and (jumped_at := last_jumped_at()):
        read_at = max(read_at or jumped_at, jumped_at)
    return {
        "cursor": agent.last_seq,
        "unread": [dict(zip(("seq", "call_id", "sender", "kind"), row, strict=True)) for row in rows],
        "read_at": iso(read_at),
        "now": iso(timezone.now()),
    }


@transaction.atomic
def note_wake(*, agent: Agent, lease: str) -> Json:
    agent = lock_agent(agent)
    monitor, now = access_monitor(agent, lease), timezone.now()
    if measured := measured_wake(monitor):
        save_fields(monitor, measured_line_at=measured[0], measured_read_at=measured[1])
    newest = agent.items.filter(first_handed_at=None, for_others=False).select_related("line").order_by("-seq").first()
    released = newest and newest.line.deliveries.filter(listener=agent).first()  # time spent held is not the Monitor's
    save_fields(monitor, woke_at=now, woke_for=released.settled_at if released else newest and newest.line.at)
    if newest and not agent.unread_wake_at:  # if a read beat the wake, no other read is owed
        save_fields(agent, unread_wake_at=now)
    return {"woke_at": iso(now), "unread_wake_at": iso(agent.unread_wake_at)}


def note_read(*, agent: Agent) -> None:
    """The caller holds the Agent's lock."""
    if agent.missed_wake:
        hub.announce(person_topic(agent.owner_id))
    if agent.unread_wake_at:
        save_fields(agent, unread_wake_at=None)


@transaction.atomic
def stop_monitor(*, agent: Agent, by_owner: bool) -> None:
    """An owner's Stop is a deadline, so that a restart loop cannot undo it."""
    agent = lock_agent(agent)
    monitor = monitor_of(agent)
    if monitor is None or state_of(agent, monitor) == "ended" or not (by_owner or monitor.lease):
        return
    if by_owner:
        save_fields(monitor, deadline=timezone.now(), stopped_by_owner=True, swept=True)
    _end_lease(agent, monitor, agent.owner.email if by_owner else agent.address, "monitor.stopped")


def due_monitors() -> Iterable[tuple[int, int]]:
    due = Monitor.objects.filter(swept=False, deadline__lte=timezone.now())
    return due.values_list("agent_id", "agent__organisation_id")


@transaction.atomic
def end_due_monitor(agent_id: int) -> None:
    agent = lock_agent(Agent(id=agent_id))
    if monitor := Monitor.objects.filter(agent=agent, swept=False, deadline__lte=timezone.now()).first():
        save_fields(monitor, swept=True)
        _end_lease(agent, monitor, OPERATOR, "monitor.ended")


def _end_lease(agent: Agent, monitor: Monitor, actor: str, kind: str) -> None:
    save_fields(monitor, lease="")
    save_fields(agent, monitor_polled_at=None)
    _record(agent, actor, kind)


def _record(agent: Agent, actor: str, kind: str, **details: Any) -> None:
    record_event(organisation_id=agent.organisation_id, actor=actor, kind=kind, subject=agent.address, **details)
    hub.announce(agent.topic, person_topic(agent.owner_id))
