"""Seals on rows that stand outside any chain."""

from accounts import chains
from accounts.leaving.models import Deletion
from accounts.models import Sealed
from core.times import iso


def is_sealed(row: Sealed, facts: object, content: object) -> bool:
    seal = (getattr(row, column) for column in chains.SEAL_COLUMNS)
    stored = chains.Stored("", "", 0, facts, content, False, *seal)
    return row.seal_version == chains.VERSION and stored.fault([""]) is None


def deletion_facts(deletion: Deletion) -> object:
    """Stored rows depend on this list."""
    return ["deleted", deletion.organisation_id, deletion.by_id, iso(deletion.at)]


def was_deleted(organisation_id: int) -> bool:
    deletion = Deletion.objects.filter(organisation_id=organisation_id).first()
    return deletion is not None and is_sealed(deletion, deletion_facts(deletion), "")
