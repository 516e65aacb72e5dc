from agents.models import Binding
from calls.access import directory_of
from core import limits
from core.sizes import Json, fitting, size_of
from core.times import iso
from mcp_gateway.arguments import Integer, Reference
from mcp_gateway.tools.registry import Effect, tool
from projects.models import Project
from projects.projects import access_project


@tool(
    "Your projects, or one's plan and policies.",
    Effect.LOOKS,
    {"name": Reference(), "after": Integer()},
)
def project(binding: Binding, name: str | None = None, after: int = 0) -> Json:
    """Reply: `projects`; or `plan`, `policies`, `role`, `members` and `decisions`, newest first. `more`, `next`."""
    agent = binding.agent
    if name is None:
        memberships = agent.memberships.filter(project__archived=False).select_related("project")
        return _page({}, after, projects=[{"name": each.project.name, "role": each.role} for each in memberships])
    found, directory = (
        access_project(Project.objects.filter(members__agent=agent, archived=False), name),
        directory_of(agent),
    )
    members = found.members.filter(agent__retired_at=None).select_related("agent__owner")
    head = {"name": found.name, "role": found.members.get(agent=agent).role}
    return _page(
        head if after else head | {"plan": found.plan, "policies": found.policies},
        after,
        members=[directory.describe(each.agent) | {"role": each.role} for each in members],
        decisions=[
            {"text": each.text, "at": iso(each.at), "by": each.by.name} for each in found.decisions.select_related("by")
        ],
    )


def _page(head: Json, after: int, **lists: list[Json]) -> Json:
    """The lists are paged as one, in the room that `head` leaves."""
    entries = [(name, entry) for name, listed in lists.items() for entry in listed][after:]
    room = min(limits.REPLY - size_of(head) - 200, limits.PAGE_BYTES)
    # The first page may be full of the plan, but every page must move `next` on if it can.
    has_room = bool(entries) and size_of(entries[0]) < limits.REPLY - size_of(head) - 200
    page = fitting(entries, room, at_least=int(has_room))
    more = len(page) < len(entries)
    shown = {name: [entry for of, entry in page if of == name] for name in lists}
    return {**head, **shown, "more": more, "next": after + len(page) if more else None}
