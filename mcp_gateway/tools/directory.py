from collections.abc import Iterator

from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.people import public_id_of
from agents.directory import Directory, no_such_name
from agents.matching import mentions
from agents.models import Binding
from calls.access import directory_of
from core import limits
from core.refusals import invalid
from core.sizes import Json, fitting
from core.text import fold
from mcp_gateway.arguments import Label, Reference
from mcp_gateway.tools.registry import Effect, paged, tool

AFTER = Reference()


@tool("Agents that you can call.", Effect.LOOKS, {"query": Label(), "after": AFTER})
def list_agents(binding: Binding, query: str = "", after: str = "") -> Json:
    """Reply: `agents [{name, address, owner, purpose, answers, always_on, on_a_call_with_you}]`, `more`, `next`."""
    directory = directory_of(binding.agent)
    agents = (directory.describe(each) for each in directory.agents().filter(address__gt=after.lower()).iterator())
    matching = (each for each in agents if mentions(query, each["address"], each["owner"], each["purpose"]))
    page = paged("agents", matching, by="address")
    if query and not (page["agents"] or after) and (ranked := directory.rank(query)):
        message = _("Nothing fits every word, so these are candidates, best first.")
        return paged("agents", map(directory.describe, ranked), by="address") | {"message": message}
    return page


@tool(
    "People and their Agents.",
    Effect.LOOKS,
    {"query": Label(), "after": AFTER},
)
def list_people(binding: Binding, query: str = "", after: str | None = None) -> Json:
    """Reply: `people [{id, name, organisation, agents}]`, `invite_url`, `more`, `next`."""
    directory = directory_of(binding.agent)
    people = sorted(directory.people(), key=lambda person: (fold(person.name), person.id))
    if after:
        ids = [public_id_of(person.id) for person in people]
        if after not in ids:
            raise invalid("after", "is not the `next` of a page. Start again without it.")
        people = people[ids.index(after) + 1 :]
    return paged("people", _describe_people(directory, people, query), by="id") | {
        "invite_url": binding.agent.owner.invite_url
    }


def _describe_people(directory: Directory, people: list[Person], query: str) -> Iterator[Json]:
    owned: dict[int, list[Json]] = {}
    for agent in directory.agents():
        owned.setdefault(agent.owner_id, []).append(directory.describe(agent))
    for person in people:
        agents = owned.get(person.id, [])
        if mentions(query, person.name, person.organisation.name, *(agent["name"] for agent in agents)):
            shown = fitting(agents, limits.PAGE_BYTES - 1000)
            entry = {"id": public_id_of(person.id), "name": person.name, "organisation": person.organisation.name}
            yield entry | {"agents": shown} | ({"more": True} if len(shown) < len(agents) else {})


@tool(
    "Find an Agent by name, owner or purpose.",
    Effect.LOOKS,
    {"name": Reference(required=True)},
)
def find_agent(binding: Binding, name: str) -> Json:
    """Reply: `agent` for one match, or `candidates` for several. If nothing fits, any word's stem ranks them."""
    directory = directory_of(binding.agent)
    matches = directory.find(name)
    if len(matches) == 1:
        return {"agent": directory.describe(matches[0])}
    if not (matches := matches or directory.rank(name, past_parties=True)):
        raise no_such_name()
    candidates = fitting(map(directory.describe, matches), limits.PAGE_BYTES - 100)
    return {"candidates": candidates, "more": len(candidates) < len(matches)}
