"""Checks erased lines against their tombstones. Content that is missing without one is tampering."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext as _

from accounts import chains
from accounts.models import Organisation
from calls.access import spoken_for_organisation
from calls.models import DESTROYED, EVERY_RECORD, Artifact, Call, File, Line, TitleFate, Tombstone, TombstoneCount
from calls.seals import TOMBSTONE_COLUMNS, is_true_count, tombstone_facts
from calls.verification.reading import TEXTS_AT_ONCE, Finding, Row, as_dict, as_text, batches, call_batches, date_from
from core.times import iso
from core.tokens import hash_with


def digest_of_remains(bare: chains.Stored, head: str) -> str:
    """Of a version-1 row: its place in the chain, its old seal, and everything but its content."""
    return hash_with("", "remains", head, bare.link, bare.facts, bare.seal, bare.seal_key, bare.content_digest)


class Destroyed(chains.Stored):
    """A sealed row whose content a tombstone accounts for. `verify_erasures` checks that none has been put back."""

    remains: str | None = None
    was_damaged = False

    def fault(self, heads: Iterable[str]) -> str | None:
        if self.was_damaged:
            return _("{row} had been edited before it was erased").format(row=self.name)
        if self.seal_version == 1:
            holds = any(digest_of_remains(self, head) == self.remains for head in heads)
        else:
            holds = any(map(self.follows, heads))
        return None if holds and not self.salt else _("{row} was edited or moved").format(row=self.name)


@dataclass
class Erasures:
    """What the intact tombstones say about some lines, by their ids."""

    erased_from: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    destroyed: dict[int, Row] = field(default_factory=dict)

    def account_for(self, line_id: int, bare: chains.Stored) -> Destroyed:
        tombstone, row = self.destroyed[line_id], Destroyed(*bare)
        row.remains, row.was_damaged = tombstone["remains"].get(str(bare.link)), line_id in tombstone["damaged"]
        return row


def _tombstones(which: Q) -> Iterator[tuple[Row, bool]]:
    """Each, and whether its seal holds."""
    columns = ("id", "number", *TOMBSTONE_COLUMNS, *chains.SEAL_COLUMNS)
    rows = Tombstone.objects.filter(which).values(*columns, when=as_text("at"))
    for batch in batches(rows, "id", TEXTS_AT_ONCE):
        for row in batch:
            facts, seal = tombstone_facts(row, iso(date_from(row["when"]))), (row[each] for each in chains.SEAL_COLUMNS)
            stored = chains.Stored("", "", row["number"], facts, None, False, *seal)
            yield row, stored.seal_version != 1 and stored.fault([""]) is None


def erasures_of(lines: Iterable[tuple[int, int | None]]) -> Erasures:
    """Takes each line's id and its call's. Read the lines first: a tombstone is committed with its lines' marks."""
    erasures, by_call = Erasures(), defaultdict(set)
    for line_id, call_id in lines:
        by_call[call_id].add(line_id)
    for call_id, ids in by_call.items():
        for row, is_intact in _tombstones(Q(call=call_id, last_line_id__gte=min(ids), first_line_id__lte=max(ids))):
            if is_intact:
                for line_id in ids.intersection(row["lines"]):
                    erasures.erased_from[line_id].add(row["organisation_id"])
                erasures.destroyed |= dict.fromkeys(ids.intersection(row["destroyed"]), row)
    return erasures


def account_for_title(call_id: int, stored: chains.Stored) -> chains.Stored:
    """Takes a title that is empty and has no salt."""
    for row, is_intact in _tombstones(Q(call_id=call_id, last_line_id=0)):
        if is_intact and row["title"] in (TitleFate.DESTROYED, TitleFate.DAMAGED):
            destroyed = Destroyed(*stored)
            destroyed.was_damaged = row["title"] == TitleFate.DAMAGED
            return destroyed
    return stored


def verify_erasures(organisation: Organisation) -> Iterator[Finding]:
    for calls in call_batches(organisation):
        on_calls = Q(call_id__in=calls)
        yield from _tombstone_faults(on_calls)
        yield from _mark_faults(on_calls, organisation.id)
    yield from _tombstone_faults(Q(call=None, organisation=organisation))
    yield from _mark_faults(Q(call=None, written_for__organisation=organisation), organisation.id)
    yield from _undone_erasures(organisation)
    for fault in _missing_tombstones(organisation):
        yield Finding(_("Erasures of {code}: {fault}.").format(code=organisation.code, fault=fault), "event", "")


def _missing_tombstones(organisation: Organisation) -> Iterator[str]:
    """Those of its own only, since their number is no other organisation's business."""

    def read_count() -> TombstoneCount:
        return TombstoneCount.objects.filter(organisation=organisation).first() or TombstoneCount()

    def missing(first: int, last: int) -> str:
        text = _("tombstone {first} is missing") if first == last else _("tombstones {first} to {last} are missing")
        return text.format(first=first, last=last)

    count, last, unnumbered, is_in_order = read_count(), 0, 0, True
    for row, is_intact in _tombstones(Q(organisation=organisation)):
        if not row["number"]:
            unnumbered += is_intact
        elif is_intact:
            if row["number"] > last + 1:
                yield missing(last + 1, row["number"] - 1)
            is_in_order &= row["number"] > last
            last = max(last, row["number"])
    if last < count.numbered:
        yield missing(last + 1, count.numbered)
    if unnumbered < count.unnumbered:
        text = _("it has {found} of the {count} tombstones that an earlier release left")
        yield text.format(count=count.unnumbered, found=unnumbered)
    # The count is read again, since real tombstones may have been added by now.
    if not (is_true_count(count) and is_in_order and last <= read_count().numbered):
        yield _("the count of its tombstones was edited or removed")


def _tombstone_faults(which: Q) -> Iterator[Finding]:
    for row, is_intact in _tombstones(which):
        if not is_intact:
            yield _about(row, _("Tombstone {number} was edited or forged.").format(number=row["id"]))
            continue
        lines = Line.objects.filter(id__in=row["lines"]).only("public_id", "erased_from").in_bulk()
        destroyed = set(row["destroyed"])
        for line_id in row["lines"]:
            if (line := lines.get(line_id)) is None:
                yield _about(row, _("A line of tombstone {number} was removed.").format(number=row["id"]))
            elif not (line.is_erased if line_id in destroyed else line.has_left(row["organisation_id"])):
                yield _about(row, _("Line {line} was erased, and has been put back.").format(line=line.public_id))


def _about(tombstone: Row, text: str) -> Finding:
    call = Call.objects.filter(id=tombstone["call_id"]).values_list("public_id", flat=True).first()
    return Finding(text, "call", call) if call else Finding(text, "event", "")


def _mark_faults(which: Q, organisation_id: int) -> Iterator[Finding]:
    lines = Line.objects.filter(which, erased_from__isnull=False).values(
        *("id", "public_id", "call_id", "call__public_id", "written_for__name", *DESTROYED),
        was_ours=Exists(Line.objects.filter(spoken_for_organisation(organisation_id), pk=OuterRef("pk"))),
        has_artifact=Exists(Artifact.objects.filter(line=OuterRef("pk"))),
        has_files=Exists(File.lines.through.objects.filter(line=OuterRef("pk"))),
    )
    for batch in batches(lines, "id"):
        erasures = erasures_of((row["id"], row["call_id"]) for row in batch)
        for row in batch:
            if fault := _mark_fault(row, erasures, organisation_id):
                text = fault.format(line=row["public_id"])
                if row["call_id"]:
                    yield Finding(text, "call", row["call__public_id"], row["public_id"])
                else:
                    yield Finding(text, "agent", row["written_for__name"])


def _mark_fault(row: Row, erasures: Erasures, organisation_id: int) -> str | None:
    if row["erased_from"] != EVERY_RECORD:
        marked = set(row["erased_from"].strip(",").split(","))
        is_accounted_for = marked <= set(map(str, erasures.erased_from[row["id"]]))
    elif row["has_artifact"] or row["has_files"] or any(row[name] != value for name, value in DESTROYED.items()):
        return _("Line {line} was erased, and has been given content since.")
    else:
        is_accounted_for = row["id"] in erasures.destroyed and (
            organisation_id in erasures.erased_from[row["id"]] or not row["was_ours"]
        )
    return None if is_accounted_for else _("Line {line} is marked as erased, but has no tombstone.")


def _undone_erasures(organisation: Organisation) -> Iterator[Finding]:
    """While another record holds the text, only the event shows that a tombstone and its mark were both removed."""
    for batch in batches(organisation.events.filter(kind="line.erased").values("link", "facts"), "link"):
        erased = {str(as_dict(row["facts"]).get("line")): row["link"] for row in batch}
        for line in Line.objects.filter(public_id__in=erased).only("public_id", "erased_from").order_by("id"):
            if not line.has_left(organisation.id):
                text = _("Line {line} was erased, and has been put back.").format(line=line.public_id)
                yield Finding(text, "event", str(erased[line.public_id]))
