"""The one place where a line reaches a listener. The Operator decides when."""

from django.utils import timezone

from accounts.chains import SEAL_COLUMNS
from calls.items import give_item
from calls.locks import LockedCall
from calls.models import Delivery, Outcome
from calls.seals import seal_delivery
from core.batches import insert_later, update

_SET_ON_DELIVERY = ("outcome", "settled_at", "held_until", "link", *SEAL_COLUMNS)


def deliver(locked: LockedCall, delivery: Delivery) -> None:
    """Saves the delivery, new or held until now, as delivered, and passes the line on."""
    call, party, now = locked.call, locked.parties[delivery.listener_id], timezone.now()
    delivery.outcome, delivery.settled_at, delivery.held_until = Outcome.DELIVERED, now, None
    seal_delivery(call, delivery, party.agent.address)
    if delivery.pk:
        update(delivery, **{name: getattr(delivery, name) for name in _SET_ON_DELIVERY})
    else:
        insert_later(delivery)
    update(call, chain_length=call.chain_length, chain_head=call.chain_head)
    update(party, lines_heard=party.lines_heard + 1, last_at=now, last_fingerprint="")
    give_item(party.agent, delivery.line)
