"""Erasing a member who has left, and exporting or deleting the organisation."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from switchboard_operator.leaving.people import erase_person
from web.admin.actions import Action


def _why_not_erase(person: Person) -> Any:
    if person.is_erased:
        return _("%(name)s was erased already.")
    return _("%(name)s has not left. Off-board them first.") if person.is_active or person.is_deactivated else None


ERASE = Action(
    label=_("Erase"),
    warning=_(
        "Their name and email become a pseudonym, here and in the events of their contacts. Their Agents' addresses "
        "stay, and so do lines, guidance and files, with any name written in them. This cannot be undone."
    ),
    done=_("Erased, and now known as: %(names)s."),
    act=lambda person, by: erase_person(person=person, by=by),
    why_not=_why_not_erase,
)
