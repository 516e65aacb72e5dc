"""Takes a set of lines out of one organisation's record. Any number of them take much the same statements."""

from collections.abc import Collection
from dataclasses import dataclass, field

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Organisation, person_topic
from calls.locks import lock_calls
from calls.models import Cause, Delivery, ErasureRequest, Kind, Line, Outcome, Party, RequestState, kept_by
from core.hub import hub
from core.id_lists import listed
from core.refusals import Refusal
from federation.partners.outcomes import give_up_on
from privacy.erasure.copies import erase_copies
from privacy.erasure.in_transit import drop_held, open_items, take_from_inboxes
from privacy.erasure.tombstones import bury


@dataclass
class _Standing:
    """Which organisations a line concerns."""

    call_id: int | None
    author: int  # its speaker's, or an outsider's home; for a private message, its reader's
    erased_from: str
    holders: set[int] = field(default_factory=set)  # with those that have erased it
    concerned: set[int] = field(default_factory=set)  # and those for which it was held or dropped
    is_held: bool = False


def lock_record(organisation_id: int) -> Organisation:
    """So that nothing is erased once a legal hold has been saved."""
    organisation = Organisation.objects.select_for_update(no_key=True).get(id=organisation_id)
    if organisation.legal_hold:
        message = _("Your organisation is under a legal hold, so nothing can be erased. An admin can lift it.")
        raise Refusal("conflict", message)
    return organisation


def _standings(organisation_id: int, line_ids: Collection[int]) -> dict[int, _Standing]:
    lines = Line.objects.filter(kept_by(organisation_id), id__in=listed(line_ids), kind__in=[Kind.LINE, Kind.MESSAGE])
    sides = ("speaker__organisation_id", "speaker__organisation__home_id", "written_for__organisation_id")
    found = {}
    for line_id, call_id, erased_from, speaker, home, reader in lines.values_list(
        "id", "call_id", "erased_from", *sides
    ):
        # An outsider holds no record, so what it said is its home's to erase, and only its listeners keep it.
        author = home or speaker or reader
        found[line_id] = _Standing(call_id, author, erased_from or "", set() if home else {author}, {author})
    deliveries = Delivery.objects.filter(line_id__in=listed(found))
    columns = ("line_id", "listener__organisation_id", "listener__organisation__home_id", "outcome")
    for line_id, listener, home, outcome in deliveries.values_list(*columns):
        standing = found[line_id]
        standing.concerned.add(home or listener)
        standing.is_held |= outcome == Outcome.HELD
        if outcome == Outcome.DELIVERED and not home:
            standing.holders.add(listener)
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
    locks = lock_calls(lambda: call_ids, also=open_items(line_ids).values_list("agent_id", flat=True))

    standings = _standings(organisation_id, line_ids)
    if held := {line_id: each.call_id for line_id, each in standings.items() if each.is_held}:
        give_up_on(held, locks)
        drop_held(locks, organisation_id, held)
        standings = _standings(organisation_id, line_ids)
    if not standings:
        return {}
    erased = list(standings)
    own = [line_id for line_id, each in standings.items() if each.author == organisation_id]
    others = {
        line_id: {holder for holder in each.holders - {organisation_id} if f",{holder}," not in each.erased_from}
        for line_id, each in standings.items()
    }
    unheld = {line_id for line_id, holders in others.items() if not (holders or standings[line_id].is_held)}

    # An admin takes back what their side said from every inbox. Age or a deletion takes nothing from another's,
    # but an outsider is never handed a line that no record holds.
    take_from_inboxes(locks, organisation_id, erased, recalled={*unheld, *(own if cause == Cause.ADMIN else [])})
    _forget_fingerprints(own, call_ids)
    erase_copies(organisation_id, erased)
    requests = ErasureRequest.objects.filter(line_id__in=listed(erased), holder_id=organisation_id)
    requests.update(state=RequestState.ACCEPTED, closed_at=timezone.now())
    bury(organisation_id, {line_id: each.call_id for line_id, each in standings.items()}, unheld, cause)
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
