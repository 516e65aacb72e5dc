"""Takes a partner's events for one call: each once, in order, and only as the Agent of theirs that is on it."""

from collections.abc import Collection
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.models import Block
from accounts.partners import Partnership, live_partnerships
from agents.identity import lock_agent
from agents.models import Agent, AgentKind
from agents.outsiders import add_outside_agent, outside_person
from calls.content import Content
from calls.files.links import UPLOAD, path_for
from calls.files.uploads import begin_upload, check_quota_with_outsiders, too_large
from calls.locks import LockedCall, Locks, lock_call, lock_calls
from calls.models import Call, FileState, Line, Outcome, Party, Ring, RingState, Status
from calls.notices import Reason
from core import limits
from core.batches import batch, update
from core.rate_limits import rate_limited
from core.refusals import Refusal
from core.rows import prepared
from core.saving import save_fields
from core.sizes import Json
from federation.partners import schemas
from federation.partners.endings import end_here
from federation.partners.models import RemoteCall
from federation.partners.outcomes import note_outcome, note_receipt
from federation.partners.transport import PartnerTransport, is_remote, lock_remote_call
from switchboard_operator.calls.admission import admit, may_join
from switchboard_operator.calls.rings import place_call
from switchboard_operator.lines.talk import say_on


def out_of_step() -> Refusal:
    """The same for a call that is someone else's or nobody's."""
    return Refusal("out_of_step", "These do not follow the last event of a call of yours here. Nothing was changed.")


@prepared
def _open_call(partnership_id: int, public_id: str) -> QuerySet[RemoteCall]:
    return RemoteCall.objects.filter(partnership_id=partnership_id, call__public_id=public_id, closed_at=None)


@prepared
def _line_called(public_id: str) -> QuerySet[Line]:
    return Line.objects.filter(public_id=public_id).only("id")


def access_call(partnership: Partnership, public_id: str) -> RemoteCall:
    found = next(iter(_open_call(partnership.id, public_id)), None)
    if found is None:
        raise out_of_step()
    return found


@transaction.atomic
def receive_events(*, partnership: Partnership, request: schemas.Events) -> Json:
    if any(isinstance(event, schemas.Ring | schemas.Answer) for event in request.events):
        _lock(partnership)  # its people and Agents are added by one transaction at a time
    first = request.events[0]
    if (
        isinstance(first, schemas.Ring)
        and not request.after
        and not Call.objects.filter(public_id=request.call).exists()
    ):
        _begin_call(partnership, request.call, first)

    call_id = access_call(partnership, request.call).call_id
    if any(isinstance(event, schemas.Answer) for event in request.events):
        # The Agent that joins may be on other calls, so it is locked in its turn, with the caller.
        rung = partnership.partner.agents.filter(address__in=Ring.objects.filter(call_id=call_id).values("address"))
        lock_calls(lambda: [call_id], also=rung.values_list("id", flat=True))
    locked, remote_call = lock_call(call_id), lock_remote_call(call_id)
    assert remote_call
    ids = [request.after_id, *(event.id for event in request.events)]
    known = remote_call.received - request.after  # how many of these it has had already
    if remote_call.closed_at or known < 0 or (known < len(ids) and ids[known] != remote_call.received_id):
        raise out_of_step()
    if new := request.events[known:]:
        if remote_call.queued - remote_call.acknowledged >= limits.PARTNER_EVENTS_UNTAKEN:  # each line adds an outcome
            raise rate_limited("Take this server's events for the call first.", 10)
        for event in new:
            with batch():
                locked = _apply(partnership, locked, event)
        update(remote_call, received=remote_call.received + len(new), received_id=new[-1].id)
    return {"received": remote_call.received, "received_id": remote_call.received_id}


def _lock(partnership: Partnership) -> None:
    if not live_partnerships().select_for_update(no_key=True).filter(id=partnership.id).exists():
        raise Refusal("ended", "This partnership has ended.")


def _remote_agent(partnership: Partnership, address: str, owner: schemas.Owner) -> Agent:
    """An address keeps its first owner, and its blocks follow it to any other id or server that it is given."""
    organisation = partnership.partner
    person = outside_person(organisation=organisation, name=owner.name, key=owner.id)
    agent = organisation.agents.filter(address=address).first()
    if agent is None:
        agent = add_outside_agent(kind=AgentKind.REMOTE, owner=person, name=address.partition("@")[0])
    elif agent.owner.name != owner.name:
        save_fields(agent.owner, name=owner.name)
    known = Agent.objects.filter(address=address, organisation__home_id=partnership.organisation_id)
    share_blocks({person.id, *known.values_list("owner_id", flat=True)})
    return agent


def _begin_call(partnership: Partnership, public_id: str, ring: schemas.Ring) -> None:
    """It does the same whether or not anyone has the address."""
    theirs, ours = f"@{partnership.partner.host}", f"@{partnership.organisation.host}"
    if not (ring.caller.endswith(theirs) and ring.to.endswith(ours)):
        raise Refusal("forbidden", "A partner rings only from its own addresses, and only to ours.")
    recent = partnership.calls.filter(created_at__gt=timezone.now() - timedelta(hours=1), call__host__kind="remote")
    if settings.RATE_LIMITS and recent.count() >= limits.PARTNER_RINGS_AN_HOUR:
        raise rate_limited("That is too many rings in an hour.", 60)
    caller = _remote_agent(partnership, ring.caller, ring.owner)
    call = place_call(caller=caller, to=ring.to, call_id=None, title=ring.title, new_call_id=public_id).call
    RemoteCall.objects.create(call=call, partnership=partnership, received=1, received_id=ring.id)


def _apply(partnership: Partnership, locked: LockedCall, event: schemas.Event) -> LockedCall:
    """Gives the call as it now stands. An event that comes too late to matter changes nothing."""
    remote = next(filter(is_remote, locked.agents), None)
    match event:
        case schemas.Line():
            _say(locked, remote, event)
        case schemas.Outcome():
            note_outcome(locked, event.line, event.status, Reason(event.reason))
        case schemas.Receipt() if remote:
            note_receipt(locked, remote, event.lines)
        case schemas.Plain(type="hang_up"):
            end_here(locked)
        case schemas.Answer() if locked.call.status == Status.RINGING and not remote:
            _connect(partnership, locked, event.owner)
        case schemas.Ring() if locked.call.status == Status.RINGING and remote:
            ring = locked.call.rings.latest("id")
            if ring.expires_at > timezone.now():
                place_call(caller=remote, to=ring.address, call_id=locked.call.public_id, title="")
                return lock_call(locked.call.id)
    return locked


def _connect(partnership: Partnership, locked: LockedCall, owner: schemas.Owner) -> None:
    ring = locked.call.rings.get(state=RingState.OPEN)
    callee = lock_agent(_remote_agent(partnership, ring.address, owner))
    if ring.expires_at <= timezone.now() or not may_join(locked, callee):
        end_here(locked)
        return
    caller = locked.parties[ring.caller_id].agent
    # The other server withdraws a ring that crossed this one, so none is locked or ended here.
    admit(Locks({locked.call.id: locked}, {caller.id: caller, callee.id: callee}), ring, callee, hear=True)


def _say(locked: LockedCall, speaker: Agent | None, line: schemas.Line) -> None:
    if speaker is None or locked.call.status != Status.CONNECTED:
        PartnerTransport().report_outcome(locked.call, [line.line], Outcome.UNDELIVERED, Reason.HANG_UP)
        return
    content = Content.from_json(line.model_dump())
    party, person = locked.parties[speaker.id], speaker.owner if line.person else None
    if _line_called(line.line):
        raise Refusal("invalid_argument", "That line's id has been used. Nothing was changed.")
    try:
        content.check()
        say_on(locked, party, content, findings=None, person=person, uploader=speaker, public_id=line.line)
    except Refusal:  # which comes before anything is written
        PartnerTransport().report_outcome(locked.call, [line.line], Outcome.UNDELIVERED, Reason.REFUSED)


def share_blocks(person_ids: Collection[int]) -> None:
    """These rows stand for one of a partner's people, so whoever has blocked one has blocked them all."""
    blocks = Block.objects.filter(blocked_id__in=person_ids)
    copies = [
        Block(person_id=block.person_id, blocked_id=each, address=block.address)
        for block in blocks
        for each in person_ids
        if each != block.blocked_id
    ]
    Block.objects.bulk_create(copies, ignore_conflicts=True)


def offer_upload(*, partnership: Partnership, request: schemas.File) -> Json:
    """A file that is here already needs no second upload, so a retry adds nothing."""
    stays = Party.objects.filter(call_id=access_call(partnership, request.call).call_id, agent__kind=AgentKind.REMOTE)
    party = stays.select_related("agent__owner__organisation", "call").first()
    if party is None:
        raise out_of_step()
    owner = party.agent.owner
    same = owner.files.filter(agent=party.agent, name=request.name, media_type=request.media_type)
    if file := same.filter(sha256=request.sha256, state=FileState.STORED).first():
        return {"id": file.public_id, "path": None}
    if party.call.status != Status.CONNECTED:
        raise Refusal("call_ended", "That call is not open.")
    if request.size > settings.FILE_BYTES:
        raise too_large()
    check_quota_with_outsiders(partnership.organisation_id, request.size)
    file = begin_upload(owner=owner, agent=party.agent, name=request.name, media_type=request.media_type)
    return {"id": file.public_id, "path": path_for(file, UPLOAD, owner)}
