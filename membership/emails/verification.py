"""Proving that an address is one's own, by a mailed link, and moving to another."""

import contextlib
import math
from datetime import timedelta
from functools import partial

from allauth.account.models import EmailAddress
from allauth.mfa.utils import is_mfa_enabled
from django.conf import settings
from django.db import IntegrityError, transaction
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from accounts.events import OPERATOR, record_act, record_event
from accounts.mail import send_email
from accounts.mail_quotas import Quota, Tally, mailbox
from accounts.models import Newcomer, Person
from accounts.people import NO_ADDRESS, clean_email, email_taken, has_lost_address, lock_person, must_verify
from core import limits
from core.languages import speaking
from core.refusals import Refusal, invalid
from core.saving import save_fields
from core.tokens import new_id
from membership.emails.models import EmailLink
from outbox.kinds import Kind, Send
from outbox.models import Message
from outbox.queue import enqueue


def open_link_of(person: Person) -> EmailLink | None:
    return EmailLink.objects.filter(person=person, was=person.email, expires_at__gt=timezone.now()).first()


def access_link(person: Person, token: str) -> EmailLink:
    """Only for the account that asked. Otherwise one careless click would verify whoever had typed one's address."""
    link = open_link_of(person)
    if link is None or not constant_time_compare(link.token, token):
        message = _("This link has been used, has expired or is for another account. Ask for a new one in Settings.")
        raise Refusal("not_found", message)
    return link


def _check_mail_is_set_up() -> None:
    if not settings.EMAIL_IS_SET_UP:
        raise Refusal("conflict", _("This server sends no email, so addresses are not verified or changed here."))


def check_may_change(person: Person) -> None:
    _check_mail_is_set_up()
    if person.organisation.require_sso:
        raise Refusal(
            "forbidden", _("Your organisation requires single sign-on, so it sets your address. Ask an admin.")
        )


def _send_link(person: Person, email: str, network: str) -> None:
    quotas = [
        Quota(f"links from {person.id}", limits.EMAIL_LINKS_A_DAY),
        Quota(f"links to {mailbox(email)}", limits.MAILS_TO_A_MAILBOX_A_DAY),
        Quota(f"links from network {network}", limits.EMAIL_LINKS_AN_HOUR_FOR_A_NETWORK, timedelta(hours=1)),
    ]
    tally = Tally(quotas)
    if wait := tally.wait_for(quotas):
        hours = math.ceil(wait / timedelta(hours=1))
        message = ngettext(
            "Too many links have been asked for. Look in your spam folder, or try again in %(count)d hour.",
            "Too many links have been asked for. Look in your spam folder, or try again in %(count)d hours.",
            hours,
        )
        raise Refusal("rate_limited", message % {"count": hours}, retry_after=math.ceil(wait.total_seconds()))
    tally.take(quotas)
    tally.save()
    link, expires_at = open_link_of(person), timezone.now() + limits.EMAIL_LINK_LIFE
    if link and link.email == email:  # the same link again, so it does not matter which email is opened
        save_fields(link, expires_at=expires_at)
    else:
        EmailLink.objects.filter(person=person).delete()
        link = EmailLink.objects.create(person=person, email=email, was=person.email, expires_at=expires_at)
    enqueue(Message(organisation_id=person.organisation_id, kind="email_link", destination=destination_of(link)))


@transaction.atomic
def begin_verification(*, person: Person, network: str) -> None:
    """Signing up goes ahead even if no link can be sent now."""
    if settings.EMAIL_IS_SET_UP:
        Newcomer.objects.create(person=person)
        with contextlib.suppress(Refusal):
            _send_link(person, person.email, network)


@transaction.atomic
def ask_to_verify(*, person: Person, network: str) -> None:
    _check_mail_is_set_up()
    person = lock_person(person)
    if person.email_is_verified:
        raise Refusal("conflict", _("Your address is verified already."))
    if has_lost_address(person):
        raise Refusal("conflict", _("This account has no address. Choose Change email to give it one."))
    _send_link(person, person.email, network)


@transaction.atomic
def ask_to_change(*, person: Person, email: str, network: str) -> None:
    """Whether the address has an account is told only to someone who reads its mail."""
    person = lock_person(person)
    check_may_change(person)
    email = clean_email(email)
    if email == person.email:
        raise invalid("email", _("is your address already. Type the new one."))
    _send_link(person, email, network)
    record_act(person, "email.change_asked", person.email)


@transaction.atomic
def cancel_change(*, person: Person, link_id: str) -> bool:
    """False if that link had been used or replaced."""
    return bool(EmailLink.objects.filter(person=lock_person(person), public_id=link_id).delete()[0])


@transaction.atomic
def confirm_address(*, person: Person, token: str) -> EmailLink:
    person = lock_person(person)
    link = access_link(person, token)
    if link.is_for_change:
        check_may_change(person)
        if not has_lost_address(person):
            _queue_notice_of_change(person)
        _move(person, link.email)
        record_act(person, "email.changed", person.email, old_email=link.was)
    _mark_verified(person)
    return link


@transaction.atomic
def verify_by_reset(*, person: Person) -> None:
    """A reset link came by mail too. But if a stranger's two-factor still bars the way, the address stays freeable."""
    person = lock_person(person)
    if not (must_verify(person) and is_mfa_enabled(person)):
        _mark_verified(person)


def _mark_verified(person: Person) -> None:
    EmailLink.objects.filter(person=person).delete()
    Newcomer.objects.filter(person=person).delete()
    if not person.email_is_verified:
        save_fields(person, email_is_verified=True)
        record_act(person, "email.verified", person.email)


def _move(person: Person, email: str) -> None:
    try:
        save_fields(person, email=email)
    except IntegrityError:
        raise email_taken(email) from None
    # allauth keeps its own copy, by which the old address could still sign in and reset the password.
    EmailAddress.objects.filter(user=person).delete()


@transaction.atomic
def free_address(*, person: Person) -> None:
    """For the holder of a reset link, who says that someone else signed up with their address.

    A reset would give them the other's organisation, record and contacts. Here the account loses the address instead.
    """
    person = lock_person(person)
    if not must_verify(person):
        raise Refusal(
            "conflict", _("This address cannot be freed. Reset the password, or ask whoever runs this server.")
        )
    was = person.email
    _move(person, new_id() + NO_ADDRESS)
    EmailLink.objects.filter(person=person).delete()
    record_event(
        organisation_id=person.organisation_id,
        actor=OPERATOR,
        kind="email.freed",
        subject=person.email,
        facts={"person": person.id},
        old_email=was,
    )


def delete_expired_links() -> None:
    EmailLink.objects.filter(expires_at__lt=timezone.now()).delete()


# The emails may reach anyone, so they hold nothing that a user typed.


def destination_of(link: EmailLink) -> str:
    return f"email_link:{link.public_id}"


def _compose_link(messages: list[Message]) -> Send | None:
    links = EmailLink.objects.filter(expires_at__gt=timezone.now(), person__is_active=True)
    link = links.filter(public_id=messages[0].destination.partition(":")[2]).first()
    if link is None:
        return None
    with speaking(link.person.language):
        text = render_to_string("emails/confirm_address.txt", {"link": link, "site_url": settings.SITE_URL})
        return partial(send_email, link.email, _("Switchboard: Confirm your email address"), text)


def _queue_notice_of_change(person: Person) -> None:
    """While `person` still has the old address."""
    notice = Message(
        organisation_id=person.organisation_id,
        kind="email_changed",
        destination=f"old_email:{person.id}",
        data={"to": person.email, "language": person.language},
    )
    enqueue(notice)


def _compose_notice(messages: list[Message]) -> Send:
    with speaking(messages[0].data["language"]):
        text = render_to_string("emails/address_changed.txt", {"site_url": settings.SITE_URL})
        return partial(send_email, messages[0].data["to"], _("Switchboard: Your email address was changed"), text)


LINK = Kind(_compose_link, together=10, label=lambda message: "email")
NOTICE = Kind(_compose_notice)
