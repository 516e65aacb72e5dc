from collections.abc import Iterable

from django.db import transaction
from django.dispatch import Signal

from agents.models import Agent
from projects.models import Project

# The Operator listens, since this layer cannot give an Agent an item. It is sent `name` and `agent_ids`.
project_changed = Signal()


def announce_change(project: Project, also: Iterable[Agent] = ()) -> None:
    """Once for each transaction, after it commits: to the Agents on the project then, and to those in `also`."""
    pending: set[int] = vars(project).setdefault("_agents_to_tell", set())
    pending.update(agent.id for agent in also)

    def send() -> None:
        if (agent_ids := vars(project).pop("_agents_to_tell", None)) is not None:
            members = set(project.members.values_list("agent_id", flat=True))
            project_changed.send(Project, name=project.name, agent_ids=agent_ids | members)

    transaction.on_commit(send, robust=True)
