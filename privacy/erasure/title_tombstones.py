"""A call has one title for all its sides, so the title goes when the last of them lets it go."""

from collections.abc import Collection

from accounts import chains
from calls.models import Call, Cause, TitleFate, TitleSeal, Tombstone
from privacy.erasure.tombstone_numbers import add_tombstones


def bury_titles(organisation_id: int, calls: list[Call], unheld: Collection[int], cause: Cause) -> None:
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
