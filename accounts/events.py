"""Each organisation's append-only event log."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from accounts import chains
from accounts.models import Event, EventLog, Person
from core.times import iso

OPERATOR = "Operator"


@dataclass(frozen=True)
class Provisioner:
    """An organisation's identity provider, acting through SCIM."""

    organisation_id: int
    email = "SCIM"  # what the record calls it
    is_admin = True


@dataclass(frozen=True)
class ServerAdmin:
    """Whoever runs the server, acting through a command."""

    organisation_id: int
    email = OPERATOR
    is_admin = True


Actor = Person | Provisioner | ServerAdmin


def sealed_values(event: Mapping[str, Any], at: str | None) -> tuple[object, object]:
    """Its facts and its content, from its columns. Stored rows depend on these, so a change needs a new version."""
    return (
        [event["organisation_id"], event["public_id"], at, event["kind"], event["facts"]],
        [event["actor"], event["subject"], event["details"]],
    )


def as_version_1(event: Mapping[str, Any], at: str | None) -> object:
    rest = (event[column] for column in ("actor", "kind", "subject", "details"))
    return [event["organisation_id"], event["public_id"], at, *rest]


def lock_log(organisation_id: int) -> EventLog:
    return EventLog.objects.select_for_update(no_key=True).get(organisation_id=organisation_id)


@transaction.atomic(savepoint=False)
def record_event(
    *,
    organisation_id: int,
    actor: str,
    kind: str,
    subject: str = "",
    facts: dict[str, Any] | None = None,
    **details: Any,
) -> None:
    """This locks the log, so take every other lock first."""
    log = lock_log(organisation_id)
    event = Event(
        organisation_id=organisation_id, actor=actor, kind=kind, subject=subject, details=details, facts=facts
    )
    event.link = chains.extend(log, event, *sealed_values(vars(event), iso(event.at)))
    event.save()
    log.save()


def record_act(
    person: Actor, kind: str, subject: str = "", /, *, facts: dict[str, Any] | None = None, **details: Any
) -> None:
    """An event that an actor caused in their own organisation."""
    facts = {"person": person.id, **(facts or {})} if isinstance(person, Person) else facts
    record_event(
        organisation_id=person.organisation_id, actor=person.email, kind=kind, subject=subject, facts=facts, **details
    )
