"""What `swb answer` tells an Agent's owner, and noticing that an Agent which should always answer is down."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.events import OPERATOR, record_event
from accounts.models import person_topic
from agents.identity import lock_agent
from agents.models import Agent
from calls.access import visible_to_agent
from calls.models import Host, HostReport, Line, kept_by
from calls.monitors import access_monitor, monitor_of, note_poll, state_of
from core import limits
from core.hooks import Hook
from core.hub import hub
from core.languages import speaking
from core.refusals import Refusal
from core.sizes import Json
from core.text import shorten
from core.tokens import redact

presence_changed: Hook[[Agent, str]] = Hook()  # with the sentence for its owner


def note_host(*, agent: Agent, lease: str, machine: str, runs: str, working_on: list[str], is_failing: bool) -> None:
    """It also renews the presence of the Monitor that the host runs as."""
    access_monitor(agent, lease)
    note_poll(agent=agent)
    said = {"lease": lease, "machine": machine, "runs": runs, "working_on": working_on, "is_failing": is_failing}
    if not Host.objects.filter(agent=agent, **said).exists():
        Host.objects.update_or_create(agent=agent, defaults=said)
        hub.announce(person_topic(agent.owner_id))


def _own_lines(agent: Agent, line_ids: list[str]) -> QuerySet[Line]:
    return Line.objects.filter(visible_to_agent(agent), kept_by(agent.organisation_id), public_id__in=line_ids)


@transaction.atomic
def add_report(*, agent: Agent, line_id: str, text: str, is_failure: bool) -> None:
    """One for each turn, however often it is sent. It goes when its line is erased."""
    if (line := _own_lines(lock_agent(agent), [line_id]).first()) is None:
        raise Refusal("not_found", "`line_id` is no line of this Agent's. Pass an item's `id`.")
    kept = {"is_failure": is_failure, "text": shorten(redact(text), 4 * limits.TEXT)}
    HostReport.objects.update_or_create(agent=agent, line=line, defaults=kept)
    newest = agent.host_reports.order_by("-id").values_list("id", flat=True)[: limits.HOST_REPORTS]
    agent.host_reports.exclude(id__in=list(newest)).delete()
    hub.announce(person_topic(agent.owner_id))


def describe_host(agent: Agent) -> Json | None:
    if (host := Host.objects.filter(agent=agent).first()) is None:
        return None
    monitor = monitor_of(agent)
    is_up = monitor is not None and monitor.lease == host.lease and state_of(agent, monitor) == "running"
    return {
        "is_up": is_up,
        "machine": host.machine,
        "runs": host.runs,
        "working_on": _own_lines(agent, host.working_on if is_up else []).select_related("call"),
        "reports": agent.host_reports.select_related("line__call").order_by("-id"),
    }


def check_presence(woken_by_webhook: QuerySet[Any]) -> None:
    """Takes the ids of the Agents that a webhook should wake."""
    now, should_answer = timezone.now(), Q(always_on=True) | Q(id__in=woken_by_webhook)
    should_answer &= Q(retired_at=None, suspended_at=None)
    Agent.objects.exclude(should_answer).exclude(unreachable_since=None).update(unreachable_since=None, down_since=None)
    for agent in Agent.objects.filter(should_answer).select_related("owner"):
        if agent.answers != "on_request":
            if agent.unreachable_since:
                _note_presence(agent, unreachable_since=None, down_since=None, back_at=agent.down_since and now)
        elif agent.unreachable_since is None:
            _note_presence(agent, unreachable_since=now)
        elif agent.down_since is None and now - agent.unreachable_since >= limits.DOWN_AFTER:
            _note_presence(agent, down_since=agent.unreachable_since, back_at=None)


@transaction.atomic
def _note_presence(agent: Agent, **changes: datetime | None) -> None:
    """Of two workers, only one finds the row as it was."""
    is_down, was = changes.get("down_since") is not None, agent.down_since
    if Agent.objects.filter(id=agent.id, down_since=was).update(**changes) and is_down != (was is not None):
        kind = "agent.down" if is_down else "agent.back"
        record_event(organisation_id=agent.organisation_id, actor=OPERATOR, kind=kind, subject=agent.address)
        with speaking(agent.owner.language):
            presence_changed(
                agent, (_("%(name)s is down") if is_down else _("%(name)s is back")) % {"name": agent.name}
            )
        hub.announce(person_topic(agent.owner_id))
