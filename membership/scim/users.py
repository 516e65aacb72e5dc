"""Adding and changing members for an identity provider. Its refusals are read in the provider's log, in English."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from allauth.account.models import EmailAddress
from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.domains import has_proved_domain_of, in_ascii, proved_domains
from accounts.events import Provisioner, record_act
from accounts.invitations import use_invitation_of
from accounts.models import Newcomer, Person
from accounts.people import clean_name, lock_organisation, release_addresses
from core import limits
from core.refusals import Refusal
from core.saving import save_fields
from core.text import shorten
from core.tokens import new_id
from membership.scim.models import ScimUser


@dataclass(frozen=True)
class Profile:
    user_name: str
    external_id: str | None
    name: str
    email: str | None
    attributes: dict[str, Any]


class ChangedMeanwhile(Exception):
    """Another request wrote this User after this one read it."""


def users_of(by: Provisioner) -> QuerySet[Person]:
    still_here = Q(is_active=True) | Q(is_deactivated=True)
    return Person.objects.filter(still_here, organisation_id=by.organisation_id).select_related("scim_user")


def ids_with_user_name(by: Provisioner, user_name: str) -> list[int]:
    """Two queries, since each can use an index and one with OR could not."""
    provisioned = ScimUser.objects.filter(organisation_id=by.organisation_id, user_name=user_name.lower())
    others = users_of(by).filter(email=user_name.lower(), scim_user=None)
    return [*provisioned.values_list("person_id", flat=True), *others.values_list("id", flat=True)]


def modified_at(person: Person) -> datetime:
    return person.scim_user.modified_at if hasattr(person, "scim_user") else person.joined_at


def _taken(value: str) -> Refusal:
    return Refusal("taken", f"{value} belongs to another account on this server. Match that User, or use another.")


def _begin(by: Provisioner, profile: Profile, person_id: int | None = None) -> None:
    lock_organisation(by.organisation_id)
    if set(ids_with_user_name(by, profile.user_name)) - {person_id}:
        raise _taken(profile.user_name)


def _give_address(person: Person, email: str, by: Provisioner) -> None:
    """Saves the person."""
    owner = (
        proved_domains()
        .filter(name=in_ascii(email.rpartition("@")[2]))
        .values_list("organisation_id", flat=True)
        .first()
    )
    if owner not in (None, by.organisation_id):
        raise Refusal("taken", f"Another organisation has proved the domain of {email}. Use an address of your own.")
    release_addresses(emails=[email], by=by)
    person.email, person.email_is_verified = email, owner is not None
    try:
        person.save()
    except IntegrityError:
        raise _taken(email) from None
    if not person.email_is_verified:  # as after a sign-up, whoever really holds the address can free it
        Newcomer.objects.get_or_create(person=person)


def _save_scim_user(person: Person, profile: Profile) -> None:
    columns = {
        "organisation_id": person.organisation_id,
        "user_name": profile.user_name.lower(),
        "external_id": profile.external_id,
        "attributes": profile.attributes,
        "modified_at": timezone.now(),
    }
    ScimUser(person_id=person.id, **columns).save()


@transaction.atomic
def provision(*, profile: Profile, is_active: bool, by: Provisioner) -> Person:
    """Someone whom an admin shut out comes back deactivated, until an admin lets them in."""
    _begin(by, profile)
    # Entra looks for a member by `userName`, which need not be their mail address, and then makes them.
    if member := users_of(by).filter(email=profile.email, scim_user=None).first():
        _save_scim_user(member, profile)
        record_act(by, "person.updated", member.email, facts={"member": member.id})
        return member
    person = Person(organisation_id=by.organisation_id, name=clean_name("displayName", profile.name))
    person.role = use_invitation_of(by.organisation_id, profile.email)
    person.deactivated_by_admin = Person.objects.filter(email=profile.email, deactivated_by_admin=True).exists()
    is_active = is_active and not person.deactivated_by_admin
    person.is_active, person.is_deactivated = is_active, not is_active
    person.set_unusable_password()
    # SCIM does not require an email. Until it sends one, the account has an address that nobody can hold.
    _give_address(person, profile.email or f"{new_id()}@no-email.invalid", by)
    _save_scim_user(person, profile)
    record_act(by, "person.provisioned", person.email, facts={"member": person.id}, active=is_active)
    return person


def _check_is_no_takeover(person: Person, email: str) -> None:
    """Whoever reads mail at the new address can reset the password, and so become this person."""
    is_unused = person.last_login is None and not person.has_usable_password()
    are_ours = all(has_proved_domain_of(person.organisation_id, each) for each in (person.email, email))
    if person.is_superuser or not (is_unused or are_ours):
        raise Refusal(
            "immutable",
            "This account is in use, so SCIM may only move its email between domains that the organisation has "
            "proved, and never a superuser's. Prove both under Admin, Sign-in, or have its owner change it first.",
        )


@transaction.atomic
def update_profile(*, person: Person, was: Profile, profile: Profile, by: Provisioner) -> None:
    """Only what the provider changed is applied, so a name or an email that the person chose survives each sync."""
    _begin(by, profile, person.id)
    current = users_of(by).select_for_update(of=["self"], no_key=True).filter(id=person.id).first()
    if current is None or modified_at(current) != modified_at(person):
        raise ChangedMeanwhile
    old_email = current.email
    if profile.name != was.name:
        save_fields(current, name=clean_name("displayName", profile.name))
    else:  # a provider may change a part of the name, and leave `displayName` as it was
        for part in ("givenName", "familyName"):
            old, new = (each.attributes.get("name", {}).get(part) for each in (was, profile))
            if old and new and old != new:
                renamed = f" {current.name} ".replace(f" {old} ", f" {new} ", 1).strip()
                save_fields(current, name=clean_name(part, shorten(renamed, limits.NAME)))
    if profile.email and profile.email not in (was.email, old_email):
        _check_is_no_takeover(current, profile.email)
        EmailAddress.objects.filter(user=current).delete()  # allauth would still sign the old address in
        _give_address(current, profile.email, by)
        record_act(by, "person.readdressed", current.email, facts={"member": person.id}, old_email=old_email)
    elif profile != was:
        record_act(by, "person.updated", current.email, facts={"member": person.id})
    _save_scim_user(current, profile)
