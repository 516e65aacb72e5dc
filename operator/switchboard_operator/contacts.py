"""Making and ending a contact, with what that does to open prompts."""

from django.db import transaction
from django.db.models import Q

from accounts.contacts import check_may_add, dead_link, make_contacts, rotate_invite_link
from accounts.events import record_act
from accounts.models import Contact, Person, person_topic
from core.hub import hub
from switchboard_operator.calls.admission import withdraw_barred_rings
from switchboard_operator.contact_requests import open_requests_between
from switchboard_operator.prompts import close_prompts


@transaction.atomic
def accept_contact_link(*, person: Person, inviter: Person) -> None:
    check_may_add(person, inviter)
    if not Person.objects.select_for_update(no_key=True).filter(id=inviter.id, invite_code=inviter.invite_code):
        raise dead_link()  # replaced this instant
    if inviter.blocks.filter(blocked=person).exists():
        raise dead_link()  # a blocked person is not told that they are
    close_prompts(open_requests_between(person, inviter))
    make_contacts(person, inviter)


@transaction.atomic
def remove_contact(*, contact: Contact) -> None:
    one, other = contact.person, contact.other
    rotate_invite_link(person=one)  # or the other could come back through it, under this account or a new one
    Contact.objects.filter(Q(person=one, other=other) | Q(person=other, other=one)).delete()
    record_act(one, "contact.removed", other.name, facts={"other": other.id})
    withdraw_barred_rings(Q(owner__in=[one, other]))
    hub.announce(person_topic(one.id), person_topic(other.id))
