"""Making and ending a contact: by a link, or by asking a past party's owner, whose no is never passed on."""

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.contacts import are_contacts, blocked_with, check_may_add, dead_link, make_contacts, rotate_invite_link
from accounts.events import lock_log, record_act
from accounts.models import Contact, Person, person_topic
from accounts.people import lock_person
from agents.identity import lock_agents
from agents.names import unwrap
from calls.past_parties import past_parties, past_parties_of
from core.hub import hub
from core.refusals import Refusal
from switchboard_operator.calls.admission import withdraw_barred_rings
from switchboard_operator.models import Effect, Prompt, PromptKind, PromptState
from switchboard_operator.prompts import close_prompts, open_prompt, open_requests_between
from switchboard_operator.rules.evaluation import stored_rules
from switchboard_operator.rules.storage import remove_rules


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
    both = [lock_person(each) for each in sorted([one, other], key=lambda person: person.id)]
    for logged in sorted(each.organisation_id for each in both):
        lock_log(logged)
    for owner, party in (both, both[::-1]):
        if answering := list(stored_rules(owner).filter(effect=Effect.ALLOW, who=f"person:{party.id}")):
            remove_rules(owner, owner, answering)
    rotate_invite_link(person=one)  # or the other could come back through it, under this account or a new one
    Contact.objects.filter(Q(person=one, other=other) | Q(person=other, other=one)).delete()
    record_act(one, "contact.removed", other.name, facts={"other": other.id})
    withdraw_barred_rings(Q(owner__in=[one, other]))
    hub.announce(person_topic(one.id), person_topic(other.id))


def may_become_contacts(one: Person, other: Person) -> bool:
    return one.is_active and other.is_active and other.id not in blocked_with(one.id)


@transaction.atomic
def ask_for_contact(*, owner: Person, address: str) -> bool:
    """True if the two are contacts now: they were already, or each has asked the other."""
    theirs = past_parties_of(owner).filter(address=unwrap(address).lower()).first()
    if theirs is None:
        # The same answer whether or not anyone has that address.
        message = _("None of your Agents has exchanged a line with that address. Send its owner your invite link.")
        raise Refusal("not_found", message, argument="address")
    other = theirs.owner
    check_may_add(owner, other)
    own = past_parties([theirs.id]).filter(owner=owner).latest("id")
    # Two requests between the same people take turns; so do a request and a block, which locks the Agents.
    list(Person.objects.select_for_update(no_key=True).filter(id__in=[owner.id, other.id]).order_by("id").only("id"))
    lock_agents([own.id, theirs.id])
    if are_contacts(owner, other):
        return True
    asked = open_requests_between(owner, other)
    if asked.filter(owner=other).exists():
        return False
    if not may_become_contacts(owner, other):
        # Kept, and shown to nobody, so that the asker's page reads as it would for anyone.
        unseen = Prompt(kind=PromptKind.CONTACT, owner=other, agent=theirs, asker=own)
        unseen.state, unseen.closed_at = PromptState.WITHDRAWN, timezone.now()
        unseen.save()
    elif asked.exists():
        close_prompts(asked)
        make_contacts(owner, other)
        return True
    else:
        open_prompt(kind=PromptKind.CONTACT, agent=theirs, asker=own)
    record_act(owner, "contact.requested", theirs.address)
    hub.announce(person_topic(owner.id))
    return False
