"""Blocking a person. Nothing tells them."""

from accounts.events import record_act
from accounts.models import Block, Person
from agents.models import Agent
from agents.names import unwrap
from calls.access import ever_met
from calls.locking import lock_calls
from calls.models import Party
from core.refusals import Refusal, invalid
from core.rows import update
from switchboard_operator.gates import settle
from switchboard_operator.models import Prompt, PromptKind
from switchboard_operator.prompts import close_prompts
from switchboard_operator.turns import in_turn


def access_block(owner: Person, block_id: str) -> Block:
    block = owner.blocks.filter(public_id=block_id).first()
    if block is None:
        raise Refusal("not_found", "No such block. Contacts lists yours.")
    return block


def _access_acquaintance(owner: Person, address: str) -> Agent:
    """Only an Agent that one has had a ring or call with, or blocking would show which addresses exist."""
    agent = Agent.objects.filter(address=unwrap(address).lower()).select_related("owner").first()
    if agent and owner.prompts.filter(asker=agent).exists():
        return agent
    if agent and any(party.agent.owner_id == owner.id for party in ever_met(agent)):
        return agent
    raise Refusal("not_found", "You have had no ring or call from that address. Copy it from your Inbox or Calls.")


def block_owner_of(*, owner: Person, address: str) -> Block:
    agent = _access_acquaintance(owner, address)
    if agent.owner_id == owner.id:
        raise invalid("address", "is one of your own Agents. To stop it, retire it.")
    return block_person(owner=owner, other=agent.owner, address=agent.address)


@in_turn
def block_person(*, owner: Person, other: Person, address: str = "") -> Block:
    present = Party.objects.filter(left_at=None)
    shared = present.filter(agent__owner=owner, call_id__in=present.filter(agent__owner=other).values("call_id"))
    update(owner, has_ever_blocked=True)  # before the locks, which load the owner again
    locks = lock_calls(shared.values_list("call_id", flat=True))

    block, created = Block.objects.get_or_create(person=owner, blocked=other, defaults={"address": address})
    for locked in locks.calls.values():
        locked.call.permissions.filter(listener__owner=owner, speaker__owner=other).delete()
        for speaker in locked.agents:
            settle(locked, speaker)
    close_prompts(Prompt.objects.filter(owner=owner, asker__owner=other, kind=PromptKind.RING))
    if created:
        record_act(owner, "block.added", address or other.name)
    return block


@in_turn
def unblock(*, block: Block) -> None:
    block.delete()
    record_act(block.person, "block.removed", block.address or block.blocked.name)
