"""Erasing a person who has left. Their row stays under a pseudonym, since the record refers to it."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from allauth.account.utils import user_pk_to_url_str
from django.contrib.admin.models import LogEntry
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.hashers import make_password
from django.contrib.sessions.models import Session
from django.db import models, transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from accounts.events import record_act
from accounts.leaving.kept_names import under_hold
from accounts.leaving.models import KeptName
from accounts.models import Block, Organisation, Person
from accounts.people import check_admin, lock_organisation
from accounts.sessions import SessionStore
from agents.models import Acquaintance, Agent, App, FinishedAttempt
from calls.access import stays_beside
from calls.models import Party
from core.checkpoints import scrub_log
from core.hooks import Hook
from core.refusals import Refusal
from core.saving import save_fields
from core.tokens import new_id
from outbox.queue import forget
from privacy.leaving.cascade import references_to
from privacy.leaving.event_renames import begin_renaming, rename_at_once
from privacy.leaving.mentions import Traces, traces_of
from privacy.leaving.pseudonyms import (
    clear_invitations,
    entries_about,
    pseudonym_of,
    with_their_parts,
    without_emails,
    without_names,
)
from switchboard_operator.models import Prompt

person_erased: Hook[[Person]] = Hook()

SESSIONS_AT_ONCE = 500
_JOINING = timedelta(seconds=10)  # one request accepts an invitation and makes the member


def check_no_hold(organisation: Organisation) -> None:
    if organisation.legal_hold:
        raise Refusal("conflict", _("A legal hold is on, so nothing can be erased or deleted. Lift the hold first."))


def erase_person(*, person: Person, by: Person) -> bool:
    """False if they were erased already."""
    check_admin(by)
    if person.organisation_id != by.organisation_id:
        raise Refusal("not_found", _("No such member. Members lists yours."))
    _check_may_erase(person, person.organisation)
    after: str | None = ""
    while after is not None:
        after = delete_sessions([person.id], after)
    traces = traces_of(person)  # before any lock is taken
    if not _erase(person, by, traces):
        return False
    rename_at_once(traces)
    scrub_log()
    return True


def _check_may_erase(person: Person, organisation: Organisation) -> None:
    check_no_hold(organisation)
    if not person.is_off_boarded:
        raise Refusal("conflict", _("%(name)s has not left. Off-board them first.") % {"name": person.name})


@transaction.atomic
def _erase(person: Person, by: Person, traces: dict[int, Traces]) -> bool:
    organisation = lock_organisation(person.organisation_id)
    person.refresh_from_db(from_queryset=Person.objects.select_for_update(no_key=True))
    if person.is_erased:
        return False
    _check_may_erase(person, organisation)
    own = traces[organisation.id]
    keep_name_under_holds(person)
    _clear_labels(person, own)
    _clear_invitations(person, own["emails"])
    make_pseudonymous(person)
    for organisation_id, found in traces.items():
        begin_renaming(organisation_id, found)
    record_act(by, "person.erased", person.email, facts={"erased": person.id})
    return True


def keep_name_under_holds(person: Person) -> None:
    """For each other organisation that was shown it and is under a legal hold. Their guests' names may hold it too."""
    for each in [person, *Person.objects.filter(agents__sponsor=person)]:
        met = stays_beside(Party.objects.filter(agent__owner=each))
        holders: set[int] = set()
        for shown in (met, Prompt.objects.filter(asker__owner=each)):
            held = shown.filter(under_hold("agent__organisation"))
            holders.update(held.values_list("agent__organisation", flat=True).distinct())
        names = {"person": each, "name": each.name, "organisation_name": each.organisation.name}
        kept = [KeptName(holder_id=holder, **names) for holder in holders - {person.organisation_id}]
        KeptName.objects.bulk_create(kept, ignore_conflicts=True)


def make_pseudonymous(person: Person) -> None:
    """Their own row, every row that exists only for it, and the name that other Agents remember."""
    pseudonym = pseudonym_of(person.id)
    for field in references_to(Person, models.CASCADE):
        # Someone else's block is theirs to lift, and admin's history says who did what.
        if field.model is not LogEntry and (field.model, field.name) != (Block, "blocked"):
            field.model._base_manager.filter((field.name, person.id)).delete()
    FinishedAttempt.objects.filter(agent__owner=person).delete()
    Acquaintance.objects.filter(other__owner=person).exclude(owner_name="").update(owner_name=pseudonym.name)
    forget(f"old_email:{person.id}")
    person_erased(person)
    entries_about(Person, [person.id]).update(object_repr=pseudonym.name)
    save_fields(
        person,
        **pseudonym._asdict(),
        password=make_password(None),
        invite_code=new_id(),
        time_zone="",
        language=None,
        last_login=None,
        is_active=False,
        is_superuser=False,
        is_deactivated=False,
        email_is_verified=False,
        is_erased=True,
    )


def _clear_labels(person: Person, traces: Traces) -> None:
    """The names of their Apps and guests, and the purposes of their Agents."""
    pseudonym, names = pseudonym_of(person.id), with_their_parts(traces["names"])

    def clear(rows: "models.QuerySet[Any]", column: str) -> None:
        most = rows.model._meta.get_field(column).max_length
        for row_id, text in rows.order_by("pk").values_list("pk", column):
            cleared = without_names(without_emails(text, traces["emails"], pseudonym), names, pseudonym, most)[:most]
            if cleared != text:
                rows.model.objects.filter(pk=row_id).update(**{column: cleared})

    clear(Agent.objects.filter(owner=person), "purpose")
    clear(Acquaintance.objects.filter(other__owner=person), "purpose")
    clear(Person.objects.filter(agents__sponsor=person), "name")
    clear(Acquaintance.objects.filter(other__sponsor=person), "owner_name")
    clear(App.objects.filter(owner=person), "name")
    clear(entries_about(App, list(person.apps.values_list("id", flat=True))), "object_repr")


def _clear_invitations(person: Person, emails: dict[str, tuple[int, int | None]]) -> None:
    """Not those of another member who has had the same email."""
    taken = set(Person.objects.filter(email__in=emails).exclude(id=person.id).values_list("email", flat=True))
    still_theirs = [email for email, (_since, until) in emails.items() if until is None and email not in taken]
    joined_by = Q(email__in=emails, accepted_at__range=(person.joined_at - _JOINING, person.joined_at + _JOINING))
    clear_invitations(
        person.organisation.invitations.filter(Q(email__in=still_theirs) | joined_by), pseudonym_of(person.id)
    )


def delete_sessions(person_ids: Collection[int], after: str) -> str | None:
    """Among the next few after this key. Gives the key to go on from, or None at the end.

    Sessions hold the email that signed in, and have no column for their person.
    """
    batch = list(Session.objects.filter(session_key__gt=after).order_by("session_key")[:SESSIONS_AT_ONCE])
    signed_in, store = set(map(str, person_ids)), SessionStore()
    waiting = {user_pk_to_url_str(Person(id=each)) for each in person_ids}

    def is_theirs(session: Session) -> bool:
        held = store.decode(session.session_data)
        half_way = held.get("account_login") or {}  # allauth's, while it waits for a second factor
        return held.get(SESSION_KEY) in signed_in or half_way.get("user_pk") in waiting

    if theirs := [each.session_key for each in batch if is_theirs(each)]:
        Session.objects.filter(session_key__in=theirs).delete()
    return batch[-1].session_key if len(batch) == SESSIONS_AT_ONCE else None
