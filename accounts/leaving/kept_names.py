"""The names of erased outsiders, as an organisation under a legal hold goes on seeing them."""

from collections.abc import Iterable

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from accounts.leaving.models import KeptName
from accounts.models import Person


def under_hold(path: str) -> Q:
    """For the organisation at that path. A restore may have lost its hold, so a pause counts as one."""
    return Q((f"{path}__legal_hold", True)) | Q((f"{path}__retention_paused", True))


def _kept_by(organisation_id: int) -> QuerySet[KeptName]:
    return KeptName.objects.filter(under_hold("holder"), holder_id=organisation_id)


def names_on_record(organisation_id: int, person: str) -> tuple[Coalesce, Coalesce]:
    """For a query: the names of the person at that path, and of their organisation."""
    kept = _kept_by(organisation_id).filter(person=OuterRef(person))
    return (
        Coalesce(Subquery(kept.values("name")), f"{person}__name"),
        Coalesce(Subquery(kept.values("organisation_name")), f"{person}__organisation__name"),
    )


def show_kept_names(organisation_id: int, people: Iterable[Person | None]) -> None:
    """Changes these instances, which are then only to be shown. It makes no query unless one is erased."""
    erased = [person for person in people if person and person.is_erased]
    kept = {each.person_id: each for each in _kept_by(organisation_id).filter(person__in=erased)}
    for person in erased:
        if found := kept.get(person.id):
            person.name, person.organisation.name = found.name, found.organisation_name
