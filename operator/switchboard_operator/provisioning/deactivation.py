"""Shutting a person out, and letting them back in. Every credential checks `is_active`, so none has to be deleted."""

from allauth.idp.oidc.models import Token
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.events import Actor, record_act
from accounts.models import Organisation, Person, person_topic
from agents.identity import agents_of
from core.hub import hub
from core.refusals import Refusal
from core.saving import save_fields
from switchboard_operator.governing import check_an_admin_stays, end_invitations_by
from switchboard_operator.retiring import leave_most_calls, resume_with_owner, suspend_with_owner


def _check_governs(by: Actor, person: Person) -> None:
    if not by.is_admin or by.organisation_id != person.organisation_id:
        raise Refusal("forbidden", _("Only an admin may do this. Ask one of yours."))


def _lock(person: Person) -> Person:
    Organisation.objects.select_for_update(no_key=True).get(id=person.organisation_id)
    return Person.objects.select_for_update(no_key=True).get(id=person.id)


def deactivate(*, person: Person, by: Actor) -> bool:
    """False if they were deactivated or off-boarded already."""
    _check_governs(by, person)
    check_an_admin_stays([person])
    leave_most_calls(agents_of(person))
    with transaction.atomic():
        person = _lock(person)
        if not person.is_active:
            return False
        check_an_admin_stays([person])
        _end_sessions_but_keep_grants(person)
        save_fields(person, is_active=False, is_deactivated=True)
        end_invitations_by(person)
        suspend_with_owner(owner=person, by=by)
        record_act(by, "person.suspended", person.email)  # `person.deactivated` is off-boarding's released name
        hub.announce(person_topic(person.id))
    return True


def _end_sessions_but_keep_grants(person: Person) -> None:
    """Both hang on a hash that covers `deactivated_at`, so the OAuth tokens that are still good get the new one."""
    tokens = list(Token.objects.filter(user=person).valid())
    for token in tokens:
        token.user = person
    good = [token for token in tokens if token.check_user_auth_hash()]
    now = timezone.now()
    save_fields(person, deactivated_at=now, signed_out_at=now)
    for token in good:
        token.set_user_auth_hash()
    Token.objects.bulk_update(good, ["data"], batch_size=100)


@transaction.atomic
def reactivate(*, person: Person, by: Actor) -> bool:
    """False if they are active, or were off-boarded."""
    _check_governs(by, person)
    person = _lock(person)
    if not person.is_deactivated:
        return False
    save_fields(person, is_active=True, is_deactivated=False)
    resume_with_owner(owner=person, by=by)
    record_act(by, "person.reactivated", person.email)
    return True
