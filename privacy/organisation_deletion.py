"""Deleting an organisation stops it at once, and the worker then removes it in stages.

Each `yield` ends a bounded batch, and any stage can be run again.

What another organisation's record refers to stays: the calls that they shared, and a shell of each Agent and person
on them. So does the organisation's own row, which keeps its addresses from ever being given out again.
"""

from collections.abc import Callable, Iterator
from typing import Any

from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db import models, transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts import chains
from accounts.credentials import Ending
from accounts.events import record_act
from accounts.invitations import open_invitations
from accounts.leaving.models import Deletion, deletion_facts, was_deleted
from accounts.models import Block, Event, EventLog, Invitation, Organisation, Person, person_topic
from accounts.partners import Partnership, live_partnerships
from accounts.people import check_admin, lock_organisation
from agents.models import Acquaintance, Agent, App, Binding, Guidance, agent_topic
from agents.outsiders import with_outsiders
from calls.files.attachments import delete_unsent
from calls.models import Call, Cause, ErasureRequest, File, FileState, Item, Kind, Line, Monitor, Party, Tombstone
from core.checkpoints import scrub_log
from core.hub import hub
from core.refusals import Refusal, invalid
from core.saving import save_fields
from federation.partners.endings import end_both_sides
from membership.credentials import end_credentials
from outbox.models import Destination, Message
from privacy.erasure.by_age import erasing_before
from privacy.leaving.cascade import ROWS_AT_ONCE, references_to, remove_some, unreferenced
from privacy.leaving.event_renames import begin_renaming
from privacy.leaving.mentions import as_a_contact, contact_logs
from privacy.leaving.people import check_no_hold, delete_sessions, keep_name_under_holds, make_pseudonymous
from privacy.leaving.pseudonyms import name_for_deleted
from projects.models import Project
from switchboard_operator.models import Caution, Prompt
from switchboard_operator.retirement import retire_agent

Batches = Iterator[object]

_LAST = "outsiders"
_STAYS_AT_ONCE = 50  # on open calls, ended while the admin waits; the worker begins with the rest


def delete_organisation(*, by: Person, code: str) -> None:
    """`code` is the organisation's, as the admin typed it. The door has had them confirm their sign-in."""
    if _stop(by, code):
        for partnership in live_partnerships().filter(organisation_id=by.organisation_id).order_by("id"):
            end_both_sides(partnership, by)
        stays = Party.objects.filter(agent__organisation__in=with_outsiders(by.organisation_id), left_at=None)
        for agent in Agent.objects.filter(id__in=list(stays.values_list("agent_id", flat=True)[:_STAYS_AT_ONCE])):
            retire_agent(agent=agent, by=by)


@transaction.atomic
def _stop(by: Person, code: str) -> bool:
    """False if it has been deleted already."""
    organisation = lock_organisation(by.organisation_id)
    check_admin(Person.objects.get(id=by.id))
    if was_deleted(organisation.id):
        return False
    check_no_hold(organisation)
    if code.strip().lower() != organisation.code:
        raise invalid("code", _("is not this organisation's code. Type it as it is shown."))

    now = timezone.now()
    # Every session and token is checked against its person's row.
    people = list(organisation.people.select_for_update(no_key=True).order_by("id").values_list("id", flat=True))
    organisation.people.update(is_active=False, is_deactivated=False)
    agents = Agent.objects.filter(organisation__in=with_outsiders(organisation.id), retired_at=None)
    tokens = list(agents.select_for_update(no_key=True).order_by("id").values_list("token_digest", flat=True))
    agents.update(suspended_at=now, monitor_polled_at=None)
    open_invitations().filter(organisation=organisation).update(expires_at=now)
    for field in references_to(Organisation, models.CASCADE):  # its domains, Slack app, provider and SCIM token
        field.model._base_manager.filter((field.name, organisation.id)).delete()

    deletion = Deletion(organisation=organisation, by=by, at=now, stage=next(iter(STAGES)))
    chains.seal(deletion, deletion_facts(deletion), "")
    deletion.save()
    record_act(by, "organisation.deleted", organisation.code)
    hub.announce(*map(person_topic, people), *map(agent_topic, tokens))
    return True


def _ids(rows: QuerySet[Any]) -> Iterator[list[Any]]:
    rest = rows
    while ids := list(rest.order_by("pk").values_list("pk", flat=True)[:ROWS_AT_ONCE]):
        yield ids
        rest = rows.filter(pk__gt=ids[-1])


def _each(people: QuerySet[Person]) -> Iterator[Person]:
    for ids in _ids(people):
        yield from people.filter(id__in=ids)


def _remove(*querysets: QuerySet[Any]) -> Batches:
    for rows in querysets:
        for ids in _ids(rows):
            while remove_some(rows.model._base_manager.filter(pk__in=ids)):
                yield True


def _agents(deletion: Deletion) -> QuerySet[Agent]:
    """Its guests, services and partners' Agents go with it, as do the rows for their owners."""
    return Agent.objects.filter(organisation__in=with_outsiders(deletion.organisation_id))


def _people(deletion: Deletion) -> QuerySet[Person]:
    return Person.objects.filter(organisation__in=with_outsiders(deletion.organisation_id))


def _partnership_endings(deletion: Deletion) -> QuerySet[Message]:
    """They tell partners' servers that it has ended. The outbox gives one up after three days."""
    theirs = deletion.organisation.partnerships.exclude(url="").values("partner_id")
    return Message.objects.filter(organisation_id__in=theirs, subject="end")


def is_waiting(deletion: Deletion) -> bool:
    """Its last stage removes the addresses and tokens that are needed to tell its partners."""
    return deletion.stage == _LAST and _partnership_endings(deletion).exists()


def _end_access(deletion: Deletion) -> Batches:
    for partnership in live_partnerships().filter(organisation=deletion.organisation).order_by("id"):
        end_both_sides(partnership, deletion.by)
        yield True
    agents = _agents(deletion).filter(retired_at=None)
    on_calls = Exists(Party.objects.filter(agent=OuterRef("pk"), left_at=None))
    for first in (agents.filter(on_calls), agents):
        while agent := first.order_by("id").first():
            retire_agent(agent=agent, by=deletion.by)
            yield True
    for person in _each(deletion.organisation.people.filter(is_erased=False)):
        with transaction.atomic():
            lock_organisation(person.organisation_id)
            end_credentials(person=person, ending=Ending.LEAVING, by=deletion.by)
        yield True


def _leave_other_logs(deletion: Deletion) -> Batches:
    """Before its own log goes, which is what says where its people were contacts."""
    organisation = deletion.organisation
    name = name_for_deleted(organisation.id)
    for batch in contact_logs(organisation.id):
        for person_id, log in batch:
            if person := organisation.people.filter(id=person_id).first():
                yield begin_renaming(log, as_a_contact(person, log) | {"organisation": name})
        yield True
    asked = ErasureRequest.objects.filter(asker=organisation).values_list("holder_id", flat=True)
    partners = Partnership.objects.filter(partner=organisation).values_list("organisation_id", flat=True)
    traces = {"pseudonym": [name, ""], "names": [], "person": 0, "organisation": name, "asker": organisation.id}
    for other_id in {*asked, *partners}:
        yield begin_renaming(other_id, traces | {"partner": organisation.code})


def _erase_people(deletion: Deletion) -> Batches:
    people = _people(deletion)
    everyone, after = set(people.values_list("id", flat=True)), ""
    while (key := delete_sessions(everyone, after)) is not None:
        yield (after := key)
    for person in _each(people):
        with transaction.atomic():
            keep_name_under_holds(person)  # of someone who was erased before, it keeps their organisation's name
            if not person.is_erased:
                make_pseudonymous(person)
        yield True


def _calls_without(others: QuerySet[Organisation], organisation: Organisation) -> QuerySet[Call]:
    """Its calls that none of these was on, or was rung for."""
    theirs = {"call": OuterRef("pk"), "agent__organisation__in": others}
    stays = Party.objects.filter(agent__organisation__in=with_outsiders(organisation.id))
    ours = Call.objects.filter(id__in=stays.values("call_id"))
    return ours.filter(~Exists(Party.objects.filter(**theirs)), ~Exists(Prompt.objects.filter(**theirs)))


def _remove_record(deletion: Deletion) -> Batches:
    organisation = deletion.organisation
    others = Organisation.objects.filter(home=None).exclude(id=organisation.id)
    yield from _remove(_calls_without(others, organisation))
    yield from erasing_before(organisation, timezone.now(), Cause.DELETION)
    # Those that it shared only with organisations that went before it.
    yield from _remove(_calls_without(others.exclude(deletion__stage__in=["", _LAST]), organisation))


def _remove_files(deletion: Deletion) -> Batches:
    unheld = File.objects.filter(organisation__in=with_outsiders(deletion.organisation_id), lines=None)
    for ids in _ids(unheld):
        File.objects.filter(id__in=ids).update(state=FileState.DISCARDED, delete_at=timezone.now())
        delete_unsent()
        if File.objects.filter(id__in=ids).exists():
            raise Refusal("unavailable", _("The files' storage did not delete every file."))
        yield True


def _remove_the_rest(deletion: Deletion) -> Batches:
    organisation = deletion.organisation
    agents, people, side = _agents(deletion), _people(deletion), with_outsiders(organisation.id).values("id")
    # A private message on a shared call stays as an empty row, since a tombstone that others check lists it.
    notices = Line.objects.filter(written_for__in=agents).exclude(kind=Kind.MESSAGE, call__isnull=False)
    about_it = {"content_type": ContentType.objects.get_for_model(Organisation), "object_id": str(organisation.id)}
    yield from _remove(
        *(model.objects.filter(agent__in=agents) for model in (Prompt, Caution, Item, Binding, Monitor)),
        *(model.objects.filter(agent__in=agents) for model in (Guidance, Acquaintance)),
        Prompt.objects.filter(owner__in=people),  # about another's outsider
        Tombstone.objects.filter(organisation=organisation, call=None),
        notices,
        App.objects.filter(owner__in=people),
        *(model.objects.filter(organisation=organisation) for model in (Project, Invitation)),
        Message.objects.filter(organisation_id__in=side).exclude(id__in=_partnership_endings(deletion).values("id")),
        *(f.model._base_manager.filter((f"{f.name}__in", agents)) for f in references_to(Agent, models.CASCADE)),
        Block.objects.filter(blocked__in=people),
        LogEntry.objects.filter(user__in=people),
        LogEntry.objects.filter(**about_it),
        Event.objects.filter(organisation__in=side),
        *(f.model._base_manager.filter((f.name, organisation.id)) for f in references_to(Organisation, models.CASCADE)),
    )


def _blank_what_stays(deletion: Deletion) -> Batches:
    organisation = deletion.organisation
    agents, outside = _agents(deletion), organisation.outsiders.all()
    agents.exclude(sponsor=None).update(sponsor=None)
    yield from _remove(unreferenced(agents), unreferenced(_people(deletion)))
    for ids in _ids(outside):
        for each in ids:
            yield outside.filter(id=each).update(name=name_for_deleted(each))
    for ids in _ids(agents):
        Acquaintance.objects.filter(other_id__in=ids).update(purpose="")
        yield Agent.objects.filter(id__in=ids).update(purpose="", listed=False)
    save_fields(organisation, name=name_for_deleted(organisation.id), patterns=None, retention_days=None)
    scrub_log()


def _remove_outsiders(deletion: Deletion) -> Batches:
    organisation = deletion.organisation
    outside, side = organisation.outsiders.all(), with_outsiders(organisation.id).values("id")
    yield from _remove(
        organisation.partnerships.all(),
        *(model.objects.filter(organisation_id__in=side) for model in (Message, Destination)),
        EventLog.objects.filter(organisation__in=outside),
        unreferenced(outside),
    )
    scrub_log()


# Their names are stored in `Deletion.stage`.
STAGES: dict[str, Callable[[Deletion], Batches]] = {
    "agents": _end_access,
    "other logs": _leave_other_logs,
    "people": _erase_people,
    "record": _remove_record,
    "files": _remove_files,
    "rest": _remove_the_rest,
    "shells": _blank_what_stays,
    _LAST: _remove_outsiders,
}


def continue_deletion(deletion: Deletion) -> Batches:
    """From the stage that it had reached."""
    stages = [*STAGES, ""]
    while deletion.stage and not is_waiting(deletion):
        yield from STAGES[deletion.stage](deletion)
        save_fields(deletion, stage=stages[stages.index(deletion.stage) + 1])
