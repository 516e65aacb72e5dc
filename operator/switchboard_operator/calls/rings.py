"""Placing a call, or ringing an Agent into one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Count, F, Max, Q
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.chains import first_head
from accounts.events import OPERATOR, lock_log, record_event
from accounts.models import ExternalCalls, Organisation, Person, person_topic
from accounts.partners import partnership_for
from accounts.people import must_verify
from agents.identity import check_not_suspended
from agents.models import Agent
from calls.access import access_party, live_rings
from calls.addresses import knows_organisation, owner_name, resolve
from calls.locks import LockedCall, Locks, lock_calls
from calls.models import Call, Party, Ring, RingState, Status
from calls.routing import call_ended
from calls.seals import seal_title
from calls.transports import SendRing, route_rings, transport_of
from core import limits
from core.hub import hub
from core.inspection import check_label
from core.rate_limits import rate_limited
from core.refusals import Refusal, unavailable
from core.saving import save_fields
from core.tokens import new_id
from switchboard_operator.calls.admission import admit, decline_by_rule, join, may_join
from switchboard_operator.calls.blocks import first_blocked
from switchboard_operator.calls.hang_ups import crossing_rings, end_ring
from switchboard_operator.lines.hearing import rule_for_ring
from switchboard_operator.models import Effect, Prompt, PromptKind, PromptState
from switchboard_operator.policy import check_own_policy
from switchboard_operator.prompts import open_prompt


@dataclass(frozen=True)
class Placed:
    call: Call
    address: str
    connected_to: Agent | None = None
    person: str = ""  # if the caller may know
    also: Sequence["Placed"] = ()
    is_over: bool = False  # it stopped ringing without connecting
    is_blocked: bool = False  # by the caller's own owner
    is_unknown: bool = False  # the caller's owner has never dealt with the organisation in the address


def place_call(
    *, caller: Agent, to: str, call_id: str | None, title: str, also: Sequence[str] = (), new_call_id: str = ""
) -> Placed:
    """Rings `to`, and any in `also` into the same call. If one of them is refused, nobody is rung.

    `new_call_id` is for a ring from another server, which has named the call and inspected its title already.
    """
    if not new_call_id:
        check_label("title", title, caller.organisation.patterns if title else None)
    if len(also) >= limits.PARTIES - 1:
        message = _("A call holds %(most)d Agents. Name fewer in `also`.") % {"most": limits.PARTIES}
        raise Refusal("too_many", message, argument="also")
    callees = dict(resolve(caller, name) for name in [to, *also])
    partnerships = {address: partnership_for(caller.organisation_id, address) for address in callees}
    for address, callee in callees.items():
        # A partner's address rings the same, whether or not anyone has it.
        if not (partnerships[address] and caller.organisation.external_calls == ExternalCalls.PARTNERS):
            check_own_policy(caller.owner, [callee.owner if callee else None])
    named = access_party(caller, call_id).call if call_id else None
    send_ring = route_rings(caller, list(callees), named)

    def existing() -> Call | None:
        if new_call_id:
            return None
        return named or _same_group(caller, list(callees)) or _own_call(caller, next(iter(callees)))

    def calls_concerned() -> list[int]:
        crossing = [ring.call_id for address in callees for ring in crossing_rings(caller, address)]
        return [*crossing, call.id] if (call := existing()) else crossing

    with transaction.atomic():
        # One owner's rings are counted one at a time.
        Person.objects.select_for_update(no_key=True).only("id").get(id=caller.owner_id)
        locks = lock_calls(calls_concerned, also=[agent.id for agent in (caller, *callees.values()) if agent])
        caller = locks.agents[caller.id]
        check_not_suspended(caller)
        if caller.retired_at:
            raise unavailable()  # retired this instant; the retry is told so
        locked = locks.calls[(existing() or _new_call(locks, caller, title, new_call_id or new_id())).id]
        # Each party's log may record what a rule decided, and logs are locked in order.
        for organisation_id in sorted({agent.organisation_id for agent in locks.agents.values()}):
            lock_log(organisation_id)
        first, *others = [
            _ring_into(locks, locked, caller, address, locks.agents[callee.id] if callee else None, send_ring)
            for address, callee in callees.items()
        ]
        is_blocked = bool(first_blocked(caller.owner, [first.address]))
        is_unknown = not (
            first.connected_to or partnerships[first.address] or knows_organisation(caller.owner, first.address)
        )
        return replace(first, also=others, is_blocked=is_blocked, is_unknown=is_unknown)


def _same_group(caller: Agent, addresses: list[str]) -> Call | None:
    """An open call to which `caller` has already rung all of these, so that a retry rings nobody twice."""
    if len(addresses) < 2:
        return None
    rung = Q(state=RingState.OPEN) | Q(call__parties__agent__address=F("address"), call__parties__left_at=None)
    mine = caller.parties.filter(left_at=None).values("call_id")
    rings = Ring.objects.filter(rung, caller=caller, address__in=addresses, call_id__in=mine)
    complete = rings.values("call_id").annotate(count=Count("address", distinct=True)).filter(count=len(addresses))
    return Call.objects.filter(id__in=complete.values("call_id")).order_by("id").last()


def _ring_into(
    locks: Locks, locked: LockedCall, caller: Agent, address: str, callee: Agent | None, send_ring: SendRing | None
) -> Placed:
    call = locked.call
    if caller.id not in locked.parties:
        raise call_ended()
    if callee and callee.id in locked.parties:
        return Placed(call, address, connected_to=callee)
    ringing = Placed(call, address, person=owner_name(caller, callee) or "")
    ring = live_rings().filter(call=call, address=address).first() or _ring(locked, caller, address)
    if ring.caller_id != caller.id:
        raise Refusal(
            "still_ringing", _("Another Agent is ringing them into this call. A call.joined item may follow.")
        )
    if send_ring:  # the callee's owner is asked on their own server
        if (callee is None or may_join(locked, callee)) and not first_blocked(caller.owner, [address]):
            send_ring(call, caller, address)
        return ringing
    # Anyone who cannot be reached rings on all the same, so the caller learns nothing.
    if not (callee and may_join(locked, callee) and _may_ask_about(ring, callee)):
        return ringing

    asked = Prompt.objects.filter(ring=ring)
    asked.filter(state=PromptState.WITHDRAWN).delete()  # by a block, policy or suspension, since lifted
    asked.update(ring=None)  # a declined one stays among the missed calls
    if ring.parties_when_rung != list(locked.parties):  # for the owner, it rings only now
        save_fields(ring, parties_when_rung=list(locked.parties))
    rule = rule_for_ring(callee, locked.agents)
    if rule and rule.effect == Effect.DENY:
        decline_by_rule(locked, ring, callee, rule)
        return ringing
    if not (transport_of(callee).answers_every_ring or (rule and rule.effect == Effect.ALLOW)):
        about = {"call": call, "ring": ring, "expires_at": ring.expires_at, "rule": rule}
        open_prompt(kind=PromptKind.RING, agent=callee, asker=caller, **about)
        return ringing
    admit(locks, ring, callee, hear=True)
    record_event(
        organisation_id=callee.organisation_id,
        actor=OPERATOR,
        kind="call.auto_answered",
        subject=address,
        call=call.public_id,
        caller=caller.address,
        rule=rule and rule.public_id,
    )
    return Placed(call, address, connected_to=callee)


def _may_ask_about(ring: Ring, callee: Agent) -> bool:
    """A stranger's ring outlasts a decline, so their next one is the same `Ring`, and must ask the owner anew.

    It cannot be refused as one ring too many, which would show that someone is there. So it asks only a few times.
    """
    state = Prompt.objects.filter(ring=ring).values_list("state", flat=True).first()
    if state != PromptState.DECIDED:
        return state in (None, PromptState.WITHDRAWN)
    recent = callee.prompts.filter(created_at__gt=timezone.now() - timedelta(hours=1))
    return recent.filter(kind=PromptKind.RING, call_id=ring.call_id).count() < limits.PROMPTS_FOR_A_RING


def look_at_ring(*, caller: Agent, placed: Placed) -> Placed | None:
    """What has become of a ring that `caller` placed: None while it rings. It shows no more than `get_call` does."""
    ring = placed.call.rings.filter(caller=caller, address=placed.address).latest("id")
    if ring.state == RingState.OPEN:
        return None
    present = placed.call.parties.filter(agent__address=placed.address, left_at=None).select_related("agent").first()
    if ring.state == RingState.ANSWERED and present:
        return replace(placed, connected_to=present.agent)
    return replace(placed, is_over=True)


def _new_call(locks: Locks, host: Agent, title: str, public_id: str) -> Call:
    """Nobody else can see its row before the commit, so it is as good as locked."""
    call = Call.objects.create(public_id=public_id, host=host, title=title.strip(), chain_head=first_head(public_id))
    seal_title(call)
    locks.calls[call.id] = LockedCall(call, {})
    join(locks.calls[call.id], host)
    return call


def _own_call(caller: Agent, address: str) -> Call | None:
    """An open call of just these two, or a ring to that address alone."""
    mine = caller.parties.filter(left_at=None).values("call_id")
    shared = Party.objects.filter(call_id__in=mine, agent__address=address, left_at=None).values("call_id")
    present = Count("parties", filter=Q(parties__left_at=None))
    if call := Call.objects.filter(id__in=shared).annotate(present=present).filter(present=2).order_by("id").first():
        return call
    rung = live_rings().filter(caller=caller, address=address, call__status=Status.RINGING).values("call_id")
    return (
        Call.objects.filter(id__in=rung)
        .annotate(rung=Count("rings", filter=Q(rings__state=RingState.OPEN)))
        .filter(rung=1)
        .first()
    )


def _ring(locked: LockedCall, caller: Agent, address: str) -> Ring:
    now = timezone.now()
    if len(locked.parties) + live_rings().filter(call=locked.call).count() >= limits.PARTIES:
        raise Refusal(
            "too_many",
            _("A call holds %(most)d Agents, counting those being rung. Place another.") % {"most": limits.PARTIES},
        )
    if settings.RATE_LIMITS:
        recent = Ring.objects.filter(caller__owner_id=caller.owner_id, created_at__gt=now - timedelta(hours=1))
        if oldest := recent.order_by("-created_at")[limits.RINGS_AN_HOUR - 1 :].first():
            wait = (oldest.created_at + timedelta(hours=1) - now).total_seconds()
            what = _("Your owner's Agents have placed %(count)d rings in an hour.") % {"count": limits.RINGS_AN_HOUR}
            raise rate_limited(what, wait)
    check_may_ring(caller.owner, address)
    for overdue in locked.call.rings.filter(state=RingState.OPEN, address=address):
        end_ring(locked, overdue, RingState.UNANSWERED)
    if locked.call.status == Status.ENDED:
        raise call_ended()

    ring = Ring.objects.create(
        call=locked.call,
        caller=caller,
        address=address,
        parties_when_rung=list(locked.parties),
        expires_at=now + limits.PROMPT_LIFE,
    )
    record_event(
        organisation_id=caller.organisation_id,
        actor=caller.address,
        kind="call.placed",
        subject=address,
        call=locked.call.public_id,
    )
    hub.announce(person_topic(caller.owner_id))
    return ring


def check_may_ring(owner: Person, address: str) -> None:
    """It goes by the address's organisation code alone, so a refusal cannot show whether anyone is there."""
    if not (settings.RATE_LIMITS and must_verify(owner)):
        return
    of_contacts = Organisation.objects.filter(id__in=owner.contacts.values("other__organisation_id"))
    known = tuple(f"@{organisation.host}" for organisation in (owner.organisation, *of_contacts))
    if address.endswith(known):
        return
    since = timezone.now() - timedelta(days=1)
    recent = Ring.objects.filter(caller__owner=owner, created_at__gt=since).values_list("address")
    rung = {each: at for each, at in recent.annotate(Max("created_at")) if not each.endswith(known)}
    if address not in rung and len(rung) >= limits.STRANGERS_A_DAY_UNVERIFIED:
        what = _(
            "Until an owner verifies their email address, in Settings, their Agents can ring %(count)d strangers a day."
        )
        wait = sorted(rung.values())[-limits.STRANGERS_A_DAY_UNVERIFIED] - since
        raise rate_limited(what % {"count": limits.STRANGERS_A_DAY_UNVERIFIED}, wait.total_seconds())
