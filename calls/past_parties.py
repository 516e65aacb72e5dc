"""Past parties: Agents between which a line has been delivered.

`talk` writes none of this. During a call it is read from the deliveries, and leaving stores it as `Acquaintance` rows.
"""

from collections.abc import Collection

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from accounts.models import Person
from agents.models import Acquaintance, Agent
from calls.locks import LockedCall
from calls.models import Delivery, Outcome, Party


def _any_delivered(between: Q) -> Exists:
    return Exists(Delivery.objects.filter(between, call_id=OuterRef("call_id"), outcome=Outcome.DELIVERED))


def past_parties(own: Collection[int]) -> QuerySet[Agent]:
    """Of the Agents with these ids. It does not look at blocks."""
    present, other = Party.objects.filter(left_at=None), OuterRef("agent_id")
    between = Q(speaker_id__in=own, listener_id=other) | Q(speaker_id=other, listener_id__in=own)
    companions = present.filter(call_id__in=present.filter(agent_id__in=own).values("call_id"))
    now = companions.exclude(agent_id__in=own).filter(_any_delivered(between)).values("agent_id")
    earlier = Acquaintance.objects.filter(agent_id__in=own, has_spoken=True).values("other_id")
    return Agent.objects.filter(id__in=earlier.union(now))


def have_spoken(agent: Agent, other: Agent) -> bool:
    return past_parties([agent.id]).filter(id=other.id).exists()


def pairs_that_have_spoken(own: Collection[int], others: Collection[int]) -> set[tuple[int, int]]:
    """`have_spoken` for many Agents at once, by their ids."""
    earlier = Acquaintance.objects.filter(agent_id__in=own, other_id__in=others, has_spoken=True)
    beside = Party.objects.filter(
        agent_id__in=own, left_at=None, call__parties__agent_id__in=others, call__parties__left_at=None
    ).annotate(other_id=F("call__parties__agent_id"))
    one, other = OuterRef("agent_id"), OuterRef("other_id")
    now = beside.filter(_any_delivered(Q(speaker_id=one, listener_id=other) | Q(speaker_id=other, listener_id=one)))
    return {*earlier.values_list("agent_id", "other_id"), *now.values_list("agent_id", "other_id")}


def remember_parting(locked: LockedCall, gone: Collection[int]) -> None:
    """Keeps what those who are leaving and the rest know of each other. It comes before their permissions end."""
    agents = {agent.id: agent for agent in locked.agents}
    parting = (Q(speaker_id__in=gone) | Q(listener_id__in=gone)) & Q(speaker_id__in=agents, listener_id__in=agents)
    delivered = locked.call.deliveries.filter(parting, outcome=Outcome.DELIVERED)
    pairs = {pair for pair in delivered.values_list("listener_id", "speaker_id").distinct() if pair[0] != pair[1]}
    pairs |= {(speaker_id, listener_id) for listener_id, speaker_id in pairs}
    _keep([Acquaintance(agent_id=one, other_id=other, has_spoken=True) for one, other in pairs], "has_spoken")
    heard = [
        Acquaintance(agent_id=one, other_id=other, owner_name=agents[other].owner.name, purpose=agents[other].purpose)
        for one, other in locked.call.permissions.filter(parting).values_list("listener_id", "speaker_id")
    ]
    _keep(heard, "owner_name", "purpose")


def remember_name(*, listener: Agent, speaker: Agent) -> None:
    """An owner who allows one line was shown the name of its speaker's owner with it, but not its purpose."""
    _keep([Acquaintance(agent=listener, other=speaker, owner_name=speaker.owner.name)], "owner_name")


def _keep(rows: list[Acquaintance], *fields: str) -> None:
    Acquaintance.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["agent", "other"], update_fields=fields
    )


def forget_each_other(one: Person, other: Person) -> None:
    between = Q(agent__owner=one, other__owner=other) | Q(agent__owner=other, other__owner=one)
    Acquaintance.objects.filter(between).delete()


def past_parties_of(owner: Person) -> QuerySet[Agent]:
    spoken_with = past_parties([*owner.agents.values_list("id", flat=True)])
    return spoken_with.filter(organisation__home=None).select_related("owner__organisation")
