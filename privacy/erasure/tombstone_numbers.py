"""Numbers and seals an organisation's tombstones, so that a removed one leaves a gap."""

from accounts import chains
from calls.models import Tombstone, TombstoneCount
from calls.seals import count_facts, is_true_count, seal_tombstone


def add_tombstones(organisation_id: int, tombstones: list[Tombstone]) -> None:
    """The caller has locked the organisation."""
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
