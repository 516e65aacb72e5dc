"""Lets an off-boarded address join again, as a new person. The old one keeps its records, under a marked address."""

from collections.abc import Collection

from allauth.account.models import EmailAddress

from accounts.events import Actor, record_act
from accounts.models import RELEASED, Person
from core.saving import save_fields
from core.tokens import new_id


def release_addresses(*, emails: Collection[str], by: Actor) -> None:
    """Only those that people of `by`'s own organisation left behind. It locks the event log."""
    left = Person.objects.filter(organisation_id=by.organisation_id, is_active=False, is_deactivated=False)
    people = list(left.filter(email__in=emails).select_for_update().order_by("id"))
    EmailAddress.objects.filter(user__in=people).delete()
    for person in people:
        email, mark = person.email, f"{RELEASED}{new_id()[:8]}.invalid"
        save_fields(person, email=email[: 254 - len(mark)] + mark, email_is_verified=False)
        record_act(by, "person.address_released", email, facts={"member": person.id})
