"""Checks an event log against its chain.

An event in which a name became a pseudonym no longer matches its seal, which cannot be changed, since the next event's
seal covers it. So it has a second seal, an `Amendment`, over its place, its first seal, its facts and its new content.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Self

from django.db.models import F, QuerySet
from django.utils.translation import gettext as _

from accounts import chains, events
from accounts.models import Event, EventLog, Organisation
from calls.verification.reading import Finding, Row, as_text, batches, date_from
from core.times import iso

_COLUMNS = ("organisation_id", "public_id", "actor", "kind", "subject", "details", "facts", "link")
AMENDMENT = tuple(f"amendment__{column}" for column in chains.SEAL_COLUMNS)


def verify_events(organisation: Organisation) -> Iterator[Finding]:
    for fault, link in _faults(organisation):
        yield Finding(_("Events of {code}: {fault}.").format(code=organisation.code, fault=fault), "event", link)


def _faults(organisation: Organisation) -> Iterator[tuple[str, str]]:
    log = EventLog.objects.filter(organisation=organisation).first()
    if log is None or not log.chain_length:
        yield _("the whole log was removed"), ""
        return
    values = as_checked(organisation.events.filter(link__lte=log.chain_length))
    stored = (stored_event(row) for batch in batches(values, "link") for row in batch)
    yield from chains.check(log.chain_length, log.chain_head, [""], stored, _("event"))
    beyond = organisation.events.filter(link__gt=log.chain_length)
    # The length is read again in the same statement, since real events may have been added by now.
    for batch in batches(beyond.filter(link__gt=F("organisation__event_log__chain_length")).values("link"), "link"):
        for row in batch:
            yield _("event {link} is past the end of the chain").format(link=row["link"]), str(row["link"])


def as_checked(rows: QuerySet[Event]) -> QuerySet[Event, Any]:
    """With the columns that `stored_event` takes."""
    checked: QuerySet[Event, Any] = rows.values("id", *_COLUMNS, *chains.SEAL_COLUMNS, *AMENDMENT, when=as_text("at"))
    return checked


def stored_event(row: Row) -> chains.Stored:
    at = iso(date_from(row["when"]))
    facts, content = events.sealed_values(row, at)
    if row["seal_version"] == 1:
        # Such an event has no `facts`, and its seal would not show that some were added.
        facts = None if row["facts"] else events.as_version_1(row, at)
    name = _("event {link} ({kind})").format(link=row["link"], kind=row["kind"])
    seal = (row[column] for column in chains.SEAL_COLUMNS)
    stored = chains.Stored(name, str(row["link"]), row["link"], facts, content, at is None, *seal)
    if row["amendment__seal"] is None:
        return stored
    second_seal = {column: row[f"amendment__{column}"] for column in chains.SEAL_COLUMNS}
    return Amended.of(stored, stored._replace(facts=amended_facts(row), **second_seal))


def amended_facts(row: Row) -> object:
    """Stored rows depend on this list."""
    facts, _content = events.sealed_values(row, iso(date_from(row["when"])))
    return ["amended", facts, row["seal"], row["seal_version"], row["seal_key"], row["content_digest"]]


class Amended(chains.Stored):
    """It stands in the chain by its first seal, and is judged by its second."""

    second: chains.Stored

    @classmethod
    def of(cls, first: chains.Stored, second: chains.Stored) -> Self:
        amended = cls(*first)
        amended.second = second
        return amended

    def follows(self, head: str) -> bool:
        # Never by version 1, which a former secret key would be enough to forge.
        return self.second.seal_version == chains.VERSION and self.second.follows(head)

    def fault(self, heads: Iterable[str]) -> str | None:
        return self.second.fault(filter(self.follows, heads))
