"""New passwords and lost second factors. Each public function names the kinds of credential that it ended."""

from typing import Literal

from allauth.mfa.utils import is_mfa_enabled
from django.db import transaction
from django.utils.translation import gettext as _

from accounts.credentials import Ending
from accounts.events import Actor, ServerAdmin, record_act
from accounts.models import Person
from accounts.people import check_admin, lock_organisation
from core.refusals import Refusal
from membership.credentials import end_credentials
from membership.sign_in.requirements import check_may_lose_two_factor

PasswordEvent = Literal["password.changed", "password.reset", "password.set_on_server"]


def set_password(*, person: Person, password: str, event: PasswordEvent, by: Actor, is_reset: bool) -> list[str]:
    """OAuth grants hang on the password, so they end even if it is no reset."""
    person.set_password(password)  # slow, so before any lock
    with transaction.atomic():
        lock_organisation(person.organisation_id)
        ending = Ending.PASSWORD_RESET if is_reset else Ending.PASSWORD_CHANGE
        ended = end_credentials(person=person, ending=ending, by=by)
        person.save()
        if is_reset:
            record_act(by, "password.credentials_ended", person.email, facts={"member": person.id})
        record_act(by, event, person.email)
    return ended


@transaction.atomic
def reset_two_factor(*, person: Person, by: Person) -> list[str]:
    """For a member who has lost their phone and codes. It ends nothing if two-factor was off."""
    check_admin(by)
    if person.organisation_id != by.organisation_id or person.id == by.id:
        raise Refusal("forbidden", _("You can reset only a colleague's two-factor. Change your own in Settings."))
    lock_organisation(person.organisation_id)
    check_may_lose_two_factor(person)
    return _reset_two_factor(person, by, "two_factor.reset")


@transaction.atomic
def reset_two_factor_on_server(*, person: Person) -> list[str]:
    """Even the last admin's."""
    lock_organisation(person.organisation_id)
    return _reset_two_factor(person, ServerAdmin(person.organisation_id), "two_factor.removed_on_server")


def _reset_two_factor(person: Person, by: Actor, event: str) -> list[str]:
    if not is_mfa_enabled(person):
        return []
    ended = end_credentials(person=person, ending=Ending.TWO_FACTOR_RESET, by=by)
    record_act(by, event, person.email)
    return ended
