"""Every kind of credential that a person holds, and which ways of ending access end it for good.

Integrations bring their own, through `access_ending`.
Each kind also checks `is_active` when it is used. That is how a deactivation stops them all, and can be undone.
"""

from collections.abc import Callable

from allauth.account.models import EmailConfirmation
from allauth.idp.oidc.models import Token
from allauth.mfa.models import Authenticator
from django.contrib.sessions.models import Session
from django.db import models, transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.contacts import rotate_invite_link
from accounts.credentials import ALL_ACCESS_ENDS, BROWSERS_SIGN_OUT, Credential, Ending
from accounts.events import Actor, lock_log, record_act
from accounts.invitations import open_invitations
from accounts.models import Invitation, Person, PersonalToken, person_topic
from accounts.partners import PartnerLink
from accounts.people import lock_person
from agents.identity import agents_of, replace_token
from agents.installations import apps_of, end_app
from agents.models import Agent, App, FinishedAttempt, Grant
from core.hooks import Hook
from core.hub import hub
from core.saving import save_fields
from federation.guests.models import Guest
from membership.emails.models import EmailLink
from membership.scim.models import ScimToken
from membership.sign_in.models import Identity
from switchboard_operator.retirement import withdraw


def _end_sessions(person: Person, by: Actor) -> bool:
    """OAuth tokens hang on the same hash, so those that are still good get the new one."""
    tokens = list(Token.objects.filter(user=person).valid())
    for token in tokens:
        token.user = person
    good = [token for token in tokens if token.check_user_auth_hash()]
    save_fields(person, signed_out_at=timezone.now())
    for token in good:
        token.set_user_auth_hash()
    Token.objects.bulk_update(good, ["data"], batch_size=100)
    return True


def _end_invite_link(person: Person, by: Actor) -> bool:
    rotate_invite_link(person=person)
    return True


def _end_guests(person: Person, by: Actor) -> int:
    guests = Agent.objects.filter(as_guest__agent__owner=person, retired_at=None)
    withdraw(guests, also_lock=agents_of(person))
    return guests.update(retired_at=timezone.now())


def _end_agent_tokens(person: Person, by: Actor) -> int:
    agents = list(agents_of(person))
    for agent in agents:
        replace_token(agent, by=by, token=None)
    return len(agents)


def _end_apps(person: Person, by: Actor) -> int:
    lock_log(person.organisation_id)  # see `check_still_signed_in`
    return sum(end_app(app=app, by=by) for app in apps_of(person))


def _end_scim_token(person: Person, by: Actor) -> bool:
    """Once its maker is no longer an admin, the other admins decide."""
    if not (person.is_admin and person.is_active and ScimToken.objects.filter(made_by=person).delete()[0]):
        return False
    record_act(by, "scim_token.revoked")
    return True


def _deleting(model: type[models.Model], holder: str) -> Callable[[Person, Actor], int]:
    return lambda person, by: model._default_manager.filter((holder, person)).delete()[0]


# An admin has seen the links that they made, and could come back in through one.
_NO_LONGER_ADMIN = ALL_ACCESS_ENDS | Ending.DEACTIVATION | Ending.DEMOTION

# In the order of their locks: the guests' calls and all Agents, and then the event log.
BEFORE_EVENTS = [
    Credential(_("sessions in other browsers"), [Session], BROWSERS_SIGN_OUT | Ending.DEACTIVATION, _end_sessions),
    Credential(_("the invite link"), [Person], ALL_ACCESS_ENDS, _end_invite_link),
    Credential(
        _("invitations"),
        [Invitation],
        _NO_LONGER_ADMIN,
        lambda person, by: open_invitations().filter(invited_by=person).update(expires_at=timezone.now()),
    ),
    Credential(_("partner links"), [PartnerLink], _NO_LONGER_ADMIN, _deleting(PartnerLink, "made_by")),
    Credential(_("email links"), [EmailLink, EmailConfirmation], ALL_ACCESS_ENDS, _deleting(EmailLink, "person")),
    # Not by a password reset, or a mailbox alone would open the account.
    Credential(
        _("two-factor"), [Authenticator], Ending.TWO_FACTOR_RESET | Ending.LEAVING, _deleting(Authenticator, "user")
    ),
    # A leaver's stays, so that the provider cannot bring them back under another email.
    Credential(_("the link to single sign-on"), [Identity], Ending.PASSWORD_RESET, _deleting(Identity, "person")),
    Credential(_("guests' tokens"), [Guest], ALL_ACCESS_ENDS, _end_guests),
]
# Integrations end theirs here, with the Agents locked and the event log not yet.
access_ending: Hook[[Person, Ending, Actor, list[str]]] = Hook()
WITH_EVENTS = [
    # Monitors end with these. A file URL is signed with its holder's token or password, and so ends with that.
    Credential(_("Agent tokens"), [Agent, FinishedAttempt], ALL_ACCESS_ENDS, _end_agent_tokens),
    Credential(_("Apps and their sign-ins"), [App, Grant, Token], ALL_ACCESS_ENDS, _end_apps),
    Credential(_("API tokens"), [PersonalToken], ALL_ACCESS_ENDS, _deleting(PersonalToken, "person")),
    Credential(_("the SCIM token"), [ScimToken], Ending.PASSWORD_RESET, _end_scim_token),
]


@transaction.atomic(savepoint=False)
def end_credentials(*, person: Person, ending: Ending, by: Actor) -> list[str]:
    """Names the kinds that they held. Their organisation must be locked, and its event log not yet."""
    lock_person(person)
    ended: list[str] = []
    for credential in BEFORE_EVENTS:
        credential.end_if_due(person, ending, by, ended)
    access_ending(person, ending, by, ended)
    for credential in WITH_EVENTS:
        credential.end_if_due(person, ending, by, ended)
    hub.announce(person_topic(person.id))
    return ended
