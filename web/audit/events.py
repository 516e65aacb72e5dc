"""Events as an auditor gets them: filtered, in words, and on a page, from the API or in an export."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from django import forms
from django.db.models import Case, Q, QuerySet, TextField, When
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.http import HttpRequest, StreamingHttpResponse
from django.utils import translation
from django.utils.translation import gettext_lazy as _

from accounts.email_history import EmailHistory
from accounts.models import Event, Organisation, Person
from agents.names import unwrap
from core import limits
from core.searching import Words
from core.sizes import Json
from core.times import iso
from privacy.leaving.searches import NOT_KEPT
from web.audit.filters import Filters, LineFilters
from web.audit.names import Names, names_in_words, outsiders_named, people_named
from web.audit.reads import admit_auditor
from web.audit.rows import stream_rows
from web.audit.sentences import SENTENCES, addresses_in, details_of, particulars_of, sentence_for, worded_with

EVENTS_AT_ONCE = 500
_MOST_WORDS = 10
_COLUMNS = ["id", "at", "link", "kind", "actor", "subject", "details", "seal", "text", "particulars", "names"]
# Each topic's label, and how the kinds in it begin.
TOPICS = {
    "changes": (_("All but audit reads"), tuple(kind for kind in SENTENCES if not kind.startswith("audit."))),
    "calls": (_("Calls and decisions"), ("call.", "prompt.", "message.", "minutes.", "rule.")),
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
            named = _Named(organisation, person)
            as_typed = Q(actor__iexact=person) | Q(actor=f"{person.lower()}@{organisation.host}")
            events = events.filter(named.members_in("actor") | (Q() if named.is_email else as_typed))
        if subject := unwrap(given["subject"]):
            events = events.filter(_Named(organisation, subject).about())
        if given["topic"]:
            events = events.filter(kind__in=[kind for kind in SENTENCES if kind.startswith(TOPICS[given["topic"]][1])])
        for word in Words(given["q"]).all:
            named = _Named(organisation, word)
            events = events.filter(named.anyone_in("actor") | named.about() | worded_with(word))
        return events if given["link"] is None else events.filter(link__lte=given["link"])


class _Named:
    """Whom a filter's words name, and the events in which those appear."""

    def __init__(self, organisation: Organisation, typed: str) -> None:
        history = EmailHistory(organisation.id)
        people = people_named(organisation, typed, history)
        self.organisation, self.typed, self.spans = organisation, typed, list(history.spans_of(people))
        self.is_email = any(email == typed.lower() for email, _since, _until in self.spans)
        owned = organisation.agents.filter(owner_id__in=[person_id for person_id, _email in people])
        self.agents = list(owned.values_list("address", flat=True))

    @cached_property
    def outsiders(self) -> list[str]:
        return outsiders_named(self.organisation.id, self.typed)

    def members_in(self, column: str) -> Q:
        """Their Agents, and each of their emails for as long as it was theirs."""
        always = [email for email, since, until in self.spans if not (since or until)]
        for_a_time = [
            When(Q((column, email), link__gt=since) & (Q(link__lte=until) if until else Q()), then=True)
            for email, since, until in self.spans
            if since or until
        ]
        # CASE, since SQLite refuses a long run of ORs.
        return Q((f"{column}__in", [*always, *self.agents])) | Q(Case(*for_a_time, default=False))

    def anyone_in(self, column: str) -> Q:
        as_typed = Q() if self.is_email else Q((f"{column}__icontains", self.typed))
        return self.members_in(column) | Q((f"{column}__in", self.outsiders)) | as_typed

    def about(self) -> Q:
        """A decision is about the Agent that asked, as well as the one that was asked."""
        return self.anyone_in("subject") | self.anyone_in("asker") | self.anyone_in("caller")


def event_rows(events: Sequence[Event], names: Names) -> list[Json]:
    names.learn(address for event in events for address in addresses_in(event))
    return [_event_row(event, names.at_link(event.link, addresses_in(event))) for event in events]


_OPENED = {"artifact": forms.Field(label=_("Artifact")), "file": forms.Field(label=_("File"))}  # on a call's page
_FILTERS = LineFilters.base_fields | EventFilters.base_fields | _OPENED


def _filters_of(event: Event) -> Iterator[tuple[str, str]]:
    """Those of an audit read, as its form worded them. The place in a list stays in the details."""
    if not isinstance(given := details_of(event).get("filters"), dict):
        return
    for name, field in _FILTERS.items():
        if field.label and name in given:
            in_words = {NOT_KEPT: _("[not kept]"), **dict(getattr(field, "choices", []))}
            yield str(field.label), str(in_words.get(value := str(given[name]), value))


def _event_row(event: Event, names: Names) -> Json:
    return {
        "id": event.public_id,
        "at": iso(event.at),
        "actor": event.actor,
        "kind": event.kind,
        "subject": event.subject,
        "details": event.details,
        "link": event.link,
        "seal": event.seal,
        "text": sentence_for(event, names),
        "particulars": [
            {"label": label, "value": value} for label, value in (*particulars_of(event, names), *_filters_of(event))
        ],
        "names": names.listed(addresses_in(event)),
    }


def event_batches(events: QuerySet[Event], names: Names, language: str | None) -> Iterator[list[Json]]:
    rest = events
    while batch := list(rest.order_by("link")[:EVENTS_AT_ONCE]):
        with translation.override(language):  # the request has ended by now
            rows = event_rows(batch, names)
        yield rows
        rest = events.filter(link__gt=batch[-1].link)


def export_events(request: HttpRequest, person: Person, extension: str) -> StreamingHttpResponse:
    filters, organisation = EventFilters(request.GET).checked(), person.organisation
    admit_auditor(person, request, "audit.exported")
    batches = event_batches(filters.events(organisation), Names(organisation), translation.get_language())

    def flatten(row: Json) -> Json:
        return row | {
            "details": json.dumps(row["details"], ensure_ascii=False),
            "particulars": "; ".join(f"{each['label']}: {each['value']}" for each in row["particulars"]),
            "names": names_in_words(row["names"]),
        }

    return stream_rows(batches, name="events", extension=extension, columns=_COLUMNS, flatten=flatten)
