"""Each organisation's append-only event log."""

from typing import Any

from django.db import transaction

from accounts import chains
from accounts.models import Event, EventLog, Person
from core.times import iso

OPERATOR = "Operator"


def sealed_content(event: Event) -> object:
    return [
        event.organisation_id,
        event.public_id,
        iso(event.at),
        event.actor,
        event.kind,
        event.subject,
        event.details,
    ]


def lock_log(organisation_id: int) -> EventLog:
    return EventLog.objects.select_for_update(no_key=True).get(organisation_id=organisation_id)


@transaction.atomic(savepoint=False)
def record_event(*, organisation_id: int, actor: str, kind: str, subject: str = "", **details: Any) -> None:
    """This locks the log, so take every other lock first."""
    log = lock_log(organisation_id)
    event = Event(organisation_id=organisation_id, actor=actor, kind=kind, subject=subject, details=details)
    event.link, event.seal = chains.extend(log, sealed_content(event))
    event.save()
    log.save()


def record_act(person: Person, kind: str, subject: str = "", /, **details: Any) -> None:
    """An event that a person caused in their own organisation."""
    record_event(organisation_id=person.organisation_id, actor=person.email, kind=kind, subject=subject, **details)
