"""A call as a person reads it, for the pages and the API alike."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Prefetch, Q, QuerySet
from django.utils.functional import cached_property
from django.utils.translation import gettext as _

from accounts.leaving.kept_names import show_kept_names
from accounts.models import Person
from accounts.partners import live_partnerships, partner_ids
from agents.models import Agent, AgentKind
from calls.access import (
    calls_of,
    heard_by_agents,
    live_rings_of,
    overlap,
    prefetch_live_rings,
    secrets_put_to,
    spoken_for_owner,
    status_for,
)
from calls.minutes import minutes_on
from calls.models import Call, Delivery, File, Item, Kind, Line, Minute, Outcome, Party, Status, Tombstone
from calls.shapes import shown_text
from core.refusals import Refusal
from switchboard_operator.lines.outgoing_review import is_reviewed, policy_requires_review
from switchboard_operator.models import Prompt
from web.calls.notices import for_owner
from web.calls.shown_domains import ShownDomains
from web.files.captions import caption, files_on


@dataclass
class Recipient:
    name: str
    address: str
    status: str
    read: bool
    shown_for_review: bool  # and not delivered


@dataclass
class Entry:
    line: Line
    text: str
    own: bool  # said by one of the reader's Agents
    recipients: list[Recipient]
    message_read: bool  # of a private message, which has no deliveries
    files: list[File]
    minute: Minute | None  # of the entry that it begins
    about: Line | None  # that it replies to, moves or replaces, if this side has heard that
    note: str  # with which the reader dropped it
    tombstone: Tombstone | None

    @property
    def notice(self) -> str:
        return for_owner(self.line) or self.text

    @property
    def speaker(self) -> str:
        return self.line.sender.partition("@")[0]

    @property
    def audience(self) -> list[Recipient]:
        """Less the speaker, which hears its owner's line whatever becomes of it elsewhere."""
        return [recipient for recipient in self.recipients if recipient.address != self.line.sender]

    @property
    def state(self) -> str:
        return next((state for state in ("held", "undelivered", "delivered") if state in self.tally), "read")

    @cached_property
    def tally(self) -> dict[str, list[str]]:
        """The names of those whom it is held for, was dropped for, has reached unread, or was read by."""
        names: dict[str, list[str]] = {}
        for recipient in self.audience:
            names.setdefault("read" if recipient.read else recipient.status, []).append(recipient.name)
        return names

    @property
    def has_artifact(self) -> bool:
        return bool(self.line.artifact_name) and self.text == self.line.text

    @property
    def listed_files(self) -> list[dict[str, object]]:
        return [file.as_json() for file in self.files]

    @property
    def is_only_files(self) -> bool:
        return bool(self.files) and self.text == caption(file.name for file in self.files)


def _reference(line: Line) -> str:
    facts = line.facts if line.is_spoken and line.facts else {}
    return str(facts.get("about") or facts.get("replaces") or "")


def entries(lines: Sequence[Line], view: "CallView", *, show_secrets: bool) -> list[Entry]:
    """Of an incoming line, a reader learns only what became of it on their own side."""
    own_ids, lines = view.own_ids, [line.as_kept_by(view.organisation_id) for line in lines]
    met = {party.agent_id: party.agent for party in view.parties}  # with the names that a legal hold keeps
    for line in lines:
        if speaker := met.get(line.speaker_id or 0):
            line.speaker = speaker
            if line.person_id == speaker.owner_id:
                line.person = speaker.owner
    spoken = [line.id for line in lines if line.is_spoken or line.kind == Kind.MESSAGE]
    read = set(
        Item.objects.filter(line_id__in=spoken, first_handed_at__isnull=False).values_list("line_id", "agent_id")
    )
    recipients = defaultdict(list)
    for each in Delivery.objects.filter(line_id__in=spoken).select_related("listener").order_by("id"):
        if each.speaker_id in own_ids or each.listener_id in own_ids:
            was_read = (each.line_id, each.listener_id) in read
            reviewed = each.asked and each.outcome != Outcome.DELIVERED
            recipients[each.line_id].append(
                Recipient(each.listener.name, each.listener.address, each.outcome, was_read, reviewed)
            )
    files = files_on(line for line in lines if show_secrets or not line.is_withheld)
    began = view.minutes().filter(line_id__in=[line.id for line in lines if line.in_minutes])
    minutes = {minute.line_id: minute for minute in began}
    named = Line.objects.filter(heard_by_agents(own_ids), public_id__in=set(map(_reference, lines)) - {""})
    referred = {each.public_id: each.as_kept_by(view.organisation_id) for each in named.select_related("call")}
    dropped = [
        line_id for line_id, each in recipients.items() if any(one.status == Outcome.UNDELIVERED for one in each)
    ]
    noted = Prompt.objects.filter(line_id__in=dropped if show_secrets else [], owner=view.own[0].agent.owner_id)
    notes = dict(noted.exclude(note="").values_list("line_id", "note"))
    erased = [line.id for line in lines if line.is_erased]
    covering = Tombstone.objects.filter(organisation_id=view.organisation_id, call=view.call) if erased else None
    found = (
        covering.filter(last_line_id__gte=min(erased), first_line_id__lte=max(erased)) if covering is not None else []
    )
    tombstones = {line_id: tombstone for tombstone in found for line_id in tombstone.lines}
    return [
        Entry(
            line,
            (show_secrets and line.text) or shown_text(line),
            line.speaker_id in own_ids,
            recipients[line.id],
            (line.id, line.written_for_id) in read,
            files.get(line.id, []),
            minutes.get(line.id),
            referred.get(_reference(line)),
            notes.get(line.id, ""),
            tombstones.get(line.id),
        )
        for line in lines
    ]


@dataclass
class CallView:
    """One side of a call: that of the Agents in `own`."""

    call: Call
    own: list[Party]
    parties: list[Party]  # the latest stay of each Agent that this side met there, and its own
    ringing: list[str]
    last_line: Line | None = None  # these two only for the list of calls
    owed: int = 0

    @cached_property
    def is_partner_down(self) -> bool:
        remote = [party.agent.organisation_id for party in self.present if party.agent.kind == AgentKind.REMOTE]
        return live_partnerships().filter(partner_id__in=remote).exclude(failing_since=None).exists()

    @property
    def own_ids(self) -> list[int]:
        return [party.agent_id for party in self.own]

    @cached_property
    def domains(self) -> ShownDomains:
        return ShownDomains(party.agent.owner for party in self.parties)

    @cached_property
    def partner_ids(self) -> set[int]:
        return partner_ids(self.organisation_id)

    @property
    def organisation_id(self) -> int:
        return self.own[0].agent.organisation_id

    @property
    def others(self) -> list[Agent]:
        return [party.agent for party in self.parties if party.agent_id != self.own[0].agent_id]

    @property
    def status(self) -> str:
        return next((status for party in self.own if (status := status_for(party)) != Status.ENDED), Status.ENDED.value)

    @property
    def is_host(self) -> bool:
        return any(party.agent_id == self.call.host_id and not party.left_at for party in self.own)

    @property
    def present(self) -> list[Party]:
        return [party for party in self.parties if not party.left_at] if self.status != Status.ENDED else []

    @property
    def own_present(self) -> list[Party]:
        return [party for party in self.present if party in self.own]

    @property
    def latest(self) -> Party:
        return max(self.own, key=lambda party: party.last_at)

    @property
    def rung(self) -> list[str]:
        """Every address that this side rang, answered or not."""
        return [ring.address for ring in self.call.rings.all() if ring.caller_id in self.own_ids]

    @property
    def reviewed(self) -> list[str]:
        """The names of this side's Agents whose lines wait for their owner."""
        agents = [party.agent for party in self.present]
        return [party.agent.name for party in self.own if not party.left_at and is_reviewed(party, agents)]

    @property
    def must_be_reviewed(self) -> bool:
        return policy_requires_review(self.own[0].agent, [party.agent for party in self.present])

    @property
    def unseen(self) -> int:
        return max(0, *(party.line_count - party.lines_seen for party in self.own))

    def minutes(self) -> QuerySet[Minute]:
        return minutes_on(self.call, self.own_ids)

    def lines(self) -> QuerySet[Line]:
        """For an owner's view."""
        visible = spoken_for_owner(self.own_ids) | Q(written_for_id__in=self.own_ids)
        if any(party.agent.is_outsider for party in self.parties):
            visible |= secrets_put_to(self.own[0].agent.owner)
        return self.call.lines.filter(visible)


def with_parties(calls: QuerySet[Call]) -> QuerySet[Call]:
    parties = Party.objects.select_related("agent__owner__organisation", "agent__organisation").order_by("id")
    return calls.select_related("host").prefetch_related(
        Prefetch("parties", parties), "rings", prefetch_live_rings("rings")
    )


def view_of(call: Call, *, owner: Person | None = None, organisation_id: int | None = None) -> CallView:
    """`call` comes from `with_parties`."""
    everyone = list(call.parties.all())
    own = [each for each in everyone if each.agent.owner == owner or each.agent.organisation_id == organisation_id]
    met = {other.agent_id for other in everyone if any(overlap(party, other) for party in own)}
    known = [other for other in everyone if other.is_latest and other.agent_id in met]
    own_ids = {party.agent_id for party in own}
    ringing = [ring.address for ring in live_rings_of(call) if ring.caller_id in own_ids]
    view = CallView(call, [party for party in own if party.is_latest], known, ringing)
    for party in known:
        party.agent.organisation = party.agent.owner.organisation  # one instance, so that a kept name shows in both
    if own:
        show_kept_names(view.organisation_id, (party.agent.owner for party in known))
    return view


def access_view(owner: Person, call_id: str) -> CallView:
    call = with_parties(calls_of(owner)).filter(public_id=call_id).first()
    if call is None:
        raise Refusal("not_found", _("No such call. Calls lists yours."))
    return view_of(call, owner=owner)
