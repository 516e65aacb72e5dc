"""Single-use links into an organisation."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.events import record_act
from accounts.models import Invitation, Person
from accounts.people import add_member, check_admin
from core import limits
from core.refusals import Refusal
from core.tokens import digest

MOST_AT_ONCE = 500


def open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(accepted_at=None, expires_at__gt=timezone.now())


def _no_longer_works() -> Refusal:
    return Refusal("not_found", "This invitation has been used, was withdrawn or has expired. Ask for a new one.")


def access_invitation(token: str) -> Invitation:
    invitation = open_invitations().filter(digest=digest(token)).select_related("organisation").first()
    if invitation is None:
        raise _no_longer_works()
    return invitation


@transaction.atomic
def create_invitations(*, by: Person, emails: Sequence[str], role: str) -> list[Invitation]:
    """All or none. A new link ends any earlier one for the same address."""
    check_admin(by)
    if len(emails) > MOST_AT_ONCE:
        raise Refusal("too_many", f"That is {len(emails)} addresses. Invite up to {MOST_AT_ONCE} at a time.")
    now = timezone.now()
    open_invitations().filter(organisation=by.organisation, email__in=emails).update(expires_at=now)
    invitations = [
        Invitation(
            organisation=by.organisation, email=email, role=role, invited_by=by, expires_at=now + limits.INVITATION_LIFE
        )
        for email in emails
    ]
    for invitation in invitations:
        invitation.digest = digest(invitation.token)
        invitation.save()
        record_act(by, "invitation.sent", invitation.email, role=role)
    return invitations


@transaction.atomic
def withdraw_invitation(*, invitation: Invitation, by: Person) -> None:
    if open_invitations().filter(id=invitation.id).update(expires_at=timezone.now()):
        record_act(by, "invitation.withdrawn", invitation.email)


@transaction.atomic
def accept_membership_invitation(*, invitation: Invitation, person: Person) -> None:
    if not open_invitations().filter(id=invitation.id).update(accepted_at=timezone.now()):
        raise _no_longer_works()
    person.email = invitation.email
    add_member(organisation=invitation.organisation, person=person, role=invitation.role)
