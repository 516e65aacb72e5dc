"""Emails that remind an owner of prompts that are still open."""

from datetime import timedelta
from functools import partial

from django.conf import settings
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from accounts.mail import send_email
from accounts.mail_quotas import Quota, Tally, count_one, mailbox
from accounts.models import Person
from accounts.people import has_lost_address, must_verify
from agents.models import Agent
from core import limits
from core.languages import speaking
from integrations.prompts import links_by_headline, message_about, notice_about, still_open, title_for
from outbox.kinds import Kind, Send
from outbox.models import Message, id_in
from outbox.queue import enqueue, forget
from switchboard_operator.models import Prompt

_REMIND_AFTER = timedelta(minutes=2)


def mailbox_of(person_id: int) -> str:
    return f"mail:{person_id}"


def forget_reminders(person: Person) -> None:
    forget(mailbox_of(person.id))


def queue_opened(prompts: list[Prompt]) -> None:
    if settings.EMAIL_IS_SET_UP:
        reminder = partial(message_about, kind="reminder", delay=_REMIND_AFTER)
        enqueue(*(reminder(prompt, destination=mailbox_of(prompt.owner_id)) for prompt in prompts))


def _compose(messages: list[Message]) -> Send | None:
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


def queue_notice(agent: Agent, sentence: str) -> None:
    if settings.EMAIL_IS_SET_UP:
        enqueue(notice_about(agent, sentence, kind="mail_notice", destination=mailbox_of(agent.owner_id)))


def _compose_notice(messages: list[Message]) -> Send | None:
    owner = Person.objects.filter(id=id_in(messages[0].destination), notify_by_email=True, is_active=True).first()
    if owner is None or must_verify(owner) or has_lost_address(owner):
        return None
    notice = messages[0].data
    return partial(send_email, owner.email, f"Switchboard · {notice['title']}", f"{notice['title']}\n{notice['url']}\n")


NOTICE = Kind(_compose_notice, label=lambda message: "email")
KIND = Kind(_compose, together=200, on_sent=_count_reminder, label=lambda message: "email")
