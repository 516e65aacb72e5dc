"""Which call a line goes on."""

from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from accounts.models import Person
from agents.models import Agent
from agents.names import slug_of, unwrap
from calls.access import agents_met, directory_of, live_rings, no_such_call, status_for
from calls.locks import LockedCall
from calls.models import Call, Party, Status
from core.database import leave_quick_thread
from core.refusals import Refusal
from core.rows import first, prepared


@dataclass(frozen=True)
class Route:
    """Row ids. Both are checked again once the call is locked."""

    call_id: int
    addressee_id: int | None = None  # the Agent in `to`


def wrong_call() -> Refusal:
    return Refusal("wrong_call", _("The Agent in `to` is not on that call. Call switchboard_get_call to see who is."))


def call_ended() -> Refusal:
    return Refusal("call_ended", _("This call ended; place a new call."))


def still_ringing() -> Refusal:
    return Refusal("still_ringing", _("This call is still ringing. Say nothing until a `call.connected` item arrives."))


def own_parties(locked: LockedCall, owner: Person, agent_name: str | None = None) -> list[Party]:
    """The owner's Agents that are on the call now, or the one of that name or address. There is at least one."""
    own = [party for party in locked.parties.values() if party.agent.owner_id == owner.id]
    if not own:
        raise call_ended()
    name = unwrap(agent_name or "").lower()
    named = [party for party in own if name in ("", party.agent.name, party.agent.address)]
    if not named:
        raise Refusal(
            "not_found", _("`agent` is none of your Agents on this call. Name one that is."), argument="agent"
        )
    return named


def _no_call() -> Refusal:
    # The same words whether or not anyone is at that address.
    return Refusal("no_call", _("You are on no such call. If your owner wants one, use switchboard_place_call."))


@prepared
def _latest_stay(agent_id: int, call_id: str) -> QuerySet[Party]:
    stays = Party.objects.filter(agent_id=agent_id, call__public_id=call_id, is_latest=True)
    return stays.select_related("call").only("left_at", "call__status")


@prepared
def _open_parties(agent_id: int) -> QuerySet[Party]:
    present = Party.objects.filter(agent_id=agent_id, left_at=None, call__status=Status.CONNECTED)
    return present.only("call_id").order_by("id")[:20]


@prepared
def _companions_called(agent_id: int, name: str) -> QuerySet[Party]:
    mine = Party.objects.filter(agent_id=agent_id, left_at=None).values("call_id")
    present = Party.objects.filter(call_id__in=mine, left_at=None).exclude(agent_id=agent_id)
    called = present.filter(Q(agent__address=name) | Q(agent__name=name))
    return called.select_related("agent").only("call_id", "agent_id", "agent__organisation_id")


def route(*, agent: Agent, to: str | None, call_id: str | None, about: str | None = None) -> Route:
    if call_id:
        party = first(_latest_stay(agent.id, call_id))
        if party is None:
            raise no_such_call()
        if party.left_at or party.call.status != Status.CONNECTED:
            raise still_ringing() if status_for(party) == Status.RINGING else call_ended()
        return Route(party.call_id, _stays_of(agent, to, party.call_id)[0].agent_id if to else None)

    parties = _stays_of(agent, to) if to else _open_parties(agent.id)
    if len(parties) > 1 and about:  # a reply goes where the line was said
        there = agent.parties.filter(left_at=None, call__lines__public_id=about)
        parties = (
            [each for each in parties if each.call_id in {stay.call_id for stay in there}]
            if to
            else list(there) or parties
        )
    if len(parties) == 1:
        return Route(parties[0].call_id, parties[0].agent_id if to else None)
    if parties:
        calls = Call.objects.filter(id__in=[party.call_id for party in parties]).values_list("public_id", flat=True)
        message = _("Several open calls fit. Pass the `call_id` that you mean; switchboard_find_call describes them.")
        raise Refusal("ambiguous", message, candidates=[{"call_id": each} for each in calls[:20]])
    leave_quick_thread()
    if live_rings().filter(caller=agent).exists():
        raise still_ringing()
    raise call_ended() if agents_met(agent).exists() else _no_call()


def _stays_of(agent: Agent, to: str, call_id: int | None = None) -> list[Party]:
    """Those of the one Agent in `to`, on the calls that it shares with `agent` or on just that one. Never empty."""

    def stays(name: str) -> list[Party]:
        return [party for party in _companions_called(agent.id, name) if call_id in (None, party.call_id)]

    typed = unwrap(to).lower()
    found = stays(typed)
    if found and ("@" in typed or all(party.agent.organisation_id == agent.organisation_id for party in found)):
        return found

    leave_quick_thread()
    directory, met = directory_of(agent), set(agents_met(agent).values_list("id", flat=True))
    # Everyone that the name could mean, or a line for an Agent that has hung up, is still being rung or was never
    # called would go to a namesake.
    known, rings = directory.agents(also=met), live_rings().filter(caller=agent)
    if call_id:
        rings, here = rings.filter(call_id=call_id), known.filter(parties__call_id=call_id, parties__is_latest=True)
        known = here if directory.named(to, here) else known
    rung = set(rings.values_list("address", flat=True))
    namesakes = {each for each in rung if each == typed or each.startswith(f"{slug_of(to)}@")}
    meant = None if namesakes and not found else directory.identify(to, known)
    if meant and namesakes <= {meant.address} and (found := stays(meant.address)):
        return found

    if namesakes or (meant and meant.address in rung):
        refusal = still_ringing()
    elif call_id:
        refusal = wrong_call()
    else:
        refusal = call_ended() if meant and meant.id in met else _no_call()
    if similar := directory.best_matches(to, known.filter(id__in=directory.companions).exclude(address=typed)):
        refusal.details["candidates"] = directory.describe_candidates(similar)
    raise refusal
