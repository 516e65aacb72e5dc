"""The query of the minutes and of the digest, which pages and routes read alike."""

from datetime import datetime, timedelta

from django import forms
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from calls.entry_states import ALL_STATES
from calls.minutes import minutes_of
from calls.models import DECISION, QUESTION, TASK, Minute, Side
from core import limits
from core.refusals import Refusal, invalid
from web.calls.call_minutes import STATE_NAMES
from web.dates import Moment

_USUAL_PERIOD = timedelta(days=7)


class MinutesFilter(forms.Form):
    kind = forms.ChoiceField(
        label=_("Kind"),
        required=False,
        choices=[("", _("All")), (DECISION, _("Decisions")), (TASK, _("Tasks")), (QUESTION, _("Questions"))],
    )
    state = forms.ChoiceField(
        label=_("State"), required=False, choices=[("", _("All")), *((each, STATE_NAMES[each]) for each in ALL_STATES)]
    )
    agent = forms.CharField(label=_("Agent"), required=False, max_length=limits.LABEL)
    owed = forms.ChoiceField(required=False, choices=Side.choices, widget=forms.HiddenInput)


def filtered_minutes(owner: Person, form: MinutesFilter) -> QuerySet[Minute]:
    if not form.is_valid():
        name = next(iter(form.errors))
        choices = ", ".join(value for value, _label in getattr(form.fields[name], "choices", []) if value)
        raise invalid(name, gettext("must be one of: %s.") % choices if choices else gettext("is too long."))
    agent = form.cleaned_data["agent"].lower().partition("@")[0]
    if agent and not owner.agents.filter(name=agent).exists():
        raise Refusal("not_found", gettext("You have no Agent of that name. Agents lists yours."))
    return minutes_of(owner, **form.cleaned_data | {"agent": agent})


def start_of_digest(after: str | None) -> datetime:
    try:
        return Moment(required=False).clean(after) or timezone.now() - _USUAL_PERIOD
    except forms.ValidationError:
        raise invalid(
            "after", gettext("is not a date or a time. Write it like 2026-01-31, or 2026-01-31T09:00:00Z.")
        ) from None
