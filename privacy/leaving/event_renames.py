"""Takes a person's name and email, or the words of old searches, out of one event log, a batch at a time."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from accounts import chains
from accounts.chains import is_sealed
from accounts.events import OPERATOR, record_event
from accounts.leaving.models import Amendment, OldSearches, Renaming
from accounts.models import Event, Organisation
from calls.models import ErasureRequest, Tombstone
from calls.verification.events import amended_facts, as_checked, stored_event
from calls.verification.reading import Row, as_dict
from core.checkpoints import scrub_log
from core.saving import save_fields
from outbox.models import Message
from privacy.leaving.mentions import LINKS_AT_ONCE, Traces, events_about, log_length
from privacy.leaving.pseudonyms import Pseudonym, clear_invitations, with_their_parts, without_emails, without_names
from privacy.leaving.searches import kept_filters

logger = logging.getLogger(__name__)


EVENTS_AT_ONCE = 200
_BATCHES_AT_ONCE = 10  # while an admin waits; the worker does the rest
_SEARCHES = {"searches": True}
_CONTENT = ("actor", "subject", "details")
_ABOUT_OUTSIDERS = ("contact.added", "contact.changed", "contact.removed", "block.added", "block.removed")
_ABOUT_ASKERS = ("erasure.requested", "erasure.refused")
# Names are looked for only in what people type. Someone called "admin" must not take a role off the record with them.
_TYPED_DETAILS = ("name", "purpose")


def begin_renaming(organisation_id: int, traces: Traces) -> Renaming:
    renaming = Renaming(organisation_id=organisation_id, traces=traces)
    chains.seal(renaming, ["renaming", organisation_id], traces)
    renaming.save()
    return renaming


@transaction.atomic
def begin_clearing_searches(organisation_id: int) -> bool:
    """For when anything is erased from its record. False unless an earlier release left searches in its log."""
    had_any = bool(OldSearches.objects.filter(organisation_id=organisation_id).delete()[0])
    if had_any:
        begin_renaming(organisation_id, _SEARCHES)
    return had_any


def clear_searches_after_erasures() -> None:
    """After those that no admin waited for: retention's, and any from before the upgrade."""
    erased = OldSearches.objects.filter(Exists(Tombstone.objects.filter(organisation=OuterRef("organisation"))))
    for organisation_id in list(erased.values_list("organisation_id", flat=True)):
        begin_clearing_searches(organisation_id)


def due_renamings() -> QuerySet[Renaming]:
    """A log under legal hold keeps the name until the hold is lifted.

    A restore may have lost a hold, so while retention is paused a log loses only those whom its own admins erase.
    """
    is_own = Q(traces__has_any_keys=["agents", *_SEARCHES])
    return Renaming.objects.filter(is_own | Q(organisation__retention_paused=False), organisation__legal_hold=False)


def renaming_in_batches(organisation_id: int) -> Iterator[None]:
    due = due_renamings().filter(organisation_id=organisation_id).order_by("id").values_list("id", flat=True)
    while renaming_id := due.first():
        _rename_some(renaming_id)
        yield


def rename_at_once(organisation_ids: Iterable[int]) -> None:
    for _batch in islice(chain.from_iterable(map(renaming_in_batches, organisation_ids)), _BATCHES_AT_ONCE):
        pass


@transaction.atomic
def _rename_some(renaming_id: int) -> None:
    due = Renaming.objects.filter(id=renaming_id)
    organisation = Organisation.objects.select_for_update(no_key=True).filter(id__in=due.values("organisation")).first()
    if organisation is None or organisation.legal_hold or (renaming := due.first()) is None:
        return
    traces, start = renaming.traces, renaming.done_until
    if not is_sealed(renaming, ["renaming", organisation.id], traces):
        logger.error("A row of %s has no valid seal, and was deleted unused.", Renaming._meta.db_table)
        renaming.delete()
        return
    begin_clearing_searches(organisation.id)  # they may hold the name
    change = _in_a_search if traces == _SEARCHES else _in_own_log if "agents" in traces else _in_another_log
    start = _skip_ahead(organisation, traces, start) if change is _in_another_log else start
    end = start + EVENTS_AT_ONCE
    # From the event before the batch, whose seal the first is checked against.
    rows = {row["link"]: row for row in as_checked(organisation.events.filter(link__range=(start, end)))}
    for link in sorted(rows.keys() - {start}):
        row = rows[link]
        changed = row | change(row, traces)
        if changed != row:
            _amend(row, changed, rows.get(link - 1))
            renaming.has_changed_any = True
    if end < log_length(organisation.id):
        save_fields(renaming, done_until=end, has_changed_any=renaming.has_changed_any)
        return
    renaming.delete()
    if "invited" in traces:
        unaccepted = organisation.invitations.filter(email=traces["invited"], accepted_at=None)
        clear_invitations(unaccepted, Pseudonym(*traces["pseudonym"]))
    if renaming.has_changed_any and change is _in_another_log:
        name = Pseudonym(*traces["pseudonym"]).name
        record_event(organisation_id=organisation.id, actor=OPERATOR, kind="contact.erased", subject=name)
    transaction.on_commit(scrub_log, robust=True)


def _skip_ahead(organisation: Organisation, traces: Traces, start: int) -> int:
    """Few events of another organisation can be about the person. Gives the link before the next that may be."""
    names = [*traces["names"], traces.get("invited", ""), traces["pseudonym"][0], traces.get("partner", "")]
    about = Q(subject__in=names) | events_about(traces["person"]) | Q(kind__in=_ABOUT_ASKERS)
    ahead = organisation.events.filter(about, link__gt=start, link__lte=start + LINKS_AT_ONCE).order_by("link")
    return (ahead.values_list("link", flat=True).first() or start + LINKS_AT_ONCE) - 1


def _in_a_search(row: Row, traces: Traces) -> Row:
    details = as_dict(row["details"])
    if row["kind"].startswith("audit.") and isinstance(filters := details.get("filters"), dict):
        return {"details": details | {"filters": kept_filters(row["organisation_id"], filters)}}
    return {}


def _in_own_log(row: Row, traces: Traces) -> Row:
    pseudonym, kind, names = Pseudonym(*traces["pseudonym"]), row["kind"], traces["names"]
    emails = [
        email for email, (since, until) in traces["emails"].items() if since < row["link"] < (until or float("inf"))
    ]
    new = {column: without_emails(row[column], emails, pseudonym) for column in _CONTENT}
    new["actor"], new["subject"] = new["actor"][:254], new["subject"][:254]
    details, theirs = as_dict(new["details"]), {pseudonym.email, *traces["agents"]}
    if kind.startswith("app."):
        if details.get("owner", new["actor"]) == pseudonym.email:
            new["subject"] = without_names(new["subject"], with_their_parts(names), pseudonym)
    elif new["subject"] in theirs:
        if kind.startswith("slack."):
            details.update({detail: pseudonym.name for detail in ("name", "user") if detail in details})
            return new
        for detail in (*_TYPED_DETAILS, *["app"] * kind.startswith("agent.")):
            if isinstance(details.get(detail), str):
                details[detail] = without_names(details[detail], with_their_parts(names), pseudonym)
    return new


def _in_another_log(row: Row, traces: Traces) -> Row:
    pseudonym = Pseudonym(*traces["pseudonym"])
    if row["kind"].startswith("invitation.") and row["subject"] == traces.get("invited"):
        return {"subject": pseudonym.email}
    if row["kind"].startswith("partner.") and row["subject"] == traces.get("partner"):
        return {"details": as_dict(row["details"]) | {"name": traces["organisation"]}}
    if row["kind"] in _ABOUT_ASKERS and "asker" in traces:
        asked = {"asker_id": traces["asker"], "holder_id": row["organisation_id"], "line__public_id": row["subject"]}
        if ErasureRequest.objects.filter(**asked).exists():
            return {"details": as_dict(row["details"]) | {"organisation": traces["organisation"]}}
    if row["kind"] not in _ABOUT_OUTSIDERS or not _is_about(row, traces):
        return {}
    details = as_dict(row["details"])
    # Someone who signs up alone gives their own name to their organisation.
    if "organisation" in details and ("organisation" in traces or details["organisation"] in traces["names"]):
        details = details | {"organisation": traces.get("organisation", pseudonym.name)}
    return {"subject": pseudonym.name, "details": details}


def _is_about(row: Row, traces: Traces) -> bool:
    is_address = row["kind"].startswith("block.") and row["subject"].endswith(".switchboard")
    if is_address and row["subject"] not in traces["names"]:
        return False
    return Event.objects.filter(events_about(traces["person"]), id=row["id"]).exists()


def _amend(row: Row, changed: Row, before: Row | None) -> None:
    """An event that does not verify loses the name too, but gets no new seal, so it goes on being reported."""
    stored = stored_event(row)
    heads = [""] if row["link"] == 1 else list(chains.heads_after(before["seal"])) if before else []
    if stored.fault(heads) is None:
        amendment, head = Amendment(event_id=row["id"]), next(filter(stored.follows, heads))
        chains.seal(amendment, amended_facts(row), [changed[each] for each in _CONTENT], head=head, link=row["link"])
        amendment.save()
    # Without its salt, the first digest confirms no guess at the name.
    Event.objects.filter(id=row["id"]).update(salt="", **{column: changed[column] for column in _CONTENT})
    queued = Message.objects.filter(
        organisation_id=row["organisation_id"], subject="audit", data__data__event_id=row["public_id"]
    )
    for message in queued:  # for a webhook
        message.data["data"].update(actor=changed["actor"], subject=changed["subject"])
        Message.objects.filter(id=message.id).update(data=message.data)
