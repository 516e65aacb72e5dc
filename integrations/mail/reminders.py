"""The emails that wait in the outbox: reminders of prompts, and invitations."""

from collections.abc import Iterable
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from accounts.invitations import open_invitations
from accounts.mail import send_email
from accounts.models import Invitation, Person
from core import limits
from core.languages import speaking
from integrations.subjects import message_about, still_open
from integrations.wording import links_by_headline, title_for
from accounts.mail_quotas import Quota
from accounts.mail_quotas import Tally
from accounts.mail_quotas import count_one
from accounts.mail_quotas import mailbox
from membership.emails.unverified_limits import must_verify
from membership.emails.verification import has_lost_address
from outbox.kinds import Kind, Send
from outbox.models import Message, id_in
from outbox.queue import enqueue
from switchboard_operator.models import Prompt

_REMIND_AFTER = timedelta(minutes=2)


def mailbox_of(person_id: int) -> str:
    return f"mail:{person_id}"


def invitee_of(invitation: Invitation) -> str:
    return f"invitation:{invitation.id}"


def queue_reminders(prompts: list[Prompt]) -> None:
    if settings.EMAIL_IS_SET_UP:
        reminder = partial(message_about, kind="reminder", delay=_REMIND_AFTER)
        enqueue(*(reminder(prompt, destination=mailbox_of(prompt.owner_id)) for prompt in prompts))


def _compose_reminder(messages: list[Message]) -> Send | None:
    prompts = still_open(messages)
    if not prompts or not prompts[0].owner.notify_by_email:
        return None
    if must_verify(prompts[0].owner):
        return _bare_reminder(prompts[0].owner)
    with speaking(prompts[0].owner.language):
        context = {"links": links_by_headline(prompts), "site_url": settings.SITE_URL}
        subject = _("Switchboard: %(title)s") % {"title": title_for(prompts)}
        return partial(send_email, prompts[0].owner.email, subject, render_to_string("emails/prompts.txt", context))


def _reminder_quota(owner: Person) -> list[Quota]:
    return [Quota(f"reminders to {mailbox(owner.email)}", limits.MAILS_TO_A_MAILBOX_A_DAY)]


def _bare_reminder(owner: Person) -> Send | None:
    """The address may be someone else's, so it is sent few of these, and no Agent's name."""
    if has_lost_address(owner) or Tally(quota := _reminder_quota(owner)).wait_for(quota):
        return None
    with speaking(owner.language):
        text = render_to_string("emails/prompts.txt", {"site_url": settings.SITE_URL})
        return partial(send_email, owner.email, _("Switchboard: Something needs you"), text)


def _count_reminder(messages: list[Message], _result: object) -> None:
    owner = Person.objects.filter(id=id_in(messages[0].destination)).first()
    if owner and must_verify(owner):
        count_one(_reminder_quota(owner))


def queue_invitations(invitations: Iterable[Invitation]) -> None:
    if settings.EMAIL_IS_SET_UP:
        mails = (
            Message(organisation_id=each.organisation_id, kind="invitation", destination=invitee_of(each))
            for each in invitations
        )
        enqueue(*mails)


def _compose_invitation(messages: list[Message]) -> Send | None:
    """It names nobody, since a name can be a sentence or a domain, which mail clients turn into a link."""
    invitation = open_invitations().filter(id=id_in(messages[0].destination)).first()
    if invitation is None:
        return None
    with speaking(invitation.invited_by.language):  # the best guess for someone who has no account yet
        text = render_to_string("emails/invitation.txt", {"invitation": invitation})
        return partial(send_email, invitation.email, _("You are invited to Switchboard"), text)


REMINDER = Kind(_compose_reminder, together=200, on_sent=_count_reminder, label=lambda message: "email")
INVITATION = Kind(_compose_invitation)
