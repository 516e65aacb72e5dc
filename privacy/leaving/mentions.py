"""Finds which event logs name a person, and by which names and emails. `event_renames` stores and uses that."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Q, QuerySet

from accounts.email_history import EmailHistory
from accounts.leaving.models import EventSubject
from accounts.models import Event, EventLog, Invitation, Person
from core.id_lists import listed
from privacy.leaving.pseudonyms import pseudonym_of

Traces = dict[str, Any]

LINKS_AT_ONCE = 20_000


def log_length(organisation_id: int) -> int:
    """Zero once a deleted organisation's log has gone."""
    return EventLog.objects.filter(pk=organisation_id).values_list("chain_length", flat=True).first() or 0


def in_stretches(organisation_id: int) -> Iterator[QuerySet[Event]]:
    """So that no statement reads a whole log."""
    for start in range(0, log_length(organisation_id), LINKS_AT_ONCE):
        yield Event.objects.filter(organisation_id=organisation_id, link__gt=start, link__lte=start + LINKS_AT_ONCE)


def _blank(person: Person) -> Traces:
    return {"person": person.id, "pseudonym": pseudonym_of(person.id), "names": [person.name], "emails": {}}


def traces_of(person: Person) -> dict[int, Traces]:
    """By the id of the organisation whose log they are for."""
    own = _blank(person) | {"emails": _emails_of(person)}
    own["agents"] = list(person.agents.values_list("address", flat=True))
    found = {person.organisation_id: own}
    for log in {log for batch in contact_logs(person.organisation_id) for each, log in batch if each == person.id}:
        found[log] = as_a_contact(person, log)
        own["names"] = sorted({*own["names"], *found[log]["names"]})
    for organisation_id in set(_invitations_from_others(person).values_list("organisation_id", flat=True)):
        found.setdefault(organisation_id, _blank(person))["invited"] = person.email
    return found


def _invitations_from_others(person: Person) -> QuerySet[Invitation]:
    """Only to a verified address, or anyone could clear another organisation's log of any address by claiming it."""
    others = Invitation.objects.filter(email=person.email, accepted_at=None).exclude(organisation=person.organisation)
    return others if person.email_is_verified else others.none()


def _emails_of(person: Person) -> dict[str, tuple[int, int | None]]:
    """Each with the links between which it was theirs: another member may have had it before or since."""
    history, members = EmailHistory(person.organisation_id), person.organisation.people
    spans: dict[str, tuple[int, int | None]] = {}
    for email, since, until in history.spans_of([(person.id, person.email)]):
        # One that they gave up stays theirs, unless it was released for an invitation or another member took it.
        is_released = email == person.email_as_used
        is_taken = history.former_holders(email)[-1:] != [person.id] or members.filter(email=email).exists()
        since = spans[email][0] if email in spans else since
        spans[email] = since, until + 1 if until and (is_released or is_taken) else None
    return spans


def contact_logs(organisation_id: int) -> Iterator[set[tuple[int, int]]]:
    """In batches: a member's id, with the id of an organisation in which they have had a contact."""
    members = Person.objects.filter(organisation_id=organisation_id).values("id")
    yield set(EventSubject.objects.filter(person_id__in=members).values_list("person_id", "event__organisation_id"))
    for stretch in in_stretches(organisation_id):
        added = stretch.filter(kind="contact.added", facts__has_key="other").values_list(
            "facts__person", "facts__other"
        )
        others = Person.objects.filter(id__in=listed([other for _member, other in added]))
        logs = dict(others.values_list("id", "organisation_id"))
        yield {(member, logs[other]) for member, other in added if other in logs}


def events_about(person_id: int) -> Q:
    """Of contacts and blocks."""
    return Q(facts__other=person_id) | Q(about__person_id=person_id)


def as_a_contact(person: Person, organisation_id: int) -> Traces:
    """For another organisation's log, with the names under which they were added there."""
    traces = _blank(person)
    for stretch in in_stretches(organisation_id):
        traces["names"] += stretch.filter(events_about(person.id), kind="contact.added").values_list(
            "subject", flat=True
        )
    return traces
