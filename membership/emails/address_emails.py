"""The emails about a person's address. They may reach anyone, so they hold nothing that a user typed."""

from functools import partial

from django.conf import settings
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.mail import send_email
from accounts.models import Person
from core.languages import speaking
from membership.emails.models import EmailLink
from outbox.kinds import Kind, Send
from outbox.models import Message
from outbox.queue import enqueue


def destination_of(link: EmailLink) -> str:
    return f"email_link:{link.public_id}"


def queue_link(link: EmailLink) -> None:
    enqueue(Message(organisation_id=link.person.organisation_id, kind="email_link", destination=destination_of(link)))


def _compose_link(messages: list[Message]) -> Send | None:
    links = EmailLink.objects.filter(expires_at__gt=timezone.now(), person__is_active=True)
    link = links.filter(public_id=messages[0].destination.partition(":")[2]).first()
    if link is None:
        return None
    with speaking(link.person.language):
        text = render_to_string("emails/confirm_address.txt", {"link": link, "site_url": settings.SITE_URL})
        return partial(send_email, link.email, _("Switchboard: Confirm your email address"), text)


def queue_notice_of_change(person: Person) -> None:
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
