"""Checks Agents' owners, guidance and private messages against their seals and the events that recorded them."""

from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Exists, F, OuterRef, Subquery
from django.utils.translation import gettext as _

from accounts import chains
from accounts.models import Organisation
from agents.models import Binding, Guidance
from calls.models import EVERY_RECORD, Kind, Line
from calls.seals import message_content, message_facts
from calls.verification.erased import erasures_of
from calls.verification.reading import TEXTS_AT_ONCE, Finding, Row, as_dict, as_text, batches, date_from
from core.times import iso
from core.tokens import digest

# A version-1 event does not hold its guidance's time, but was written just after it, once the log's lock was free.
_VERSION_1_DELAY = timedelta(minutes=10)


def verify_agents(organisation: Organisation) -> Iterator[Finding]:
    newest = Guidance.objects.filter(agent=OuterRef("pk")).order_by("-version").values("version")[:1]
    agents = organisation.agents.values(
        "id", "name", "address", "owner_id", "guidance_version", newest=Subquery(newest)
    )
    for batch in batches(agents, "id"):
        for agent in batch:
            if fault := _ownership_fault(organisation, agent):
                text = _("Agent {address}: {fault}.").format(address=agent["address"], fault=fault)
                yield Finding(text, "agent", agent["name"])
            for fault in _guidance_faults(organisation, agent):
                text = _("Guidance of {address}: {fault}.").format(address=agent["address"], fault=fault)
                yield Finding(text, "agent", agent["name"])
    yield from _missing_agents(organisation)


def _missing_agents(organisation: Organisation) -> Iterator[Finding]:
    for batch in batches(organisation.events.values("link", "kind", "subject"), "link"):
        created = {row["subject"]: row["link"] for row in batch if row["kind"] == "agent.created"}
        present = organisation.agents.filter(address__in=created).values_list("address", flat=True)
        for address in sorted(created.keys() - set(present)):
            text = _("Agent {address}: it was removed, renamed or taken out of its organisation.")
            yield Finding(text.format(address=address), "event", str(created[address]))


def _ownership_fault(organisation: Organisation, agent: Row) -> str | None:
    created = organisation.events.filter(subject=agent["address"], kind="agent.created").order_by("link")
    event = created.values("seal_version", "facts").first()
    if event is None:
        return _("no event records its creation")
    if event["seal_version"] == 1:
        is_owner = _apps_agree_on_owner(organisation, agent)
    else:
        is_owner = event["facts"] == {"agent": agent["id"], "owner": agent["owner_id"]}
    return None if is_owner else _("its owner was changed")


def _apps_agree_on_owner(organisation: Organisation, agent: Row) -> bool:
    """A version-1 event names no owner. But its owner's App created the Agent, and an event says who added that."""
    bindings = Binding.objects.filter(agent_id=agent["id"]).order_by("id")
    app = bindings.values("app__owner_id", "app__public_id", "app__name").first()
    if app is None or app["app__owner_id"] != agent["owner_id"]:
        return False
    added = organisation.events.filter(subject=app["app__name"], kind="app.added", details__app=app["app__public_id"])
    # Someone who joined later, with an address that its owner left behind, did not add it.
    by_them = added.filter(actor=OuterRef("email"), at__gte=OuterRef("joined_at"))
    named = organisation.people.filter(Exists(by_them), email__in=added.values("actor"))
    return not named.exclude(id=agent["owner_id"]).exists()


def _guidance_faults(organisation: Organisation, agent: Row) -> Iterator[str]:
    if agent["guidance_version"] != (agent["newest"] or 0):
        yield _("version {version} is in force, but is not the newest").format(version=agent["guidance_version"])
    # Both are in version order, so one pass pairs them. Rows come first: each one's event was committed with it.
    stored = Guidance.objects.filter(agent_id=agent["id"])
    values = stored.values("version", "text", when=as_text("at"))
    edits = _edits(organisation, agent)
    edit = None
    for row in (row for batch in batches(values, "version", TEXTS_AT_ONCE) for row in batch):
        if row["version"] > (agent["newest"] or 0):
            break  # written since this check began
        while (edit := edit or next(edits, None)) and edit["version"] < row["version"]:
            yield _("version {version} was edited or removed").format(version=edit["version"])
            edit = None
        if edit and edit["version"] == row["version"]:
            fault, edit = _version_fault(row, edit), None
        else:
            fault = _("version {version} was inserted")
        if fault:
            yield fault.format(version=row["version"])
    while edit := edit or next(edits, None):
        if not stored.filter(version=edit["version"]).exists():
            yield _("version {version} was edited or removed").format(version=edit["version"])
        edit = None


def _edits(organisation: Organisation, agent: Row) -> Iterator[Row]:
    events = organisation.events.filter(subject=agent["address"], kind="guidance.edited")
    for batch in batches(events.values("link", "details", "facts", "seal_version", when=as_text("at")), "link"):
        for event in batch:
            details = as_dict(event["details"])
            if isinstance(details.get("version"), int):  # if not, the log's own check names this event
                yield event | {"version": details["version"], "sha256": details.get("sha256")}


def _version_fault(row: Row, edit: Row) -> str | None:
    if digest(row["text"]) != edit["sha256"]:
        return _("version {version} was edited or removed")
    if (at := date_from(row["when"])) is None:
        return _("version {version} has an impossible date")
    if edit["seal_version"] == 1:
        is_on_time = abs((date_from(edit["when"]) or at) - at) <= _VERSION_1_DELAY
    else:
        is_on_time = as_dict(edit["facts"]).get("at") == iso(at)
    return None if is_on_time else _("version {version} was given another date")


def verify_messages(organisation: Organisation) -> Iterator[Finding]:
    messages = Line.objects.filter(kind=Kind.MESSAGE, written_for__organisation=organisation)
    seal = {column: F(f"message_seal__{column}") for column in chains.SEAL_COLUMNS}
    columns = ("id", "public_id", "written_for_id", "written_for__name", "person_id", "call_id", "text", "files")
    for batch in batches(messages.values(*columns, "erased_from", when=as_text("at"), **seal), "id", TEXTS_AT_ONCE):
        erasures = erasures_of((row["id"], row["call_id"]) for row in batch if row["erased_from"] == EVERY_RECORD)
        for row in batch:
            name, at = _("Message {line}").format(line=row["public_id"]), iso(date_from(row["when"]))
            facts = message_facts(row["public_id"], row["written_for_id"], row["person_id"], row["call_id"], at)
            content = message_content(row["text"], row["files"])
            stored = chains.Stored(name, "", 0, facts, content, at is None, *(row[each] for each in seal))
            if row["id"] in erasures.destroyed:
                stored = erasures.account_for(row["id"], stored)
            if fault := stored.fault([""]):
                yield Finding(f"{fault}.", "agent", row["written_for__name"])

    for batch in batches(organisation.events.filter(kind="message.sent").values("link", "facts"), "link"):
        sent = {str(as_dict(row["facts"]).get("line")): row["link"] for row in batch}
        present = messages.filter(public_id__in=sent).values_list("public_id", flat=True)
        for line_id in sorted(sent.keys() - set(present)):
            yield Finding(_("Message {line} was removed.").format(line=line_id), "event", str(sent[line_id]))
