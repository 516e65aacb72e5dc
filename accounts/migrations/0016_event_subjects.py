"""The first release's contact and block events hold only a name. This works out, once, whom each is about."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from datetime import timedelta
from typing import Any

import django.db.models.deletion
from django.db import migrations, models

KINDS = ("contact.added", "contact.changed", "contact.removed", "block.added", "block.removed")
GIVING_UP_AN_EMAIL = ("person.address_released", "person.readdressed", "email.changed", "email.freed")
# One transaction wrote both sides' `contact.added`, so they lie close together.
IDS_APART, TIME_APART = 1000, timedelta(seconds=10)


def as_dict(stored: object) -> dict[str, Any]:
    return stored if isinstance(stored, dict) else {}


def actor_of(apps: Any, event: Any) -> Any:
    """Whoever had its actor's email at the time."""
    people = apps.get_model("accounts", "Person").objects.filter(organisation_id=event.organisation_id)
    later = apps.get_model("accounts", "Event").objects.filter(
        organisation_id=event.organisation_id, kind__in=GIVING_UP_AN_EMAIL, link__gt=event.link
    )
    for subject, details, facts in later.order_by("link").values_list("subject", "details", "facts"):
        holder = as_dict(facts).get("member") or as_dict(facts).get("person")
        if as_dict(details).get("old_email", subject) == event.actor and isinstance(holder, int):
            return people.filter(id=holder).first()
    return people.filter(email=event.actor).first()


def subjects_of_additions(apps: Any, added: list[Any]) -> dict[int, int]:
    """Each is about the actor of its other half. Names may have changed, so that is the neighbour that agrees most."""
    organisations = dict(apps.get_model("accounts", "Organisation").objects.values_list("id", "name"))
    actors = {event.id: actor_of(apps, event) for event in added}

    def agreement(one: Any, other: Any) -> int:
        names_actor = actors[other.id] is not None and one.subject == actors[other.id].name
        return int(names_actor) + int(as_dict(one.details).get("organisation") == organisations[other.organisation_id])

    added = sorted(added, key=lambda event: event.at)
    times, matches = [event.at for event in added], []
    for ours in (event for event in added if actors[event.id]):
        near = added[bisect_left(times, ours.at - TIME_APART) : bisect_right(times, ours.at + TIME_APART)]
        scored = [
            (agreement(ours, theirs) + agreement(theirs, ours), -abs(theirs.id - ours.id), theirs.id)
            for theirs in near
            # The organisation with the lower id was written first.
            if (theirs.id - ours.id) * (theirs.organisation_id - ours.organisation_id) > 0
            and abs(theirs.id - ours.id) <= IDS_APART
        ]
        if scored and max(scored)[0] >= 2:
            matches.append((*max(scored), actors[ours.id].id))
    return {event_id: person_id for _score, _nearness, event_id, person_id in sorted(matches)}


def find_subjects(apps: Any, schema_editor: Any) -> None:
    old = apps.get_model("accounts", "Event").objects.filter(kind__in=KINDS, facts__isnull=True)
    added = list(old.filter(kind="contact.added"))
    subjects = subjects_of_additions(apps, added)

    names = defaultdict(set)  # by the ids of a log's organisation and of a person
    # An erasure that waits for a legal hold has found its events already, and has the names that its person lost.
    for log, traces in apps.get_model("accounts", "Renaming").objects.values_list("organisation_id", "traces"):
        for event in old.filter(organisation_id=log, link__in=as_dict(traces).get("added", [])):
            subjects[event.id] = traces["person"]
            names[log, traces["person"]].update(traces["names"])
    additions = defaultdict(list)
    for event in added:
        additions[event.organisation_id, event.actor].append(event)
        if person_id := subjects.get(event.id):
            now_called = (
                apps.get_model("accounts", "Person").objects.filter(id=person_id).values_list("name", flat=True)
            )
            names[event.organisation_id, person_id].update([event.subject, *now_called])

    # Any other event is about its actor's contact of that name, unless they had added a namesake.
    for event in old.exclude(kind="contact.added"):
        theirs = additions[event.organisation_id, event.actor]
        so_named = {
            subjects.get(each.id) for each in theirs if each.subject == event.subject and each.link < event.link
        }
        for person_id in filter(None, (subjects.get(each.id) for each in theirs)):
            if event.subject in names[event.organisation_id, person_id] and so_named <= {person_id}:
                subjects[event.id] = person_id

    EventSubject = apps.get_model("accounts", "EventSubject")
    EventSubject.objects.bulk_create(
        (EventSubject(event_id=event_id, person_id=person_id) for event_id, person_id in subjects.items()), 500
    )


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0015_kept_names"),
    ]

    operations = [
        migrations.CreateModel(
            name="EventSubject",
            fields=[
                (
                    "event",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="about",
                        serialize=False,
                        to="accounts.event",
                    ),
                ),
                ("person_id", models.BigIntegerField(db_index=True)),
            ],
        ),
        migrations.RunPython(find_subjects, migrations.RunPython.noop),
    ]
