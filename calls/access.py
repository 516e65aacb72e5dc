"""Who may see which calls and lines. Fetching here is authorising."""

from collections.abc import Collection
from typing import Any

from django.db.models import Exists, OuterRef, Prefetch, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.db.models.lookups import IsNull
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person
from agents.directory import Directory
from agents.models import Agent
from calls.models import Call, Delivery, Gate, Line, Outcome, Party, Permission, Ring, RingState, Status, kept_by
from core.refusals import Refusal


def no_such_call() -> Refusal:
    # The same answer whether the call is someone else's or nobody's, so an id reveals nothing.
    return Refusal("not_found", _("No such call. switchboard_find_call lists yours."))


def access_party(agent: Agent, call_id: str) -> Party:
    """The Agent's latest stay on that call."""
    party = agent.parties.filter(call__public_id=call_id, is_latest=True).select_related("call").first()
    if party is None:
        raise no_such_call()
    return party


def calls_of(owner: Person) -> QuerySet[Call]:
    return Call.objects.filter(id__in=Party.objects.filter(agent__owner=owner).values("call_id"))


def live_rings() -> QuerySet[Ring]:
    return Ring.objects.filter(state=RingState.OPEN, expires_at__gt=timezone.now())


def prefetch_live_rings(path: str) -> "Prefetch[Any]":
    """For a list of calls, so that `live_rings_of` makes no query for each."""
    return Prefetch(path, live_rings().order_by("id"), to_attr="prefetched_live_rings")


def live_rings_of(call: Call) -> list[Ring]:
    prefetched: list[Ring] | None = getattr(call, "prefetched_live_rings", None)
    return list(live_rings().filter(call=call).order_by("id")) if prefetched is None else prefetched


def status_for(party: Party) -> str:
    """For a leaver the call is over, whatever the others go on to do."""
    if party.left_at or (party.call.status == Status.RINGING and not live_rings_of(party.call)):
        return Status.ENDED.value
    return str(party.call.status)


def having_status(status: str) -> Q:
    """`status_for`, as a filter on parties."""
    is_rung = Exists(live_rings().filter(call_id=OuterRef("call_id")))
    ringing = Q(is_rung, left_at=None, call__status=Status.RINGING)
    connected = Q(left_at=None, call__status=Status.CONNECTED)
    return ringing if status == Status.RINGING else connected if status == Status.CONNECTED else ~(ringing | connected)


def calls_with_status(owner: Person, status: str) -> QuerySet[Call]:
    """A call has ended for an owner once it has for all of their Agents."""
    own = Party.objects.filter(agent__owner=owner, is_latest=True)
    if status == Status.ENDED:
        return calls_of(owner).exclude(id__in=own.exclude(having_status(status)).values("call_id"))
    return Call.objects.filter(id__in=own.filter(having_status(status)).values("call_id"))


def overlap(one: Party, other: Party) -> bool:
    return all(not left.left_at or joined.joined_at <= left.left_at for left, joined in [(one, other), (other, one)])


def stays_beside(own: QuerySet[Party]) -> QuerySet[Party]:
    """The stays that overlap any of these, themselves included."""
    overlapping = own.filter(
        Q(left_at=None) | Q(left_at__gte=OuterRef("joined_at")),
        joined_at__lte=Coalesce(OuterRef("left_at"), "joined_at"),
        call_id=OuterRef("call_id"),
    )
    return Party.objects.filter(Exists(overlapping), call_id__in=own.values("call_id"))


def agents_met(agent: Agent) -> QuerySet[Agent]:
    """Everyone whose time on a call overlapped with this Agent's."""
    met = Agent.objects.filter(id__in=stays_beside(agent.parties.all()).values("agent_id"))
    return met.exclude(id=agent.id).select_related("owner")


def directory_of(agent: Agent) -> Directory:
    shared = Party.objects.filter(call_id__in=agent.parties.filter(left_at=None).values("call_id"), left_at=None)
    return Directory(
        agent,
        companions=set(shared.exclude(agent=agent).values_list("agent_id", flat=True)),
        heard=set(Permission.objects.filter(listener=agent).values_list("speaker_id", flat=True)),
    )


def _deliveries() -> QuerySet[Delivery]:
    return Delivery.objects.filter(line=OuterRef("pk"))


def _has(deliveries: QuerySet[Delivery]) -> Q:
    """EXISTS, but looked up line by line. PostgreSQL would hash a listener's whole history to show one page."""
    return Q(IsNull(Subquery(deliveries.values("id")[:1]), False))


def spoken_for_agent(agent: Agent) -> Q:
    """Lines that an Agent said, or that were delivered to it."""
    return Q(speaker=agent) | _has(_deliveries().filter(listener=agent, outcome=Outcome.DELIVERED))


def visible_to_agent(agent: Agent) -> Q:
    return Q(written_for=agent) | spoken_for_agent(agent)


def heard_by_agents(agent_ids: Collection[int]) -> Q:
    """Unlike an owner's transcript, this leaves out lines that were only reviewed."""
    return Q(speaker_id__in=agent_ids) | _has(
        _deliveries().filter(listener_id__in=agent_ids, outcome=Outcome.DELIVERED)
    )


def spoken_for_owner(agent_ids: Collection[int]) -> Q:
    """An owner also sees the lines that they were asked about, whatever they decided."""
    shown = Q(outcome=Outcome.DELIVERED) | Q(asked=True)
    return Q(speaker_id__in=agent_ids) | _has(_deliveries().filter(shown, listener_id__in=agent_ids))


def secrets_put_to(owner: Person) -> Q:
    """A guest or a service has no owner here, so a listener's decides on its secret, and must see what it sent."""
    return Q(gate=Gate.SECRET, id__in=owner.prompts.filter(kind="secret", state="open").values("line_id"))


def spoken_for_organisation(organisation_id: int) -> Q:
    """An organisation's record: what its Agents said, and what was delivered to them."""
    received = _deliveries().filter(listener__organisation_id=organisation_id, outcome=Outcome.DELIVERED)
    return Q(speaker__organisation_id=organisation_id) | _has(received)


def in_record(organisation_id: int) -> Q:
    """`spoken_for_organisation` and its owners' private messages, without held secrets."""
    ours = spoken_for_organisation(organisation_id) | Q(written_for__organisation_id=organisation_id)
    return ours & ~Q(gate=Gate.SECRET)


def access_artifact(lines: QuerySet[Line], line_id: str, organisation_id: int) -> Line:
    lines = lines.filter(kept_by(organisation_id))
    line = lines.filter(public_id=line_id, artifact__isnull=False).select_related("artifact").first()
    if line is None:
        raise Refusal(
            "not_found", _("No line of that id on this call has an artifact. Read the call for its lines' ids.")
        )
    return line


def has_been_on_a_call(owner: Person) -> bool:
    return Ring.objects.filter(call__parties__agent__owner=owner, state=RingState.ANSWERED).exists()
