"""Making invitations and emailing them. Those past a mail quota are made all the same, for the admin to hand out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from django.conf import settings
from django.db import transaction
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.domains import proved_domains
from accounts.invitations import Invitee, create_invitations, open_invitations
from accounts.mail import send_email
from accounts.mail_quotas import Quota, Tally, mailbox
from accounts.models import Invitation, Person
from accounts.people import lock_organisation, must_verify
from core import limits
from core.languages import speaking
from core.refusals import Refusal
from outbox.kinds import Kind, Send
from outbox.models import Message
from outbox.queue import enqueue


@dataclass
class MailPlan:
    most_a_day: int
    tally: Tally
    mailed: set[str] = field(default_factory=set)
    over_limit: set[str] = field(default_factory=set)  # the organisation's
    repeated: set[str] = field(default_factory=set)  # that address has had its share

    @property
    def unmailed(self) -> set[str]:
        return self.over_limit | self.repeated


def _most_a_day(by: Person) -> int:
    is_established = by.email_is_verified and (
        by.organisation.created_at <= timezone.now() - limits.NEW_ORGANISATION
        or proved_domains().filter(organisation=by.organisation).exists()
    )
    return limits.INVITATION_MAILS_A_DAY if is_established else limits.INVITATION_MAILS_A_DAY_NEW


def plan_invitation_mail(by: Person, emails: Sequence[str]) -> MailPlan:
    """Nothing is counted until its tally is saved, so a preview can use it too."""
    ours = Quota(f"invitations from {by.organisation_id}", _most_a_day(by))
    theirs = {
        email: [
            Quota(f"invitations from {by.organisation_id} to {mailbox(email)}", limits.INVITATION_REPEATS_A_DAY),
            Quota(f"invitations to {mailbox(email)}", limits.MAILS_TO_A_MAILBOX_A_DAY),
        ]
        for email in (emails if settings.EMAIL_IS_SET_UP else [])
    }
    plan = MailPlan(ours.most, Tally([ours, *(quota for quotas in theirs.values() for quota in quotas)]))
    for email, quotas in theirs.items():
        if plan.tally.wait_for(quotas):
            plan.repeated.add(email)
        elif plan.tally.wait_for([ours]):
            plan.over_limit.add(email)
        else:
            plan.tally.take([ours, *quotas])
            plan.mailed.add(email)
    return plan


def invitee_of(invitation: Invitation) -> str:
    return f"invitation:{invitation.id}"


def queue_invitations(invitations: Iterable[Invitation]) -> None:
    if settings.EMAIL_IS_SET_UP:
        mails = (
            Message(organisation_id=each.organisation_id, kind="invitation", destination=invitee_of(each))
            for each in invitations
        )
        enqueue(*mails)


def _compose_invitation(messages: list[Message]) -> Send | None:
    """It names nobody, since a name can be a sentence or a domain, which mail clients turn into a link."""
    invitation = open_invitations().filter(id=messages[0].destination.partition(":")[2]).first()
    if invitation is None:
        return None
    with speaking(invitation.invited_by.language):  # the best guess for someone who has no account yet
        text = render_to_string("emails/invitation.txt", {"invitation": invitation})
        return partial(send_email, invitation.email, _("You are invited to Switchboard"), text)


INVITATION = Kind(_compose_invitation)


def check_may_invite(person: Person) -> None:
    if must_verify(person):
        message = _("Verify your email address before you invite anyone. Settings can send you the link again.")
        raise Refusal("forbidden", message)


@transaction.atomic
def invite(*, by: Person, invitees: Sequence[Invitee]) -> tuple[list[Invitation], MailPlan]:
    lock_organisation(by.organisation_id)
    check_may_invite(by)
    invitations = create_invitations(by=by, invitees=invitees)
    plan = plan_invitation_mail(by, [each.email for each in invitations])
    plan.tally.save()
    queue_invitations(each for each in invitations if each.email in plan.mailed)
    return invitations, plan
