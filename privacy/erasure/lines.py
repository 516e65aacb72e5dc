"""Takes a set of lines out of one organisation's record, and out of the gates and inboxes where they still wait.

Any number of lines take much the same statements.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Organisation, person_topic
from accounts.people import lock_organisation
from agents.outsiders import with_outsiders
from calls.entry_states import end_questions
from calls.items import notice
from calls.locks import Locks, lock_calls
from calls.models import (
    Cause,
    Delivery,
    ErasureRequest,
    Item,
    Kind,
    Line,
    Minute,
    Outcome,
    Party,
    RequestState,
    kept_by,
)
from calls.notices import Reason
from core.hub import hub
from core.id_lists import listed
from core.refusals import Refusal
from federation.partners.outcomes import give_up_on
from privacy.erasure.copies import erase_copies
from privacy.erasure.tombstones import erase_under_tombstones
from switchboard_operator.lines.gates import settle
from switchboard_operator.lines.undelivered import drop, held_on


@dataclass
class _Sides:
    """Which organisations a line concerns."""

    call_id: int | None
    author: int  # its speaker's, or an outsider's home; for a private message, its reader's
    erased_from: str
    holders: set[int] = field(default_factory=set)  # with those that have erased it
    concerned: set[int] = field(default_factory=set)  # and those for which it was held or dropped
    is_held: bool = False


def lock_record(organisation_id: int) -> Organisation:
    """So that nothing is erased once a legal hold has been saved."""
    organisation = lock_organisation(organisation_id)
    if organisation.legal_hold:
        message = _("Your organisation is under a legal hold, so nothing can be erased. An admin can lift it.")
        raise Refusal("conflict", message)
    return organisation


def _sides_of(organisation_id: int, line_ids: Collection[int]) -> dict[int, _Sides]:
    lines = Line.objects.filter(kept_by(organisation_id), id__in=listed(line_ids), kind__in=[Kind.LINE, Kind.MESSAGE])
    sides = ("speaker__organisation_id", "speaker__organisation__home_id", "written_for__organisation_id")
    found = {}
    for line_id, call_id, erased_from, speaker, home, reader in lines.values_list(
        "id", "call_id", "erased_from", *sides
    ):
        # An outsider holds no record, so what it said is its home's to erase, and only its listeners keep it.
        author = home or speaker or reader
        found[line_id] = _Sides(call_id, author, erased_from or "", set() if home else {author}, {author})
    deliveries = Delivery.objects.filter(line_id__in=listed(found))
    columns = ("line_id", "listener__organisation_id", "listener__organisation__home_id", "outcome")
    for line_id, listener, home, outcome in deliveries.values_list(*columns):
        line = found[line_id]
        line.concerned.add(home or listener)
        line.is_held |= outcome == Outcome.HELD
        if outcome == Outcome.DELIVERED and not home:
            line.holders.add(listener)
    return {line_id: each for line_id, each in found.items() if organisation_id in each.concerned}


@transaction.atomic
def erase_lines(*, organisation_id: int, line_ids: Collection[int], cause: Cause) -> dict[int, set[int]]:
    """Gives the organisations that still hold each line that it erased. The caller has checked its actor's right.

    It passes over notices, lines that never concerned this organisation, and those that it has erased already.
    """
    lock_record(organisation_id)
    call_ids = [
        each for each in set(Line.objects.filter(id__in=listed(line_ids)).values_list("call_id", flat=True)) if each
    ]
    locks = lock_calls(lambda: call_ids, also=_open_items(line_ids).values_list("agent_id", flat=True))

    sides_by_line = _sides_of(organisation_id, line_ids)
    if held := {line_id: each.call_id for line_id, each in sides_by_line.items() if each.is_held}:
        give_up_on(held, locks)
        _drop_held(locks, organisation_id, held)
        sides_by_line = _sides_of(organisation_id, line_ids)
    if not sides_by_line:
        return {}
    erased = list(sides_by_line)
    own = [line_id for line_id, each in sides_by_line.items() if each.author == organisation_id]
    others = {
        line_id: {holder for holder in each.holders - {organisation_id} if f",{holder}," not in each.erased_from}
        for line_id, each in sides_by_line.items()
    }
    unheld = {line_id for line_id, holders in others.items() if not (holders or sides_by_line[line_id].is_held)}

    # An admin takes back what their side said from every inbox. Age or a deletion takes nothing from another's,
    # but an outsider is never handed a line that no record holds.
    _take_from_inboxes(locks, organisation_id, erased, recalled={*unheld, *(own if cause == Cause.ADMIN else [])})
    _forget_fingerprints(own, call_ids)
    erase_copies(organisation_id, erased)
    entries = Minute.objects.filter(line_id__in=listed(erased))
    end_questions(
        entries.filter(line__in=entries.filter(owner__organisation=organisation_id).exclude(side="").values("line"))
    )
    entries.filter(Q(owner__organisation=organisation_id) | Q(line_id__in=listed(unheld))).delete()
    requests = ErasureRequest.objects.filter(line_id__in=listed(erased), holder_id=organisation_id)
    requests.update(state=RequestState.ACCEPTED, closed_at=timezone.now())
    erase_under_tombstones(
        organisation_id, {line_id: each.call_id for line_id, each in sides_by_line.items()}, unheld, cause
    )
    if cause == Cause.ADMIN:
        owners = Party.objects.filter(call_id__in=call_ids).values_list("agent__owner_id", flat=True)
        hub.announce(*map(person_topic, set(owners.filter(agent__organisation_id=organisation_id))))
    return others


def _forget_fingerprints(line_ids: list[int], call_ids: list[int]) -> None:
    """A retry's answer would confirm a guess at the text. The digest of its `key` stays, so it is not said again."""
    lines = Line.objects.filter(id__in=listed(line_ids)).exclude(fingerprint="")
    Party.objects.filter(call_id__in=call_ids, last_fingerprint__in=lines.values("fingerprint")).update(
        last_fingerprint=""
    )
    lines.update(fingerprint="")


def _drop_held(locks: Locks, organisation_id: int, calls_of: Mapping[int, int | None]) -> None:
    """A line of its own goes to nobody. Another's is kept from its own Agents, as if their owners had denied it."""
    these = Q(line_id__in=list(calls_of))
    our_side = set(with_outsiders(organisation_id).values_list("id", flat=True))
    for locked in (locks.calls[call_id] for call_id in sorted(filter(None, set(calls_of.values())))):
        speaker_ids = set(held_on(locked).filter(these).values_list("speaker_id", flat=True))
        ours = [agent.id for agent in locked.agents if agent.organisation_id in our_side]
        drop(locked, these & Q(speaker_id__in=ours), Reason.ERASED)
        drop(locked, these & Q(listener_id__in=ours), Reason.DENIED)
        for speaker_id in sorted(speaker_ids):
            settle(locked, locks.agents[speaker_id])


def _open_items(line_ids: Collection[int]) -> QuerySet[Item]:
    """Add no filter on their Agents, or SQLite walks those Agents' whole history."""
    return Item.objects.filter(line_id__in=listed(line_ids), handled=False)


def _take_from_inboxes(locks: Locks, organisation_id: int, line_ids: list[int], *, recalled: Collection[int]) -> None:
    """Its own Agents owe these lines no answer. The `recalled` ones are handed to nobody else's either."""
    unhanded, handed = [], []
    about = ("line_id", "line__call_id", "line__public_id", "line__kind")
    for row in _open_items(line_ids).values("id", "agent_id", "agent__organisation_id", "first_handed_at", *about):
        is_ours = row["agent__organisation_id"] == organisation_id
        if row["first_handed_at"] is None and (is_ours or row["line_id"] in recalled):
            unhanded.append(row)
        elif is_ours:
            handed.append(row["id"])
    if handed:
        Item.objects.filter(id__in=listed(handed)).update(handled=True)
    if unhanded:
        _withdraw(locks, sorted(unhanded, key=lambda row: row["id"]))


def _withdraw(locks: Locks, rows: Sequence[Mapping[str, Any]]) -> None:
    """Each item becomes a notice with the same `seq`, so no cursor moves and no gap opens."""
    notices = Line.objects.bulk_create(
        notice(row["agent_id"], row["line__call_id"], Kind.WITHDRAWN, line_id=row["line__public_id"]) for row in rows
    )
    Item.objects.bulk_update([Item(id=row["id"], line=each) for row, each in zip(rows, notices, strict=True)], ["line"])
    # Or they would count as unread for good.
    spoken = Counter((row["agent_id"], row["line__call_id"]) for row in rows if row["line__kind"] == Kind.LINE)
    for (agent_id, call_id), count in spoken.items():
        stay = Party.objects.filter(agent_id=agent_id, call_id=call_id, is_latest=True)
        stay.update(lines_heard=F("lines_heard") - count)
    readers = {locks.agents[row["agent_id"]] for row in rows if row["agent_id"] in locks.agents}
    hub.announce(*(person_topic(agent.owner_id) for agent in readers))
