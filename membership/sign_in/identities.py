"""Which person a provider's claims sign in. A person is known by their subject, and never by an email alone."""

from dataclasses import dataclass

from django.db import transaction
from django.utils.translation import gettext as _

from accounts.domains import has_proved_domain_of
from accounts.events import record_act
from accounts.invitations import use_invitation_of
from accounts.models import Person
from accounts.people import add_member, check_admin, lock_organisation
from core import limits
from core.languages import language_to_keep
from core.refusals import Refusal
from core.saving import save_fields
from core.text import quotable
from core.tokens import digest
from membership.scim.models import ScimUser
from membership.sign_in.models import Identity, Provider


@dataclass(frozen=True)
class Claims:
    subject: str
    email: str
    name: str
    is_unverified: bool
    hosted_domain: str  # Google's `hd`, which a personal account lacks
    auth_time: float  # when they last proved who they are at the provider, or 0 if it does not say


def _refusal(message: str, email: str = "") -> Refusal:
    return Refusal("forbidden", message % {"email": quotable(email, 254)})


def _vouched_email(provider: Provider, claims: Claims) -> str:
    """It locks the organisation, so that the provider and its members stay as they are."""
    lock_organisation(provider.organisation_id)
    if not Provider.objects.filter(id=provider.id).exists():
        raise _refusal(_("Single sign-on was changed while you were signing in. Start again."))
    email = claims.email.strip()
    # Okta calls unverified every address that an admin typed. The organisation's own provider and domain vouch for it.
    if "@" not in email or (claims.is_unverified and provider.is_google):
        raise _refusal(_("The provider gave no verified email for you. Ask your admin to correct that there."))
    # Some other letters become ASCII ones in lower case.
    is_plain = email.isascii() and email.isprintable() and len(email) <= 254
    if not (is_plain and has_proved_domain_of(provider.organisation_id, email)):
        message = _(
            "The provider knows you as %(email)s, which is not on a domain that its organisation has proved. "
            "Use another account there, or ask your admin to prove the domain."
        )
        raise _refusal(message, email)
    # Anyone who once read mail at an address can make a personal account on it, and keep that after they leave.
    if provider.is_google and not has_proved_domain_of(provider.organisation_id, f"@{claims.hosted_domain}"):
        message = _(
            "The Google account %(email)s is not managed by your organisation. Use your work account, or ask your "
            "admin to prove its Google Workspace domain."
        )
        raise _refusal(message, email)
    # Entra knows people by a sign-in name, which SCIM sends as `userName` beside their mail address.
    provisioned = ScimUser.objects.filter(organisation_id=provider.organisation_id, user_name=email.lower())
    if not Person.objects.filter(email=email.lower()).exists():
        return provisioned.values_list("person__email", flat=True).first() or email.lower()
    return email.lower()


def _known(provider: Provider, claims: Claims) -> Identity | None:
    return provider.identities.filter(subject_digest=digest(claims.subject)).select_related("person").first()


def _deactivated() -> Refusal:
    return _refusal(_("Your account here is deactivated or closed. Ask your admin to let you back in."))


@transaction.atomic
def admit(*, provider: Provider, claims: Claims) -> Identity:
    """For a visitor: finds their account, claims the one that SCIM made for them, or makes one."""
    email = _vouched_email(provider, claims)
    known = _known(provider, claims)
    if known and known.person.is_active:
        return known
    person = Person.objects.filter(email=email).first()
    if person is None:
        if known:
            raise _deactivated()
        person = Person(email=email, name=_name_in(claims) or email.partition("@")[0][: limits.NAME])
        person.email_is_verified, person.language = True, language_to_keep()
        person.set_unusable_password()
        add_member(
            organisation=provider.organisation, person=person, role=use_invitation_of(provider.organisation_id, email)
        )
    elif person.organisation_id != provider.organisation_id:
        message = _(
            "%(email)s has an account in another organisation, which single sign-on never takes over. If it is yours, "
            "sign in with its password and change its email. If not, ask for a password reset, whose link can "
            "free the address, or ask whoever runs this server."
        )
        raise _refusal(message, email)
    elif not person.is_active:
        raise _deactivated()
    elif person.has_usable_password() or person.is_superuser:
        message = _(
            "%(email)s has an account already, which single sign-on never takes over. If it is yours, sign in with "
            "its password, then link it in Settings. If not, tell your admin."
        )
        raise _refusal(message, email)
    return _attach(provider, claims, person, known)


@transaction.atomic
def try_admitting(*, provider: Provider, claims: Claims) -> Refusal | None:
    """Why these claims would be refused. It changes nothing."""
    try:
        admit(provider=provider, claims=claims)
    except Refusal as refusal:
        return refusal
    finally:
        transaction.set_rollback(True)
    return None


def _name_in(claims: Claims) -> str:
    return "".join(filter(str.isprintable, " ".join(claims.name.split())))[: limits.NAME].strip()


@transaction.atomic
def link_identity(*, person: Person, provider: Provider, claims: Claims) -> Identity:
    """For someone who is signed in. The emails must match, or a stolen password could be linked to its thief."""
    email = _vouched_email(provider, claims)
    known = _known(provider, claims)
    if known and known.person_id == person.id:
        return known
    if person.organisation_id != provider.organisation_id or email != person.email:
        message = _("The provider knows you as %(email)s, which is not this account. Change account there or here.")
        raise _refusal(message, email)
    return _attach(provider, claims, person, known)


def _attach(provider: Provider, claims: Claims, person: Person, known: Identity | None) -> Identity:
    if known and known.person.is_deactivated:
        raise _deactivated()
    if (known and known.person.is_active) or Identity.objects.filter(person=person).exists():
        message = _("%(email)s is linked to someone else, here or at the provider. Ask your admin to unlink it.")
        raise _refusal(message, person.email)
    if known:
        known.delete()  # they were off-boarded, and have been given a new account
    identity = provider.identities.create(person=person, subject_digest=digest(claims.subject))
    save_fields(person, email_is_verified=True)
    record_act(person, "sso.linked", person.email, issuer=provider.issuer)
    return identity


@transaction.atomic
def unlink_identity(*, person: Person, by: Person) -> bool:
    """For someone whose account at the provider was made anew. False if they were not linked."""
    check_admin(by)
    lock_organisation(by.organisation_id)
    if not Identity.objects.filter(person=person, provider__organisation_id=by.organisation_id).delete()[0]:
        return False
    record_act(by, "sso.unlinked", person.email)
    return True
