"""Marks lines as gone from one organisation's record, under sealed tombstones, and purges those that none holds."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from django.db import transaction
from django.db.models import TextField, Value
from django.db.models.functions import Coalesce, Concat

from accounts import chains
from calls.files.attachments import detach
from calls.models import DESTROYED, Artifact, Cause, Delivery, Line, MessageSeal, Tombstone, TombstoneCount
from calls.seals import count_facts, is_true_count, seal_tombstone
from calls.search.indexing import reindex_lines
from core.checkpoints import scrub_log_soon
from core.id_lists import listed
from privacy.erasure.seal_checks import SealCheck, check_seals


def erase_under_tombstones(
    organisation_id: int, calls_of: Mapping[int, int | None], unheld: Collection[int], cause: Cause
) -> None:
    """`calls_of` has each line's call, which is locked. `unheld` are those of the lines that no other record holds."""
    by_call = defaultdict(list)
    for line_id in sorted(calls_of):
        by_call[calls_of[line_id]].append(line_id)
    found = check_seals(unheld) if unheld else SealCheck()
    tombstones = [
        Tombstone(
            organisation_id=organisation_id,
            call_id=call_id,
            cause=cause,
            first_line_id=line_ids[0],
            last_line_id=line_ids[-1],
            lines=line_ids,
            destroyed=[each for each in line_ids if each in unheld],
            damaged=[each for each in line_ids if each in found.damaged],
            remains=found.remains.get(call_id, {}),
        )
        for call_id, line_ids in by_call.items()
    ]
    add_tombstones(organisation_id, tombstones)

    marks = Concat(
        Coalesce("erased_from", Value(","), output_field=TextField()),
        Value(f"{organisation_id},"),
        output_field=TextField(),
    )
    if still_held := [each for each in calls_of if each not in unheld]:
        Line.objects.filter(id__in=listed(still_held)).update(erased_from=marks)
    if unheld:
        _purge({each: calls_of[each] for each in unheld})


def _purge(calls_of: Mapping[int, int | None]) -> None:
    """Destroys their content. Their ids, times, senders and seals stay."""
    line_ids = list(calls_of)
    lines = Line.objects.filter(id__in=listed(line_ids))
    Artifact.objects.filter(line_id__in=listed(line_ids)).delete()
    detach(lines, at_once=True)
    lines.update(**DESTROYED, is_indexed=True)
    # Without its salt, a digest confirms no guess at the text.
    Delivery.objects.filter(line_id__in=listed(line_ids)).update(salt="")
    MessageSeal.objects.filter(line_id__in=listed(line_ids)).update(salt="")
    reindex_lines(calls_of)
    transaction.on_commit(scrub_log_soon, robust=True)


def add_tombstones(organisation_id: int, tombstones: list[Tombstone]) -> None:
    """Numbers and seals them, so that a removed one leaves a gap. The caller has locked the organisation."""
    count, _is_new = TombstoneCount.objects.get_or_create(organisation_id=organisation_id)
    was_true = is_true_count(count)
    for tombstone in tombstones:
        count.numbered += 1
        tombstone.number = count.numbered
        seal_tombstone(tombstone)
    chains.seal(count, count_facts(count), None)
    if not was_true:  # or erasing again would cover up an edit to it
        count.seal = ""
    count.save()
    Tombstone.objects.bulk_create(tombstones)
