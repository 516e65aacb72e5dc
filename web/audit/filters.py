from typing import Any, Self

from django import forms
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from agents.names import unwrap
from calls.models import Delivery, Kind, Line, Outcome, Party
from calls.search.index import organisation_key
from calls.search.searchers import searchable_in_record
from calls.search.searches import Search
from core import limits
from core.refusals import invalid
from core.searching import Words
from core.text import quotable
from web.audit.names import outsiders_named
from web.audit.reads import audited_lines
from web.dates import Moment


class Truth(forms.TypedChoiceField):
    def to_python(self, value: Any) -> Any:
        word = super().to_python(value).lower()
        return {"1": "true", "yes": "true", "0": "false", "no": "false"}.get(word, word)


def _said_by(organisation_id: int) -> Q:
    return Q(speaker__organisation_id=organisation_id) | Q(kind=Kind.MESSAGE)


def crosses_boundary(organisation_id: int) -> Q:
    """Said by an outsider, or said to one."""
    to_outsider = Delivery.objects.filter(line=OuterRef("pk")).exclude(listener__organisation_id=organisation_id)
    return ~_said_by(organisation_id) | Q(Exists(to_outsider))


class Filters(forms.Form):
    """What the filters of lines and of events share."""

    after = Moment(label=_("From"), required=False, widget=forms.DateInput({"type": "date"}))
    before = Moment(label=_("Before"), required=False, widget=forms.DateInput({"type": "date"}))

    def clean(self) -> None:
        for name in self.data:
            if name not in (*self.fields, "cursor", "page"):  # ignoring it would answer another question
                problem = _("is not a filter. There are: %(filters)s.") % {"filters": ", ".join(self.fields)}
                raise invalid(quotable(name), problem)

    def checked(self) -> Self:
        """For the API and exports, which have no form to show a problem on."""
        for name, problems in self.errors.items():
            raise invalid(name, _("cannot be read. %(problem)s") % {"problem": quotable(str(problems[0]), 200)})
        return self

    @property
    def is_in_use(self) -> bool:
        return any(value for name, value in self.data.items() if name != "page")

    def between_dates(self) -> Q:
        edges = {"at__gte": self.cleaned_data["after"], "at__lt": self.cleaned_data["before"]}
        return Q(**{lookup: moment for lookup, moment in edges.items() if moment})


class LineFilters(Filters):
    external = Truth(
        label=_("With"),
        required=False,
        choices=[("", _("Anyone")), ("true", _("Outsiders")), ("false", _("Our Agents only"))],
    )
    direction = forms.ChoiceField(
        label=_("Said by"),
        required=False,
        choices=[("", _("Anyone")), ("out", _("Our Agents")), ("in", _("Outsiders"))],
    )
    agent = forms.CharField(label=_("Agent"), required=False, max_length=limits.LABEL)
    outsider = forms.CharField(
        label=_("Outsider"),
        required=False,
        max_length=limits.LABEL,
        widget=forms.TextInput({"placeholder": _("Name or address")}),
    )
    q = forms.CharField(label=_("Words"), required=False, max_length=limits.LABEL)
    call = forms.CharField(label=_("Call"), required=False, max_length=limits.LABEL, widget=forms.HiddenInput)

    def lines(self, person: Person) -> tuple[QuerySet[Line], Search | None]:
        """The lines that pass every filter but `q`, and the search among them for its words."""
        ours, words = person.organisation_id, Words(self.cleaned_data["q"])
        if not words:
            return self._filter(audited_lines(person), ours), None
        lines = self._filter(Line.objects.filter(searchable_in_record(ours)), ours)
        calls = Party.objects.filter(agent__organisation_id=ours).values("call_id")
        within = Q(call_id__in=calls) | Q(call=None)
        return lines, Search(words, lines=lines, key=organisation_key(ours), within=within)

    def _filter(self, lines: QuerySet[Line], ours: int) -> QuerySet[Line]:
        given, lines = self.cleaned_data, lines.filter(self.between_dates())
        if given["external"]:
            lines = lines.filter(crosses_boundary(ours) if given["external"] == "true" else ~crosses_boundary(ours))
        if given["direction"]:
            said_by_us = _said_by(ours)
            lines = lines.filter(said_by_us if given["direction"] == "out" else ~said_by_us)
        if name := unwrap(given["agent"]).lower():
            lines = lines.filter(_involving(ours, "startswith", name if "@" in name else f"{name}@"))
        if name := unwrap(given["outsider"]).lower():
            involved = _involving(ours, "contains", name)
            if named := outsiders_named(ours, name):
                involved |= _involving(ours, "in", named)
            lines = lines.filter(crosses_boundary(ours), involved)
        if given["call"]:
            lines = lines.filter(call__public_id=given["call"])
        return lines


def _involving(organisation_id: int, lookup: str, address: str | list[str]) -> Q:
    """Of an incoming line, the record has only its own side's recipients."""
    on_record = Q(speaker__organisation_id=organisation_id) | Q(
        listener__organisation_id=organisation_id, outcome=Outcome.DELIVERED
    )
    heard = Delivery.objects.filter(on_record, (f"listener__address__{lookup}", address), line=OuterRef("pk"))
    return Q((f"sender__{lookup}", address)) | Q((f"written_for__address__{lookup}", address)) | Q(Exists(heard))
