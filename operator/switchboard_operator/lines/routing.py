"""Which call a line goes on."""

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from accounts.models import Person
from agents.models import Agent
from agents.names import slug_of, unwrap
from calls.access import agents_met, directory_of, live_rings, no_such_call, status_for
from calls.locking import LockedCall
from calls.models import Party, Ring, Status
from core.database import leave_quick_thread
from core.refusals import Refusal
from core.rows import first, prepared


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
    return Refusal("no_call", "You are on no such call. If your owner wants one, use switchboard_place_call.")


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
    return present.filter(Q(agent__address=name) | Q(agent__name=name)).only("call_id")


def route(*, agent: Agent, to: str | None, call_id: str | None) -> int:
    """The call's row id. Its state is checked again once it is locked."""
    if call_id:
        party = first(_latest_stay(agent.id, call_id))
        if party is None:
            raise no_such_call()
        if party.left_at or party.call.status != Status.CONNECTED:
            raise still_ringing() if status_for(party) == Status.RINGING else call_ended()
        if to and all(other.call_id != party.call_id for other in _companions(agent, to)):
            if _rings_to(agent, to).filter(call_id=party.call_id).exists():
                raise still_ringing()
            raise Refusal("wrong_call", "The Agent in `to` is not on that call. Pass only one of `to` and `call_id`.")
        return party.call_id

    parties = _companions(agent, to) if to else _open_parties(agent.id)
    call_ids = {party.call_id for party in parties}
    if len(call_ids) == 1:
        return call_ids.pop()
    if call_ids:
        calls = Party.objects.filter(agent=agent, call_id__in=call_ids, left_at=None).values_list(
            "call__public_id", flat=True
        )
        message = "Several open calls fit. Pass the `call_id` that you mean; switchboard_find_call describes them."
        raise Refusal("ambiguous", message, candidates=[{"call_id": each} for each in calls[:20]])
    raise _why_not(agent, to)


def _companions(agent: Agent, to: str) -> list[Party]:
    if exact := _companions_called(agent.id, unwrap(to).lower()):
        return exact
    leave_quick_thread()
    # Matched against everyone that the name could mean, or a line for an Agent that has hung up, is still being
    # rung or was never called would go to a companion with a similar name.
    if live_rings().filter(caller=agent, address__startswith=f"{slug_of(to)}@").exists():
        return []
    directory = directory_of(agent)
    matches = directory.best_matches(to, {*directory.agents(), *agents_met(agent)})
    return [party for match in matches[:20] for party in _companions_called(agent.id, match.address)]


def _rings_to(agent: Agent, to: str | None) -> QuerySet[Ring]:
    rings = live_rings().filter(caller=agent)
    if to is None:
        return rings
    name, known = unwrap(to).lower(), [match.address for match in directory_of(agent).find(to)]
    return rings.filter(Q(address__in=[name, *known]) | Q(address__startswith=f"{name}@"))


def _why_not(agent: Agent, to: str | None) -> Refusal:
    leave_quick_thread()
    if _rings_to(agent, to).exists():
        return still_ringing()
    directory = directory_of(agent)
    past = agents_met(agent).exclude(id__in=directory.companions)
    return call_ended() if (directory.best_matches(to, past) if to else past.exists()) else _no_call()
