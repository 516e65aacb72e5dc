"""The daily digest. It has counts and a link, and nothing that anyone said."""

import zoneinfo
from datetime import datetime, timedelta
from functools import partial

from django.conf import settings
from django.db import transaction
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.mail import send_email
from accounts.models import Person
from accounts.people import has_lost_address, must_verify
from core.languages import speaking
from core.times import iso
from integrations.mail.notifications import mailbox_of
from outbox.kinds import Kind, Send
from outbox.models import Message, id_in
from outbox.queue import enqueue
from switchboard_operator.digest import HEADINGS, LISTED, digest_for

_HOUR = 7  # in the owner's time zone


def queue_due_digests() -> None:
    now = timezone.now()
    for person in Person.objects.filter(daily_digest=True, is_active=True) if settings.EMAIL_IS_SET_UP else []:
        morning = now.astimezone(zoneinfo.ZoneInfo(person.time_zone or "UTC")).replace(
            hour=_HOUR, minute=0, second=0, microsecond=0
        )
        if morning > now or (person.digest_mailed_at and person.digest_mailed_at >= morning):
            continue
        after = max(person.digest_mailed_at or now - timedelta(days=1), now - timedelta(days=7))
        with transaction.atomic():
            if Person.objects.filter(id=person.id, digest_mailed_at=person.digest_mailed_at).update(
                digest_mailed_at=now
            ):
                where = {"organisation_id": person.organisation_id, "destination": mailbox_of(person.id)}
                enqueue(Message(kind="digest", data={"after": iso(after)}, **where))


def _compose(messages: list[Message]) -> Send | None:
    owner = Person.objects.filter(id=id_in(messages[0].destination), daily_digest=True, is_active=True).first()
    if owner is None or must_verify(owner) or has_lost_address(owner):
        return None
    after = messages[0].data["after"]
    if not (counts := digest_for(owner, datetime.fromisoformat(after)).counts):
        return None
    with speaking(owner.language):
        rows = [(HEADINGS[name], f"{count}+" if count == LISTED else count) for name, count in counts.items()]
        text = render_to_string("emails/digest.txt", {"rows": rows, "after": after, "site_url": settings.SITE_URL})
        return partial(send_email, owner.email, _("Switchboard: your daily digest"), text)


KIND = Kind(_compose, label=lambda message: "digest")
