from collections.abc import Iterable

from django.db.models.expressions import RawSQL


def listed(ids: Iterable[int]) -> RawSQL:
    """For `id__in`, where hundreds of ids go into many statements. The ORM would prepare each id every time."""
    return RawSQL(",".join(map("{:d}".format, ids)) or "NULL", [])
