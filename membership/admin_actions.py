"""What an admin or SCIM does to members (roles, deactivation, off-boarding), and changes of policy."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.credentials import Ending
from accounts.events import Actor, record_act, record_event
from accounts.models import Contact, Organisation, Person, Role
from accounts.people import announce_to_admins, check_admin, clean_name, lock_organisation, lock_person
from agents.identity import agents_of
from calls.models import Party
from core import limits
from core.inspection.patterns import check_patterns
from core.refusals import Refusal, invalid
from core.saving import save_fields
from membership.credentials import end_credentials
from membership.scim.models import ScimUser
from membership.sign_in.requirements import apply_requirements, check_a_fallback_admin_stays
from switchboard_operator.calls.admission import withdraw_barred_rings
from switchboard_operator.retirement import (
    leave_most_calls,
    resume_with_owner,
    retire_together,
    suspend_with_owner,
    withdraw,
)
from switchboard_operator.rules.settings import REVIEW_OUTGOING


def check_an_admin_stays(going: Sequence[Person]) -> None:
    organisations = {person.organisation_id for person in going}
    admins = list(Person.objects.filter(organisation_id__in=organisations, role=Role.ADMIN, is_active=True))
    if admins and set(admins) <= set(going):
        if len(admins) > 1:
            raise Refusal("conflict", _("That would leave no admin. Make someone else an admin first."))
        message = _("%(name)s is the last admin. Make someone else an admin first.")
        raise Refusal("conflict", message % {"name": admins[0].name})
    check_a_fallback_admin_stays(going)


@transaction.atomic
def change_role(*, person: Person, role: str, by: Person) -> None:
    lock_organisation(person.organisation_id)
    person.refresh_from_db(fields=["role"])
    if role == person.role:
        return
    check_an_admin_stays([person])
    end_credentials(person=person, ending=Ending.DEMOTION, by=by)
    was = person.role
    save_fields(person, role=role)
    record_act(by, "person.role_changed", person.email, was=was, role=role)


def off_board(*, person: Person, by: Actor) -> bool:
    """Their credentials, prompts and contacts end and their Agents retire. Their records stay.

    False if they were off-boarded already.
    """
    check_an_admin_stays([person])
    leave_most_calls(agents_of(person))
    return _off_board(person, by)


@transaction.atomic
def _off_board(person: Person, by: Actor) -> bool:
    lock_organisation(person.organisation_id)
    check_an_admin_stays([person])
    still_here = Person.objects.filter(Q(is_active=True) | Q(is_deactivated=True), id=person.id)
    by_admin = {"deactivated_by_admin": True} if isinstance(by, Person) else {}
    if not still_here.update(is_active=False, is_deactivated=False, **by_admin):
        return False
    agents = withdraw(agents_of(person))
    # These rows before the event log, as everything else that changes them has it.
    ScimUser.objects.filter(person=person).delete()
    Contact.objects.filter(Q(person=person) | Q(other=person)).delete()
    end_credentials(person=person, ending=Ending.LEAVING, by=by)
    retire_together(agents=agents, by=by)
    record_act(by, "person.deactivated", person.email)
    return True


def _check_is_their_admin(by: Actor, person: Person) -> None:
    if not by.is_admin or by.organisation_id != person.organisation_id:
        raise Refusal("forbidden", _("Only an admin may do this. Ask one of yours."))


def deactivate(*, person: Person, by: Actor) -> bool:
    """False if nothing changed. An admin may repeat SCIM's deactivation, so that SCIM cannot undo it."""
    _check_is_their_admin(by, person)
    check_an_admin_stays([person])
    leave_most_calls(agents_of(person))
    with transaction.atomic():
        lock_organisation(person.organisation_id)
        person, by_admin = lock_person(person), isinstance(by, Person)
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
    _check_is_their_admin(by, person)
    lock_organisation(person.organisation_id)
    person = lock_person(person)
    if not person.is_deactivated or (person.deactivated_by_admin and not isinstance(by, Person)):
        return False
    save_fields(person, is_active=True, is_deactivated=False, deactivated_by_admin=False)
    resume_with_owner(owner=person, by=by)
    record_act(by, "person.reactivated", person.email)
    return True


@transaction.atomic
def change_policy(*, organisation: Organisation, by: Person, **changes: Any) -> None:
    """Takes any of the organisation's settings."""
    if not by.is_superuser:
        check_admin(by)
    lock_organisation(organisation.id)
    if "patterns" in changes:
        check_patterns(changes["patterns"] or [])
    if "name" in changes:
        changes["name"] = clean_name("name", changes["name"])
    apply_requirements(organisation, changes)
    _schedule_retention(organisation, changes)
    if "external_calls" in changes:
        theirs = Party.objects.filter(agent__organisation=organisation, left_at=None).values("call_id")
        withdraw_barred_rings(Q(owner__organisation=organisation) | Q(call_id__in=theirs))
    if changes:
        if "review_outgoing" in changes:
            REVIEW_OUTGOING.write(by, organisation, None, changes["review_outgoing"])
        save_fields(organisation, **{name: value for name, value in changes.items() if name != "review_outgoing"})
        record_event(
            organisation_id=organisation.id, actor=by.email, kind="policy.changed", subject=organisation.code, **changes
        )
        announce_to_admins(organisation.id)


def _schedule_retention(organisation: Organisation, changes: dict[str, Any]) -> None:
    """Call it before saving `changes`. What would erase more waits, so that a slip or a stolen token can be undone."""
    if changes.get("retention_paused"):
        raise invalid("retention_paused", _("is turned on only by a restore. To stop retention, set `legal_hold`."))
    if "retention_days" not in changes and "legal_hold" not in changes:
        return
    days, in_force = changes.get("retention_days", organisation.retention_days), organisation.retention_in_force
    if days is None or changes.get("legal_hold", organisation.legal_hold) or (in_force and days >= in_force):
        save_fields(organisation, retention_starts_at=None, earlier_retention_days=None)
    elif not organisation.is_retention_pending or days < organisation.retention_days:
        starts_at = timezone.now() + limits.RETENTION_DELAY
        save_fields(organisation, retention_starts_at=starts_at, earlier_retention_days=in_force)
