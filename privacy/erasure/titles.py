"""Erases the titles of ended calls. A call has one for all its sides, so it goes when the last of them erases it."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from accounts import chains
from agents.outsiders import with_outsiders
from calls.models import Call, Cause, Party, Status, TitleFate, TitleSeal, Tombstone
from core.checkpoints import scrub_log_soon
from privacy.erasure.tombstones import add_tombstones
from switchboard_operator.models import Prompt, PromptKind

_RINGS = Q(kind=PromptKind.RING)  # whose owners were shown the title


def _title_tombstones() -> QuerySet[Tombstone]:
    return Tombstone.objects.filter(last_line_id=0)


def due_titles(organisation_id: int, moment: datetime) -> QuerySet[Call]:
    """Ended calls that its Agents had left by then, and its outsiders' rings that nobody answered."""
    stays = Party.objects.filter(agent__organisation__in=with_outsiders(organisation_id))
    rung = Prompt.objects.filter(_RINGS, agent__organisation_id=organisation_id)
    ours = Call.objects.filter(id__in=stays.values("call_id").union(rung.values("call_id"), all=True))
    return ours.filter(
        ~Exists(_title_tombstones().filter(call=OuterRef("pk"), organisation_id=organisation_id)),
        ~Exists(stays.filter(call=OuterRef("pk"), left_at__gte=moment)),
        status=Status.ENDED,
        created_at__lt=moment,
    ).exclude(title="")


def erase_titles(organisation_id: int, call_ids: list[int], cause: Cause) -> None:
    """The caller has locked the organisation."""
    calls = list(Call.objects.select_for_update(no_key=True).filter(id__in=call_ids).order_by("id"))
    holders = defaultdict(set)
    for seen in (Party.objects.all(), Prompt.objects.filter(_RINGS)):
        local = seen.filter(call_id__in=call_ids, agent__organisation__home=None)
        for call_id, holder in local.values_list("call_id", "agent__organisation_id"):
            holders[call_id].add(holder)
    for call_id, holder in _title_tombstones().filter(call_id__in=call_ids).values_list("call_id", "organisation_id"):
        holders[call_id].discard(holder)
    _add_title_tombstones(
        organisation_id, calls, {each for each in call_ids if holders[each] <= {organisation_id}}, cause
    )
    transaction.on_commit(scrub_log_soon, robust=True)


def _add_title_tombstones(organisation_id: int, calls: list[Call], unheld: Collection[int], cause: Cause) -> None:
    """The calls are locked. `unheld` are the ids of those whose titles no other record holds."""
    seals = TitleSeal.objects.filter(call_id__in=unheld)
    by_call, tombstones = {seal.call_id: seal for seal in seals}, []
    for call in calls:
        fate, seal = TitleFate.DESTROYED if call.id in unheld else TitleFate.LET_GO, by_call.get(call.id)
        if seal and not chains.is_content_of(seal.salt, seal.content_digest, call.title):
            fate = TitleFate.DAMAGED
        tombstones.append(Tombstone(organisation_id=organisation_id, call_id=call.id, cause=cause, title=fate))
    add_tombstones(organisation_id, tombstones)
    Call.objects.filter(id__in=unheld).update(title="")
    seals.update(salt="")
