"""Who may hear whom on a call, one speaker or everyone at once, and what an owner's last choice means next time."""

from collections.abc import Collection, Iterable

from django.db import transaction
from django.utils.translation import gettext as _

from accounts.contacts import blocked_with
from accounts.events import record_act
from accounts.models import Person, person_topic
from calls.locks import LockedCall, lock_call
from calls.models import Call, Gate, Permission
from calls.routing import own_parties
from core.hub import hub
from core.refusals import Refusal
from switchboard_operator.lines.gates import settle
from switchboard_operator.lines.undelivered import held_on
from switchboard_operator.models import Caution, Decision, Prompt
from switchboard_operator.prompts import close_prompts


def remember_choice(*, owner_id: int, agent_ids: Iterable[int], decision: str) -> None:
    for agent_id in sorted(agent_ids):
        if decision == Decision.ALWAYS_ALLOW:
            Caution.objects.filter(owner_id=owner_id, agent_id=agent_id).delete()
        else:
            Caution.objects.get_or_create(owner_id=owner_id, agent_id=agent_id)


@transaction.atomic
def hear_everyone(*, owner: Person, call: Call, shown: Collection[str] | None = None) -> None:
    """The same without a prompt, before anyone has spoken. `call` comes from the owner's own calls.

    `shown` is the addresses that the owner was looking at, so that their yes covers nobody who joined meanwhile.
    """
    locked = lock_call(call.id)
    own_parties(locked, owner)
    if shown is not None and any(agent.address not in shown for agent in locked.agents):
        raise Refusal("conflict", _("Someone has just joined the call. Look at who is on it, and decide again."))
    open_to_everyone(locked, owner)


def open_to_everyone(locked: LockedCall, owner: Person) -> None:
    """It covers the lines that are held now too. It locks the event log, so take every other lock first."""
    own, blocked = own_parties(locked, owner), blocked_with(owner.id)
    listener_ids = [party.agent_id for party in own]
    speakers = [agent for agent in locked.agents if agent.owner_id not in blocked]
    Permission.objects.bulk_create(
        [
            Permission(call=locked.call, speaker=speaker, listener_id=listener_id)
            for speaker in speakers
            for listener_id in listener_ids
            if speaker.id != listener_id
        ],
        update_conflicts=True,
        unique_fields=["call", "speaker", "listener"],
        update_fields=["from_line_id"],
    )
    if any(speaker.id == locked.call.host_id for speaker in speakers):
        locked.call.parties.filter(id__in=[party.id for party in own]).update(sees_title=True)
    remember_choice(owner_id=owner.id, agent_ids=[each.id for each in speakers], decision=Decision.ALWAYS_ALLOW)

    waiting = held_on(locked).filter(listener_id__in=listener_ids, speaker__in=speakers, line__gate=Gate.CLEAR)
    speaker_ids = set(waiting.values_list("speaker_id", flat=True))
    close_prompts(Prompt.objects.filter(delivery__in=waiting))
    waiting.filter(asked=True).update(released_by=owner)
    for speaker_id in sorted(speaker_ids):
        settle(locked, locked.parties[speaker_id].agent)
    heard = [speaker.address for speaker in speakers]
    record_act(owner, "call.everyone_allowed", own[0].agent.address, call=locked.call.public_id, speakers=heard)
    hub.announce(person_topic(owner.id))
