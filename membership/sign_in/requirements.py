"""Requiring single sign-on or two-factor, without ever locking out the last admin.

A fallback admin can sign in without the provider: by password, and with two-factor too while single sign-on is
required. An organisation's founder is one, and its last cannot stop being one.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from allauth.mfa.models import Authenticator
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from accounts.domains import proved_domains
from accounts.models import Organisation, Person, Role, person_topic
from core.hub import hub
from core.refusals import Refusal
from membership.sign_in.models import Provider


def fallback_admins(organisation_id: int, *, with_two_factor: bool) -> QuerySet[Person]:
    admins = Person.objects.filter(organisation_id=organisation_id, role=Role.ADMIN, is_active=True)
    admins = admins.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX)
    enrolled = Authenticator.objects.filter(type=Authenticator.Type.TOTP).values("user_id")
    return admins.filter(id__in=enrolled) if with_two_factor else admins


def check_a_fallback_admin_stays(going: Sequence[Person]) -> None:
    for organisation in Organisation.objects.filter(id__in={person.organisation_id for person in going}):
        holders = set(fallback_admins(organisation.id, with_two_factor=organisation.require_sso))
        if not holders or not holders <= set(going):
            continue
        if organisation.require_sso:
            message = _(
                "One admin must keep a password with two-factor, in case the provider fails. Have another admin set "
                "up both first, or stop requiring single sign-on."
            )
        else:
            message = _("One admin must keep a password. Have another admin set one first, in Settings.")
        raise Refusal("conflict", message)


def check_may_lose_two_factor(person: Person) -> None:
    if Organisation.objects.filter(id=person.organisation_id, require_sso=True).exists():
        check_a_fallback_admin_stays([person])


def apply_requirements(organisation: Organisation, changes: Mapping[str, Any]) -> None:
    """For `change_policy`, which holds the organisation's lock."""
    if changes.get("require_sso"):
        has_domain = proved_domains().filter(organisation=organisation).exists()
        if not (has_domain and Provider.objects.filter(organisation=organisation).exists()):
            message = _("Nobody could sign in that way yet. Prove a domain and set up a provider first, in Admin.")
            raise Refusal("conflict", message, argument="require_sso")
        if not fallback_admins(organisation.id, with_two_factor=True).exists():
            message = _(
                "One admin must keep a password with two-factor, in case the provider fails. Set up both first, in "
                "Settings."
            )
            raise Refusal("conflict", message, argument="require_sso")
    if changes.get("require_sso") or changes.get("require_two_factor"):
        members = organisation.people.filter(is_active=True).values_list("id", flat=True)
        hub.announce(*map(person_topic, members))  # their open pages look again
