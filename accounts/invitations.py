"""Single-use links into an organisation."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.models import Invitation, Person, Role
from accounts.people import add_member, check_admin, release_addresses
from core import limits
from core.refusals import Refusal
from core.saving import save_fields
from core.tokens import digest

MOST_AT_ONCE = 500


@dataclass(frozen=True)
class Invitee:
    email: str
    role: str
    name: str = ""


def check_how_many(count: int) -> None:
    if count > MOST_AT_ONCE:
        message = _("That is %(count)s addresses. Invite up to %(most)s at a time.")
        raise Refusal("too_many", message % {"count": count, "most": MOST_AT_ONCE})


def open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(accepted_at=None, expires_at__gt=timezone.now())


def _no_longer_works() -> Refusal:
    return Refusal("not_found", _("This invitation has been used, was withdrawn or has expired. Ask for a new one."))


def access_invitation(token: str) -> Invitation:
    invitation = open_invitations().filter(digest=digest(token)).select_related("organisation").first()
    if invitation is None:
        raise _no_longer_works()
    return invitation


@transaction.atomic
def create_invitations(*, by: Person, invitees: Sequence[Invitee]) -> list[Invitation]:
    """All or none. A new link ends any earlier one for the same address."""
    check_admin(by)
    check_how_many(len(invitees))
    now, emails = timezone.now(), [each.email for each in invitees]
    open_invitations().filter(organisation=by.organisation, email__in=emails).update(expires_at=now)
    release_addresses(emails=emails, by=by)
    invitations = [
        Invitation(
            organisation=by.organisation,
            email=each.email,
            name=each.name,
            role=each.role,
            invited_by=by,
            expires_at=now + limits.INVITATION_LIFE,
        )
        for each in invitees
    ]
    for invitation in invitations:
        invitation.digest = digest(invitation.token)
        invitation.save()
        record_act(by, "invitation.sent", invitation.email, role=str(invitation.role))
    return invitations


@transaction.atomic
def withdraw_invitation(*, invitation: Invitation, by: Person) -> bool:
    """False if it was no longer open."""
    if not open_invitations().filter(id=invitation.id).update(expires_at=timezone.now()):
        return False
    record_act(by, "invitation.withdrawn", invitation.email)
    return True


@transaction.atomic
def accept_membership_invitation(*, invitation: Invitation, person: Person) -> None:
    if not open_invitations().filter(id=invitation.id).update(accepted_at=timezone.now()):
        raise _no_longer_works()
    person.email = invitation.email
    add_member(organisation=invitation.organisation, person=person, role=invitation.role)


def use_invitation_of(organisation_id: int, email: str | None) -> str:
    """For someone who joins through their provider. Gives the role that they were invited to, if they were."""
    invitation = open_invitations().filter(organisation_id=organisation_id, email__iexact=email or "").last()
    if invitation is None:
        return Role.MEMBER
    save_fields(invitation, accepted_at=timezone.now())
    return invitation.role
