"""The emails that wait in the outbox: reminders of prompts, and invitations."""

from collections.abc import Iterable
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.invitations import open_invitations
from accounts.models import Invitation
from core.languages import speaking
from outbox.kinds import Kind, Send
from outbox.mail import send_email
from outbox.models import Message
from outbox.queue import enqueue
from switchboard_operator.models import Prompt
from switchboard_operator.notifications.subjects import id_in, still_open, subject_of
from switchboard_operator.notifications.wording import links_by_headline, title_for

_REMIND_AFTER = timedelta(minutes=2)


def mailbox_of(person_id: int) -> str:
    return f"mail:{person_id}"


def invitee_of(invitation: Invitation) -> str:
    return f"invitation:{invitation.id}"


def queue_reminders(prompts: list[Prompt]) -> None:
    if settings.EMAIL_IS_SET_UP:
        due_at = timezone.now() + _REMIND_AFTER
        reminders = (
            Message(
                organisation_id=prompt.agent.organisation_id,
                kind="reminder",
                destination=mailbox_of(prompt.owner_id),
                subject=subject_of(prompt),
                due_at=due_at,
            )
            for prompt in prompts
        )
        enqueue(*reminders)


def _compose_reminder(messages: list[Message]) -> Send | None:
    prompts = still_open(messages)
    if not prompts or not prompts[0].owner.notify_by_email:
        return None
    with speaking(prompts[0].owner.language):
        context = {"links": links_by_headline(prompts), "site_url": settings.SITE_URL}
        subject = _("Switchboard: %(title)s") % {"title": title_for(prompts)}
        return partial(send_email, prompts[0].owner.email, subject, render_to_string("emails/prompts.txt", context))


def queue_invitations(invitations: Iterable[Invitation]) -> None:
    if settings.EMAIL_IS_SET_UP:
        mails = (
            Message(organisation_id=each.organisation_id, kind="invitation", destination=invitee_of(each))
            for each in invitations
        )
        enqueue(*mails)


def _compose_invitation(messages: list[Message]) -> Send | None:
    invitation = open_invitations().filter(id=id_in(messages[0].destination)).first()
    if invitation is None:
        return None
    with speaking(invitation.invited_by.language):  # the best guess for someone who has no account yet
        text = render_to_string("emails/invitation.txt", {"invitation": invitation})
        return partial(send_email, invitation.email, _("You are invited to Switchboard"), text)


REMINDER = Kind(_compose_reminder, together=200, label=lambda message: "email")
INVITATION = Kind(_compose_invitation)
