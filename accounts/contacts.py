"""Contacts: people of different organisations who know each other."""

from django.db.models import Q
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.models import Block, Contact, Person, person_topic
from core.hub import hub
from core.refusals import Refusal
from core.saving import save_fields
from core.tokens import new_id


def dead_link() -> Refusal:
    return Refusal("not_found", _("This invite link no longer works. Ask its sender for a new one."))


def access_inviter(code: str) -> Person:
    inviter = Person.objects.filter(invite_code=code, is_active=True).select_related("organisation").first()
    if inviter is None:
        raise dead_link()
    return inviter


def access_contact(person: Person, contact_id: str) -> Contact:
    contact = person.contacts.filter(public_id=contact_id).select_related("other").first()
    if contact is None:
        raise Refusal("not_found", _("No such contact. Contacts lists yours."))
    return contact


def check_may_add(person: Person, other: Person) -> None:
    if person.organisation_id == other.organisation_id:
        raise Refusal("conflict", _("You are in the same organisation, so your Agents can already find each other."))
    if person.blocks.filter(blocked=other).exists():
        raise Refusal("conflict", _("You have blocked this person. Lift the block under Contacts first."))


def make_contacts(first: Person, second: Person) -> None:
    """Once both have agreed."""
    pairs = sorted([(first, second), (second, first)], key=lambda pair: pair[0].organisation_id)
    added = [(one, other) for one, other in pairs if Contact.objects.get_or_create(person=one, other=other)[1]]
    for one, other in added:
        record_act(one, "contact.added", other.name, facts={"other": other.id}, organisation=other.organisation.name)
        hub.announce(person_topic(one.id))


def rotate_invite_link(*, person: Person) -> None:
    save_fields(person, invite_code=new_id())


def are_contacts(one: Person, other: Person) -> bool:
    return Contact.objects.filter(person=one, other=other).exists()


def is_stranger(person: Person, other: Person) -> bool:
    return person.organisation_id != other.organisation_id and not are_contacts(person, other)


def blocked_with(person_id: int) -> set[int]:
    """The ids of those whom this person has blocked, or who have blocked them."""
    pairs = Block.objects.filter(Q(person_id=person_id) | Q(blocked_id=person_id)).values_list(
        "person_id", "blocked_id"
    )
    return {each for pair in pairs for each in pair} - {person_id}
