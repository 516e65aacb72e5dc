"""The one place where a line reaches a listener. The Operator decides when."""

import hashlib

from django.utils import timezone

from accounts import chains
from calls.items import pass_on
from calls.locking import LockedCall
from calls.models import Call, Delivery, Outcome
from core.batches import insert_later, update
from core.times import iso

_SET_ON_DELIVERY = ("outcome", "settled_at", "held_until", "link", "seal")


def sealed_content(call: Call, delivery: Delivery, listener_address: str) -> object:
    line = delivery.line
    content = line.artifact.content if line.artifact_name else ""
    return [
        [call.public_id, line.call_id, line.id, line.public_id, iso(line.at), line.kind, line.gate],
        [line.speaker_id, line.sender, line.guidance_version, line.released_by_id, line.text],
        [line.artifact_name, line.artifact_media_type, hashlib.sha256(content.encode()).hexdigest()],
        [delivery.listener_id, listener_address, delivery.outcome, iso(delivery.settled_at), delivery.released_by_id],
    ]


def deliver(locked: LockedCall, delivery: Delivery) -> None:
    """Saves the delivery, new or held until now, as delivered, and passes the line on."""
    call, party, now = locked.call, locked.parties[delivery.listener_id], timezone.now()
    delivery.outcome, delivery.settled_at, delivery.held_until = Outcome.DELIVERED, now, None
    delivery.link, delivery.seal = chains.extend(call, sealed_content(call, delivery, party.agent.address))
    if delivery.pk:
        update(delivery, **{name: getattr(delivery, name) for name in _SET_ON_DELIVERY})
    else:
        insert_later(delivery)
    update(call, chain_length=call.chain_length, chain_head=call.chain_head)
    update(party, lines_heard=party.lines_heard + 1, last_at=now, last_fingerprint="")
    pass_on(party.agent, delivery.line)
