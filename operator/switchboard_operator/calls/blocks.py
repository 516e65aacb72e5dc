"""Blocking a person. Nothing tells them."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.models import Block, Person
from agents.models import Agent
from agents.names import unwrap
from calls.access import stays_beside
from calls.locks import lock_calls
from calls.models import Delivery, Party, Permission
from calls.notices import Reason
from calls.past_parties import forget_each_other
from core.refusals import Refusal, invalid
from switchboard_operator.calls.admission import withdraw_barred_rings
from switchboard_operator.lines.undelivered import drop
from switchboard_operator.models import Prompt, PromptKind, PromptState
from switchboard_operator.prompts import close_prompts, open_requests_between


def blocks_of(owner: Person) -> QuerySet[Block]:
    """One for each address: a person on another server can have several rows, and each is blocked."""
    earlier = owner.blocks.filter(address=OuterRef("address"), id__lt=OuterRef("id")).exclude(address="")
    return owner.blocks.filter(~Exists(earlier)).select_related("blocked")


def access_block(owner: Person, block_id: str) -> Block:
    block = owner.blocks.filter(public_id=block_id).first()
    if block is None:
        raise Refusal("not_found", _("No such block. Contacts lists yours."))
    return block


def _access_acquaintance(owner: Person, address: str) -> Agent:
    """Only an Agent that one has had a ring or call with, or blocking would show which addresses exist."""
    for agent in Agent.objects.filter(address=unwrap(address).lower()).select_related("owner").order_by("-id"):
        if owner.prompts.filter(asker=agent).exists():
            return agent
        if stays_beside(Party.objects.filter(agent__owner=owner)).filter(agent=agent).exists():
            return agent
    raise Refusal("not_found", _("You have had no ring or call from that address. Copy it from your Inbox or Calls."))


def first_blocked(owner: Person, addresses: Sequence[str]) -> Agent | None:
    """An Agent whose owner `owner` has blocked. Only one that they know, or this would show which addresses exist."""
    theirs = Agent.objects.filter(
        address__in=[unwrap(each).lower() for each in addresses], owner__in=owner.blocks.values("blocked")
    )
    known = (
        Q(id__in=owner.prompts.values("asker"))
        | Q(id__in=stays_beside(Party.objects.filter(agent__owner=owner)).values("agent"))
        | Q(listed=True, owner__in=owner.contacts.values("other"))
        | Q(organisation_id=owner.organisation_id)
    )
    return theirs.filter(known).first()


def check_not_blocked(owner: Person, addresses: Sequence[str]) -> None:
    if agent := first_blocked(owner, addresses):
        message = _("You have blocked the owner of %(address)s. Lift the block under Contacts first.")
        raise Refusal("conflict", message % {"address": agent.address}, argument="to")


def block_owner_of(*, owner: Person, address: str) -> Block:
    agent = _access_acquaintance(owner, address)
    if agent.owner_id == owner.id:
        raise invalid("address", _("is one of your own Agents. To stop it, retire it."))
    return block_person(owner=owner, other=agent.owner, address=agent.address)


@transaction.atomic
def block_person(*, owner: Person, other: Person, address: str = "") -> Block:
    present = Party.objects.filter(left_at=None)
    shared = present.filter(agent__owner=owner, call_id__in=present.filter(agent__owner=other).values("call_id"))
    rings = Prompt.objects.filter(owner=owner, asker__owner=other, kind=PromptKind.RING, state=PromptState.OPEN)
    # With all the owner's Agents locked, no new call or ring can come between the two before the commit.
    locks = lock_calls(
        lambda: [*shared.values_list("call", flat=True), *rings.values_list("call", flat=True)],
        also=owner.agents.filter(retired_at=None).values_list("id", flat=True),
    )

    block, created = Block.objects.get_or_create(person=owner, blocked=other, defaults={"address": address})
    ours, theirs = ([each.id for each in locks.agents.values() if each.owner_id == who.id] for who in (owner, other))
    Permission.objects.filter(call_id__in=locks.calls, listener__in=ours, speaker__in=theirs).delete()
    between = Q(speaker__in=ours, listener__in=theirs) | Q(speaker__in=theirs, listener__in=ours)
    for call_id in set(Delivery.objects.filter(between, held_until__isnull=False).values_list("call", flat=True)):
        drop(locks.calls[call_id], between, Reason.DENIED)
    close_prompts(rings)
    withdraw_barred_rings(Q(owner__in=[owner, other]))
    close_prompts(open_requests_between(owner, other))
    if created:
        record_act(owner, "block.added", address or other.name, facts={"other": other.id})
    return block


@transaction.atomic
def unblock(*, block: Block) -> None:
    # A block ends being past parties. They are forgotten only now, so that until now the blocked person's pages
    # stay as they were; `Directory` hides them from both sides' Agents meanwhile.
    for each in block.person.blocks.filter(address=block.address) if block.address else [block]:
        forget_each_other(block.person, each.blocked)
        each.delete()
    record_act(block.person, "block.removed", block.address or block.blocked.name, facts={"other": block.blocked_id})
