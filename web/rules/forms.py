"""The form for a new rule, which the Rules page and Django admin share."""

from typing import Any

from django import forms
from django.utils.dates import WEEKDAYS_ABBR
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from accounts.people import public_id_of
from switchboard_operator.models import Action, Effect
from switchboard_operator.rules.parties import GROUPS, guests_known_to, people_known_to


def _parties_for(author: Person) -> list[Any]:
    known = people_known_to(author).select_related("organisation").order_by("name")
    people = list(known.exclude(id=author.id).exclude(agents__sponsor__isnull=False))
    organisations = {each.organisation for each in people} - {author.organisation}
    guests = guests_known_to(author).values_list("as_guest__public_id", "owner__name")
    named = [
        (_("Projects"), [(f"project:{each.name}", each.name) for each in author.organisation.projects.all()]),
        (_("People"), [(f"person:{public_id_of(each.id)}", f"{each.name} · {each.organisation}") for each in people]),
        (_("Organisations"), sorted((f"organisation:{each.code}", f"{each} ({each.code})") for each in organisations)),
        (_("Guests"), [(f"guest:{key}", name) for key, name in guests]),
    ]
    return [*((who, capfirst(words)) for who, words in GROUPS.items()), *(group for group in named if group[1])]


def _time(label: Any) -> forms.TimeField:
    return forms.TimeField(label=label, required=False, widget=forms.TimeInput({"type": "time"}))


class RuleForm(forms.Form):
    action = forms.ChoiceField(label=_("About"), choices=Action.choices)
    who = forms.ChoiceField(label=_("With whom"))
    effect = forms.ChoiceField(label=_("What happens"), choices=Effect.choices, initial=Effect.ASK)
    spared = forms.ChoiceField(label=_("Except"), required=False)
    days = forms.TypedMultipleChoiceField(
        label=_("Only on these days"),
        required=False,
        coerce=int,
        choices=[(number + 1, name) for number, name in WEEKDAYS_ABBR.items()],
        widget=forms.CheckboxSelectMultiple,
    )
    start, end = _time(_("From this time")), _time(_("Until this time"))

    def offer_parties_of(self, author: Person) -> None:
        parties, self.label_suffix = _parties_for(author), ""
        self.fields["who"].choices = parties  # type: ignore[attr-defined]
        self.fields["spared"].choices = [("", _("Nobody")), *parties]  # type: ignore[attr-defined]

    def rule(self) -> dict[str, Any]:
        """As `draft_rule` takes it."""
        given = self.cleaned_data
        start, end = (given[name] and f"{given[name]:%H:%M}" for name in ("start", "end"))
        hours = {"days": given["days"] or [*range(1, 8)], "from": start or "00:00", "to": end or "24:00"}
        return {name: given[name] for name in ("action", "who", "effect")} | {
            "excepted": list(filter(None, [given["spared"]])),
            "hours": hours if given["days"] or start or end else None,
        }
