"""Joining, a person's own settings, and the checks and locks that every feature uses on people."""

import functools
import zoneinfo
from collections.abc import Collection
from typing import Any

from allauth.account.models import EmailAddress
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import IntegrityError, transaction
from django.utils.translation import gettext as _

from accounts.events import Actor, record_act
from accounts.models import ALLOWANCES, RELEASED, EventLog, Newcomer, Organisation, Person, Role, person_topic
from accounts.policy import check_budget
from core import limits
from core.hub import hub
from core.refusals import Refusal, invalid, unavailable
from core.saving import save_fields
from core.text import check_text
from core.tokens import keyed_hash, new_id

NO_ADDRESS = "@freed.invalid"  # ends the email of an account whose address went to its real holder


def sign_up_is_open() -> bool:
    return settings.SIGNUP == "open" or not Person.objects.exists()


def check_admin(person: Person) -> None:
    if not person.is_admin:
        raise Refusal("forbidden", _("Only an admin may do this. Ask one of yours."))


def check_still_signed_in(person: Person) -> None:
    """Comes after the event of a new credential. With the log locked, a reset has either finished or will see it."""
    if not Person.objects.filter(id=person.id, signed_out_at=person.signed_out_at).exists():
        raise unavailable()  # the retry is told why


def clean_name(argument: str, name: str) -> str:
    """A name on one line, since it goes into sentences and email subjects."""
    check_text(argument, name, most=limits.NAME, required=True)
    return " ".join(name.split())


def is_email_address(text: str) -> bool:
    try:
        validate_email(text)
    except ValidationError:
        return False
    return len(text) <= 254


def clean_email(email: str) -> str:
    if not is_email_address(email := email.strip().lower()):
        raise invalid("email", _("is not an email address. Write it like ada@example.com."))
    return email


def email_taken(email: str) -> Refusal:
    message = _("%(email)s already has an account. Sign in, or use another address.")
    return Refusal("conflict", message % {"email": email})


@transaction.atomic
def found_organisation(*, name: str, founder: Person) -> Person:
    organisation = Organisation.objects.create(name=clean_name("organisation", name))
    EventLog.objects.create(organisation=organisation)
    return add_member(organisation=organisation, person=founder, role=Role.ADMIN)


@transaction.atomic
def add_member(*, organisation: Organisation, person: Person, role: str) -> Person:
    """Saves `person`, who so far has only an email, a name and a password."""
    person.organisation, person.role = organisation, role
    person.name, person.email = clean_name("name", person.name), clean_email(person.email)
    try:
        person.save()
    except IntegrityError:
        raise email_taken(person.email) from None
    record_act(person, "person.joined", person.email, role=str(role))
    return person


@functools.cache
def time_zones() -> list[str]:
    return sorted(zoneinfo.available_timezones() - {"localtime", "Factory"})


@transaction.atomic
def change_settings(*, person: Person, **changes: Any) -> None:
    """Takes a person's own fields. For an allowance, None means the organisation's default."""
    if "name" in changes:
        changes["name"] = clean_name("name", changes["name"])
    if changes.get("time_zone") and changes["time_zone"] not in time_zones():
        raise invalid("time_zone", _("is not a time zone. Use a name such as Europe/Paris."))
    changed = {name: changes[name] for name in ALLOWANCES if name in changes and changes[name] != getattr(person, name)}
    check_budget(person.organisation, changed.get("hourly_line_budget"))
    save_fields(person, **changes)
    if changed:
        record_act(person, "person.limits_changed", person.email, **changed)


def must_verify(person: Person) -> bool:
    """Until they do, their invitations, rings and reminders are limited. Accounts from before mail are not."""
    return settings.EMAIL_IS_SET_UP and not person.email_is_verified and Newcomer.objects.filter(person=person).exists()


def has_lost_address(person: Person) -> bool:
    return person.email.endswith(NO_ADDRESS)


def lock_organisation(organisation_id: int) -> Organisation:
    """The first lock in the order. Changes to its members and settings take turns on it."""
    return Organisation.objects.select_for_update(no_key=True).get(id=organisation_id)


def public_id_of(person_id: int) -> str:
    """The id that the directory shows, and a rule takes."""
    return keyed_hash("person", person_id)[:16]


def announce_to_admins(organisation_id: int) -> None:
    """Their open pages load again, as when something needs their attention."""
    admins = Person.objects.filter(organisation_id=organisation_id, role=Role.ADMIN)
    hub.announce(*map(person_topic, admins.values_list("id", flat=True)))


def lock_person(person: Person) -> Person:
    return Person.objects.select_for_update(no_key=True).get(id=person.id)


def release_addresses(*, emails: Collection[str], by: Actor) -> None:
    """Lets off-boarded members of `by`'s organisation join again as new people. It locks the event log.

    The old person keeps their records, under a marked address.
    """
    left = Person.objects.filter(organisation_id=by.organisation_id, is_active=False, is_deactivated=False)
    people = list(left.filter(email__in=emails).select_for_update().order_by("id"))
    EmailAddress.objects.filter(user__in=people).delete()
    for person in people:
        email, mark = person.email, f"{RELEASED}{new_id()[:8]}.invalid"
        save_fields(person, email=email[: 254 - len(mark)] + mark, email_is_verified=False)
        record_act(by, "person.address_released", email, facts={"member": person.id})
