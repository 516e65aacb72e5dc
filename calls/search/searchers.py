"""What an Agent, an owner and an auditor may each find calls by."""

from collections.abc import Iterator

from django.db.models import Q, QuerySet

from accounts.leaving.kept_names import names_on_record
from accounts.models import Person
from agents.directory import Directory
from agents.models import Agent
from calls.access import in_record, spoken_for_owner, stays_beside, visible_to_agent
from calls.models import Call, Gate, Line, Party, kept_by
from calls.search.calls import matching_calls
from calls.search.index import organisation_key, owner_key
from calls.search.searches import Match, Search
from core.searching import Words

Found = dict[int, list[Match]]  # by call's id, newest first


def _search(words: Words, own: QuerySet[Party], visible: Q, key: int) -> Search:
    return Search(words, lines=Line.objects.filter(visible), key=key, within=Q(call_id__in=own.values("call_id")))


def search_as_agent(directory: Directory, words: Words, parties: QuerySet[Party], *, most: int) -> Found:
    """Among the calls of these stays of the directory's viewer. Names are as the directory gives them to it."""
    agent = directory.viewer

    def labels(call_ids: list[int]) -> Iterator[tuple[int, str]]:
        own = agent.parties.filter(call_id__in=call_ids)
        yield from own.filter(is_latest=True, sees_title=True).values_list("call_id", "call__title")
        met = list(stays_beside(own).exclude(agent=agent).values_list("call_id", "agent_id").distinct())
        others = Agent.objects.select_related("owner").in_bulk({agent_id for _, agent_id in met})
        for call_id, agent_id in met:
            yield call_id, _party_label(others[agent_id].address, directory.names_of(others[agent_id]).owner)

    # A search must not be a way to guess at a held secret.
    visible = visible_to_agent(agent) & ~Q(gate=Gate.SECRET) & kept_by(agent.organisation_id)
    search = _search(words, agent.parties.all(), visible, owner_key(agent.owner_id))
    return matching_calls(search, Call.objects.filter(id__in=parties.values("call_id")), labels, most=most)


def search_as_owner(owner: Person, words: Words, calls: QuerySet[Call], *, most: int) -> Found:
    own_ids = list(owner.agents.values_list("id", flat=True))
    own, visible = Party.objects.filter(agent_id__in=own_ids), spoken_for_owner(own_ids) | Q(written_for_id__in=own_ids)
    search = _search(words, own, visible & kept_by(owner.organisation_id), owner_key(owner.id))
    return _as_person(owner.organisation_id, search, own, calls, most)


def search_as_auditor(organisation_id: int, words: Words, calls: QuerySet[Call], *, most: int) -> Found:
    own = Party.objects.filter(agent__organisation_id=organisation_id)
    search = _search(words, own, searchable_in_record(organisation_id), organisation_key(organisation_id))
    return _as_person(organisation_id, search, own, calls, most)


def searchable_in_record(organisation_id: int) -> Q:
    return in_record(organisation_id) & kept_by(organisation_id)


def _as_person(organisation_id: int, search: Search, own: QuerySet[Party], calls: QuerySet[Call], most: int) -> Found:
    def labels(call_ids: list[int]) -> Iterator[tuple[int, str]]:
        yield from Call.objects.filter(id__in=call_ids).values_list("id", "title")
        met = stays_beside(own.filter(call_id__in=call_ids))
        name, _organisation = names_on_record(organisation_id, "agent__owner")
        for call_id, address, owner in met.values_list("call_id", "agent__address", name):
            yield call_id, _party_label(address, owner)

    return matching_calls(search, calls.filter(id__in=own.values("call_id")), labels, most=most)


def _party_label(address: str, owner: str) -> str:
    return f"{address} ({owner})" if owner else address
