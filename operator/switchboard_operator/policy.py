"""Whether two people's organisations allow calls between them."""

from django.utils.translation import gettext as _

from accounts.contacts import are_contacts
from accounts.models import ExternalCalls, Person
from accounts.partners import are_partners
from core.refusals import Refusal


def _policy_allows(person: Person, other: Person | None) -> bool:
    """Whether `person`'s organisation allows a call with `other`. None is an outsider who does not exist."""
    policy = person.organisation.external_calls
    if policy == ExternalCalls.ANYONE or (other and other.organisation_id == person.organisation_id):
        return True
    if policy == ExternalCalls.PARTNERS:
        return other is not None and are_partners(person.organisation_id, other.organisation_id)
    return policy == ExternalCalls.CONTACTS and other is not None and are_contacts(person, other)


def policies_allow(one: Person, other: Person) -> bool:
    return _policy_allows(one, other) and _policy_allows(other, one)


def check_own_policy(person: Person, others: list[Person | None]) -> None:
    """One's own organisation refuses openly, if it allows none of `others`. Theirs never shows why."""
    if not any(_policy_allows(person, other) for other in others):
        message = _("Your organisation does not allow calls with that Agent. Your owner can ask an admin about it.")
        raise Refusal("external_calls_off", message)
