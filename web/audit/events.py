"""Events as an auditor gets them: filtered, in words, and on a page, from the API or in an export."""

import json
import re
from collections.abc import Iterator, Sequence

from django import forms
from django.db.models import Q, QuerySet, TextField
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.http import StreamingHttpResponse
from django.utils import translation
from django.utils.translation import gettext_lazy as _

from accounts.models import Event, Organisation
from agents.names import unwrap
from core import limits
from core.searching import Words
from core.sizes import Json
from core.times import iso
from web.audit.filters import Filters
from web.audit.names import Names, names_in_words, outsiders_named, people_named
from web.audit.rows import stream_rows
from web.audit.sentences import SENTENCES, addresses_in, particulars_of, sentence_for, worded_with

_EVENTS_AT_ONCE = 500
_MOST_WORDS = 10
_COLUMNS = ["id", "at", "link", "kind", "actor", "subject", "details", "seal", "text", "particulars", "names"]
# Each topic's label, and how the kinds in it begin.
TOPICS = {
    "changes": (_("All but audit reads"), tuple(kind for kind in SENTENCES if not kind.startswith("audit."))),
    "calls": (_("Calls and decisions"), ("call.", "prompt.", "message.")),
    "agents": (_("Agents and Apps"), ("agent.", "guidance.", "monitor.", "app.")),
    "people": (_("Members and contacts"), ("person.", "invitation.", "email.", "contact.", "block.")),
    "security": (
        _("Passwords and tokens"),
        ("password.", "sso.", "two_factor.", "personal_token.", "scim_token.", "webhook.", "slack."),
    ),
    "partners": (_("Partners"), ("partner.", "service.")),
    "policy": (_("Policy and projects"), ("policy.", "organisation.", "domain.", "line.", "erasure.", "project.")),
    "audit": (_("Audit reads"), ("audit.",)),
}


class EventFilters(Filters):
    person = forms.CharField(
        label=_("Done by"),
        required=False,
        max_length=254,
        widget=forms.TextInput({"placeholder": _("Name or email")}),
    )
    subject = forms.CharField(
        label=_("About"),
        required=False,
        max_length=254,
        widget=forms.TextInput({"placeholder": _("Name or address")}),
    )
    topic = forms.ChoiceField(
        label=_("Topic"),
        required=False,
        choices=[("", _("Everything")), *((topic, label) for topic, (label, _kinds) in TOPICS.items())],
    )
    q = forms.CharField(label=_("Words"), required=False, max_length=limits.LABEL)
    link = forms.CharField(required=False, widget=forms.HiddenInput)  # from a finding: that event and older ones

    def clean_q(self) -> str:
        if len(Words(self.cleaned_data["q"]).all) > _MOST_WORDS:
            raise forms.ValidationError(_("Give at most %(most)d words.") % {"most": _MOST_WORDS})
        return str(self.cleaned_data["q"])

    def clean_link(self) -> int | None:
        """A finding's link may be an edited one, and the page should still open."""
        return int(link) if re.fullmatch("[0-9]{1,15}", link := self.cleaned_data["link"]) else None

    def events(self, organisation: Organisation) -> QuerySet[Event]:
        given, events = self.cleaned_data, organisation.events.filter(self.between_dates())
        events = events.alias(**{name: Cast(KT(f"details__{name}"), TextField()) for name in ("asker", "caller")})
        if person := unwrap(given["person"]):
            actors = [*_with_their_agents(organisation, person), f"{person.lower()}@{organisation.host}"]
            events = events.filter(Q(actor__in=actors) | Q(actor__iexact=person))
        if subject := unwrap(given["subject"]):
            named = _with_their_agents(organisation, subject) + outsiders_named(organisation.id, subject)
            events = events.filter(_about(subject, named))
        if given["topic"]:
            events = events.filter(kind__in=[kind for kind in SENTENCES if kind.startswith(TOPICS[given["topic"]][1])])
        for word in Words(given["q"]).all:
            named = _with_their_agents(organisation, word) + outsiders_named(organisation.id, word)
            by = Q(actor__icontains=word) | Q(actor__in=named)
            events = events.filter(by | _about(word, named) | worded_with(word))
        return events if given["link"] is None else events.filter(link__lte=given["link"])


def _about(typed: str, named: list[str]) -> Q:
    """A decision is about the Agent that asked, as well as the one that was asked."""
    about = Q()
    for column in ("subject", "asker", "caller"):
        about |= Q((f"{column}__icontains", typed)) | Q((f"{column}__in", named))
    return about


def _with_their_agents(organisation: Organisation, typed: str) -> list[str]:
    emails = people_named(organisation, typed)
    return [*emails, *organisation.agents.filter(owner__email__in=emails).values_list("address", flat=True)]


def event_rows(events: Sequence[Event], names: Names) -> list[Json]:
    names.learn(address for event in events for address in addresses_in(event))
    return [
        {
            "id": event.public_id,
            "at": iso(event.at),
            "actor": event.actor,
            "kind": event.kind,
            "subject": event.subject,
            "details": event.details,
            "link": event.link,
            "seal": event.seal,
            "text": sentence_for(event, names),
            "particulars": [{"label": label, "value": value} for label, value in particulars_of(event, names)],
            "names": names.listed(addresses_in(event)),
        }
        for event in events
    ]


def event_batches(events: QuerySet[Event], names: Names, language: str | None) -> Iterator[list[Json]]:
    rest = events
    while batch := list(rest.order_by("link")[:_EVENTS_AT_ONCE]):
        with translation.override(language):  # the request has ended by now
            rows = event_rows(batch, names)
        yield rows
        rest = events.filter(link__gt=batch[-1].link)


def export_events(events: QuerySet[Event], organisation: Organisation, extension: str) -> StreamingHttpResponse:
    batches = event_batches(events, Names(organisation), translation.get_language())

    def flatten(row: Json) -> Json:
        return row | {
            "details": json.dumps(row["details"], ensure_ascii=False),
            "particulars": "; ".join(f"{each['label']}: {each['value']}" for each in row["particulars"]),
            "names": names_in_words(row["names"]),
        }

    return stream_rows(batches, name="events", extension=extension, columns=_COLUMNS, flatten=flatten)
