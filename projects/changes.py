from collections.abc import Iterable

from django.db import transaction

from agents.identity import lock_agents
from agents.models import Agent
from calls.items import notice, notify_all
from calls.models import Kind
from projects.models import Project


def announce_change(project: Project, also: Iterable[Agent] = ()) -> None:
    """Once for each transaction, after it commits: to the Agents on the project then, and to those in `also`."""
    pending: set[int] = vars(project).setdefault("_agents_to_tell", set())
    pending.update(agent.id for agent in also)

    @transaction.atomic  # its own, since Agents cannot be locked once the event log is
    def send() -> None:
        if (agent_ids := vars(project).pop("_agents_to_tell", None)) is not None:
            members = set(project.members.values_list("agent_id", flat=True))
            agents = [agent for agent in lock_agents(agent_ids | members) if agent.retired_at is None]
            notify_all([(agent, notice(agent.id, None, Kind.PROJECT, project=project.name)) for agent in agents])

    transaction.on_commit(send, robust=True)
