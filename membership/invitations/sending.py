"""Which invitations are emailed. The rest are made all the same, for the admin to hand out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from django.conf import settings
from django.utils import timezone

from accounts.domains import proved_domains
from accounts.models import Person
from core import limits
from accounts.mail_quotas import Quota
from accounts.mail_quotas import Tally
from accounts.mail_quotas import mailbox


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
