"""Checks owners' private messages against their seals, and against the events that recorded them."""

from collections.abc import Iterator

from django.db.models import F
from django.utils.translation import gettext as _

from accounts import chains
from accounts.models import Organisation
from calls.models import EVERY_RECORD, Kind, Line
from calls.seals import message_content, message_facts
from calls.verification.erased import graves_of
from calls.verification.findings import Finding
from calls.verification.reading import TEXTS_AT_ONCE, as_dict, as_text, batches, date_from
from core.times import iso


def verify_messages(organisation: Organisation) -> Iterator[Finding]:
    messages = Line.objects.filter(kind=Kind.MESSAGE, written_for__organisation=organisation)
    seal = {column: F(f"message_seal__{column}") for column in chains.SEAL_COLUMNS}
    columns = ("id", "public_id", "written_for_id", "written_for__name", "person_id", "call_id", "text", "files")
    for batch in batches(messages.values(*columns, "erased_from", when=as_text("at"), **seal), "id", TEXTS_AT_ONCE):
        graves = graves_of((row["id"], row["call_id"]) for row in batch if row["erased_from"] == EVERY_RECORD)
        for row in batch:
            name, at = _("Message {line}").format(line=row["public_id"]), iso(date_from(row["when"]))
            facts = message_facts(row["public_id"], row["written_for_id"], row["person_id"], row["call_id"], at)
            content = message_content(row["text"], row["files"])
            stored = chains.Stored(name, "", 0, facts, content, at is None, *(row[each] for each in seal))
            if row["id"] in graves.destroyed:
                stored = graves.account_for(row["id"], stored)
            if fault := stored.fault([""]):
                yield Finding(f"{fault}.", "agent", row["written_for__name"])

    for batch in batches(organisation.events.filter(kind="message.sent").values("link", "facts"), "link"):
        sent = {str(as_dict(row["facts"]).get("line")): row["link"] for row in batch}
        for line_id in sorted(
            sent.keys() - set(messages.filter(public_id__in=sent).values_list("public_id", flat=True))
        ):
            yield Finding(_("Message {line} was removed.").format(line=line_id), "event", str(sent[line_id]))
