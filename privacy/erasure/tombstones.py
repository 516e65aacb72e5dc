"""Marks lines as gone from one organisation's record, under sealed tombstones."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from django.db.models import TextField, Value
from django.db.models.functions import Coalesce, Concat

from calls.models import Cause, Line, Tombstone
from core.id_lists import listed
from privacy.erasure.purge import destroy
from privacy.erasure.seal_checks import Examined, examine
from privacy.erasure.tombstone_numbers import add_tombstones


def bury(organisation_id: int, calls_of: Mapping[int, int | None], unheld: Collection[int], cause: Cause) -> None:
    """`calls_of` has each line's call, which is locked. `unheld` are those of the lines that no other record holds."""
    by_call = defaultdict(list)
    for line_id in sorted(calls_of):
        by_call[calls_of[line_id]].append(line_id)
    found = examine(unheld) if unheld else Examined()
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
        destroy({each: calls_of[each] for each in unheld})
