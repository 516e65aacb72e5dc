"""Shutting a person out, and letting them back in."""

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.credentials import Ending
from accounts.events import Actor, record_act
from accounts.models import Organisation, Person
from agents.identity import agents_of
from core.refusals import Refusal
from core.saving import save_fields
from membership.admin_actions import check_an_admin_stays
from membership.credentials import end_credentials
from switchboard_operator.retirement import leave_most_calls, resume_with_owner, suspend_with_owner


def _check_governs(by: Actor, person: Person) -> None:
    if not by.is_admin or by.organisation_id != person.organisation_id:
        raise Refusal("forbidden", _("Only an admin may do this. Ask one of yours."))


def _lock(person: Person) -> Person:
    Organisation.objects.select_for_update(no_key=True).get(id=person.organisation_id)
    return Person.objects.select_for_update(no_key=True).get(id=person.id)


def deactivate(*, person: Person, by: Actor) -> bool:
    """False if nothing changed. An admin may repeat SCIM's deactivation, so that SCIM cannot undo it."""
    _check_governs(by, person)
    check_an_admin_stays([person])
    leave_most_calls(agents_of(person))
    with transaction.atomic():
        person, by_admin = _lock(person), isinstance(by, Person)
        if person.is_active:
            check_an_admin_stays([person])
            save_fields(person, is_active=False, is_deactivated=True, deactivated_at=timezone.now())
            end_credentials(person=person, ending=Ending.DEACTIVATION, by=by)
            suspend_with_owner(owner=person, by=by)
        elif person.is_off_boarded or person.deactivated_by_admin or not by_admin:
            return False
        save_fields(person, deactivated_by_admin=by_admin)
        record_act(by, "person.suspended", person.email)  # `person.deactivated` is off-boarding's released name
    return True


@transaction.atomic
def reactivate(*, person: Person, by: Actor) -> bool:
    """False if they are active or were off-boarded, or if SCIM asks to undo what an admin did."""
    _check_governs(by, person)
    person = _lock(person)
    if not person.is_deactivated or (person.deactivated_by_admin and not isinstance(by, Person)):
        return False
    save_fields(person, is_active=True, is_deactivated=False, deactivated_by_admin=False)
    resume_with_owner(owner=person, by=by)
    record_act(by, "person.reactivated", person.email)
    return True
