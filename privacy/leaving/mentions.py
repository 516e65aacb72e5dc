"""Finds where a person is named in event logs, and under which names and emails.

What it returns is stored in a `Renaming`, and `renaming` reads it.
"""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db.models import Q, QuerySet

from accounts.events import OPERATOR
from accounts.models import Event, EventLog, Invitation, Organisation, Person
from calls.verification.reading import as_dict
from privacy.leaving.pseudonyms import pseudonym_of

Traces = dict[str, Any]

LINKS_AT_ONCE = 20_000
# Both sides' `contact.added` are written by one transaction, so they lie close together.
_IDS_APART, _TIME_APART = 1000, timedelta(seconds=10)


def log_length(organisation_id: int) -> int:
    return EventLog.objects.get(organisation_id=organisation_id).chain_length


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
    for stretch in in_stretches(person.organisation_id):
        for added in stretch.filter(kind="contact.added", actor__in=own["emails"]):
            if as_dict(added.facts).get("person", person.id) == person.id and (seen := as_a_contact(person, added)):
                _merge(found, *seen)
                own["names"] = sorted({*own["names"], *seen[1]["names"]})
    for organisation_id in set(_invitations_from_others(person).values_list("organisation_id", flat=True)):
        found.setdefault(organisation_id, _blank(person))["invited"] = person.email
    return found


def _merge(found: dict[int, Traces], organisation_id: int, traces: Traces) -> None:
    earlier = found.get(organisation_id, {})
    lists = {name: [*earlier.get(name, []), *traces[name]] for name in ("names", "added", "contacts")}
    found[organisation_id] = traces | lists


def _invitations_from_others(person: Person) -> QuerySet[Invitation]:
    """Only to a verified address, or anyone could clear another organisation's log of any address by claiming it."""
    others = Invitation.objects.filter(email=person.email, accepted_at=None).exclude(organisation=person.organisation)
    return others if person.email_is_verified else others.none()


def _emails_of(person: Person) -> dict[str, tuple[int, int | None]]:
    """Each with the links between which it was theirs: another member may have had it before or since."""
    stretches = list(in_stretches(person.organisation_id))
    emails = {person.email, person.email_as_used}
    for stretch in stretches:
        by_them = stretch.filter(facts__person=person.id).exclude(actor=OPERATOR)
        emails.update(by_them.values_list("actor", flat=True).distinct())
        about_them = stretch.filter(Q(facts__member=person.id) | Q(facts__person=person.id, kind__startswith="email."))
        for subject, details in about_them.values_list("subject", "details"):
            emails.update([subject, str(as_dict(details).get("old_email", subject))])
    spans: dict[str, tuple[int, int | None]] = dict.fromkeys(emails, (0, None))
    used = set()
    for link, email, holder, is_given_up in (use for stretch in stretches for use in _uses(stretch, emails)):
        since, until = spans[email]
        if holder == person.id:
            used.add(email)
            spans[email] = since, link + 1 if is_given_up else None
        elif holder:
            spans[email] = (since, until or link) if email in used else (link, None)
    return spans


def _uses(events: QuerySet[Event], emails: set[str]) -> Iterator[tuple[int, str, int | None, bool]]:
    """Each link that shows who held one of these emails, and whether it was handed on to somebody else there."""
    about_a_member = Q(subject__in=emails, facts__has_key="member")
    showing = events.filter(Q(actor__in=emails) | Q(details__old_email__in=emails) | about_a_member).order_by("link")
    for link, kind, actor, subject, details, facts in showing.values_list(
        "link", "kind", "actor", "subject", "details", "facts"
    ):
        by, member = as_dict(facts).get("person"), as_dict(facts).get("member")
        if actor in emails:
            yield link, actor, by, False
        if (old_email := str(as_dict(details).get("old_email"))) in emails:
            yield link, old_email, member or by, False
        if member and subject in emails:
            yield link, subject, member, kind == "person.address_released"


def as_a_contact(person: Person, added: Event) -> tuple[int, Traces] | None:
    """From the person's own `contact.added`: the other organisation's id, and what its log holds of them."""
    traces: Traces = _blank(person) | {"added": [], "contacts": []}
    if theirs := _other_half(person, added):
        organisation_id = theirs.organisation_id
        traces["names"].append(theirs.subject)
        traces["added"].append(theirs.link)
        traces["contacts"].append([theirs.actor, as_dict(theirs.facts).get("person") or _id_of(theirs)])
    elif other := Person.objects.filter(id=as_dict(added.facts).get("other", 0)).first():
        organisation_id = other.organisation_id
    else:
        return None
    return organisation_id, traces


def _id_of(event: Event) -> int | None:
    return Person.objects.filter(email=event.actor).values_list("id", flat=True).first()


def _other_half(person: Person, ours: Event) -> Event | None:
    """The first release recorded only names, which may have changed since, so it is the neighbour that agrees most."""
    # The organisation with the lower id is written first.
    before = Q(id__range=(ours.id - _IDS_APART, ours.id), organisation_id__lt=ours.organisation_id)
    after = Q(id__range=(ours.id, ours.id + _IDS_APART), organisation_id__gt=ours.organisation_id)
    near = Event.objects.filter(
        before | after, kind="contact.added", at__range=(ours.at - _TIME_APART, ours.at + _TIME_APART)
    )
    if other_id := as_dict(ours.facts).get("other"):
        return near.filter(facts__person=other_id, facts__other=person.id).first()

    def agreement(theirs: Event) -> int:
        their_organisation = Organisation.objects.get(id=theirs.organisation_id).name
        return (
            (theirs.subject == person.name)
            + (as_dict(theirs.details).get("organisation") == person.organisation.name)
            + (as_dict(ours.details).get("organisation") == their_organisation)
            + Person.objects.filter(email=theirs.actor, name=ours.subject).exists()
        )

    scored = [(agreement(each), -abs(each.id - ours.id), each) for each in near if "other" not in as_dict(each.facts)]
    best = max(scored, key=lambda each: each[:2], default=None)
    return best[2] if best and best[0] >= 2 else None
