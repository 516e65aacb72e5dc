"""Contacts, and who may be on a call with whom."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import Q, QuerySet

from accounts.events import record_act
from accounts.models import Block, Contact, ExternalCalls, Person, person_topic
from core.hub import hub
from core.refusals import Refusal
from core.rows import prepared, update
from core.tokens import new_id


def access_inviter(code: str) -> Person:
    inviter = Person.objects.filter(invite_code=code, is_active=True).select_related("organisation").first()
    if inviter is None:
        raise Refusal("not_found", "This invite link no longer works. Ask its sender for a new one.")
    return inviter


def access_contact(person: Person, contact_id: str) -> Contact:
    contact = person.contacts.filter(public_id=contact_id).select_related("other").first()
    if contact is None:
        raise Refusal("not_found", "No such contact. Contacts lists yours.")
    return contact


@transaction.atomic
def accept_invite(*, person: Person, inviter: Person) -> None:
    if person.organisation_id == inviter.organisation_id:
        raise Refusal("conflict", "You are in the same organisation, so your Agents can already find each other.")
    pairs = sorted([(person, inviter), (inviter, person)], key=lambda pair: pair[0].organisation_id)
    added = [(one, other) for one, other in pairs if Contact.objects.get_or_create(person=one, other=other)[1]]
    for one, other in added:
        record_act(one, "contact.added", other.name, organisation=other.organisation.name)
        hub.announce(person_topic(one.id))


@transaction.atomic
def remove_contact(*, contact: Contact) -> None:
    one, other = contact.person, contact.other
    Contact.objects.filter(Q(person=one, other=other) | Q(person=other, other=one)).delete()
    record_act(one, "contact.removed", other.name)


def rotate_invite_link(*, person: Person) -> None:
    update(person, invite_code=new_id())


def are_contacts(one: Person, other: Person) -> bool:
    return Contact.objects.filter(person=one, other=other).exists()


def is_stranger(person: Person, other: Person) -> bool:
    return person.organisation_id != other.organisation_id and not are_contacts(person, other)


def policy_allows(person: Person, other: Person | None) -> bool:
    """Whether `person`'s organisation allows a call with `other`. None is an outsider who does not exist."""
    policy = person.organisation.external_calls
    if policy == ExternalCalls.ANYONE or (other and other.organisation_id == person.organisation_id):
        return True
    return policy == ExternalCalls.CONTACTS and other is not None and are_contacts(person, other)


@prepared
def _blocks_among(people: list[int]) -> QuerySet[Block]:
    return Block.objects.filter(person_id__in=people, blocked_id__in=people)


def barred_from(person: Person, others: Iterable[Person]) -> set[int]:
    """The ids of those whom a block or either side's policy keeps apart from `person`."""
    outsiders = {other.id: other for other in others if other.id != person.id}
    if not outsiders:
        return set()
    among = [person.id, *outsiders] if any(each.has_ever_blocked for each in [person, *outsiders.values()]) else []
    blocks = {(block.person_id, block.blocked_id) for block in _blocks_among(among)}
    return {
        other.id
        for other in outsiders.values()
        if {(person.id, other.id), (other.id, person.id)} & blocks
        or not (policy_allows(person, other) and policy_allows(other, person))
    }
