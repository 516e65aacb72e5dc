"""Settings → You."""

from collections.abc import Mapping
from typing import Any

from allauth.mfa.utils import is_mfa_enabled
from django import forms
from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.models import ALLOWANCES, LINES, MINUTES, Person, TokenScope
from accounts.people import change_settings
from accounts.personal_tokens import create_personal_token, revoke_personal_token
from calls.models import Monitor
from core import limits
from core.languages import Language
from web.accounts.time_zones import TimeZoneField
from web.forms import refusals_on
from web.forms.stale import NoticesChanges
from web.integrations.pages import notification_settings
from web.membership.email import email_context
from web.views import SecretPage, action, form_page, status_for_form

_MOST_NAMED = 10


def _minutes(label: Any, help_text: Any) -> forms.IntegerField:
    return forms.IntegerField(label=label, help_text=help_text, required=False, validators=MINUTES)


class YouForm(NoticesChanges, forms.Form):
    name = forms.CharField(label=_("Your name"), max_length=limits.NAME)
    language = forms.TypedChoiceField(
        label=_("Language"),
        help_text=_("Choose one to have it in your email, notifications and Agents' chats too."),
        choices=[("", _("Same as the browser")), *Language.choices],
        required=False,
        empty_value=None,
    )
    time_zone = TimeZoneField(label=_("Time zone"))
    silence_minutes = _minutes(_("Longest silence, in minutes"), _("Listening pauses after this long with no line."))
    cap_minutes = _minutes(_("Longest listen, in minutes"), _("Listening pauses after this long in any case."))
    monitor_minutes = _minutes(_("Monitor deadline, in minutes"), _("A Monitor stops this long after it first starts."))
    hourly_line_budget = forms.IntegerField(
        label=_("Lines an hour, per Agent"),
        help_text=_("Past it, lines are held for you. 0 turns the limit off, so nothing stops a runaway loop."),
        required=False,
        min_value=0,
        validators=LINES,
    )
    notify_by_email = forms.BooleanField(label=_("Email me when something has waited two minutes"), required=False)
    daily_digest = forms.BooleanField(label=_("Email me the digest each morning"), required=False)


class TokenForm(forms.Form):
    name = forms.CharField(label=_("What it is for"), max_length=limits.NAME)
    scope = forms.TypedChoiceField(
        label=_("Scope"),
        choices=TokenScope.choices,
        coerce=TokenScope,
        initial=TokenScope.ALL,
        required=False,
        empty_value=TokenScope.ALL,
    )
    days = forms.TypedChoiceField(
        label=_("Expires"),
        choices=[
            ("", _("Never")),
            (7, _("In 7 days")),
            (30, _("In 30 days")),
            (90, _("In 90 days")),
            (365, _("In a year")),
        ],
        coerce=int,
        required=False,
        empty_value=None,
    )


def _render(request: HttpRequest, person: Person, form: YouForm, token_form: TokenForm) -> HttpResponse:
    for name in ALLOWANCES:
        form.fields[name].widget.attrs["placeholder"] = getattr(person.organisation, name)
    organisation, budget = person.organisation, form.fields["hourly_line_budget"]
    if ceiling := organisation.max_hourly_line_budget:
        words = _("Past it, lines are held for you. Your organisation allows up to %(most)d.")
        budget.help_text = words % {"most": ceiling}
        budget.widget.attrs["placeholder"] = organisation.budget_under_policy(organisation.hourly_line_budget)
    context = {
        "form": form,
        "token_form": token_form,
        **email_context(person),
        "tokens": person.personal_tokens.order_by("-id"),
        **notification_settings(person),
        "has_two_factor": is_mfa_enabled(person),
    }
    return render(request, "accounts/you.html", context, status=status_for_form(request))


def _form(person: Person, given: Any = None) -> YouForm:
    now = {name: getattr(person, name) for name in YouForm.base_fields}
    form = YouForm(given, initial=now | {"time_zone": person.time_zone or "UTC"})
    TimeZoneField.offer(form["time_zone"])
    if not settings.EMAIL_IS_SET_UP:
        del form.fields["notify_by_email"], form.fields["daily_digest"]
    return form


@form_page
def you(request: HttpRequest, person: Person) -> HttpResponse:
    form = _form(person)
    if request.method == "POST":
        with transaction.atomic():
            person = Person.objects.select_for_update(no_key=True).get(id=person.id)
            form, before = _form(person, request.POST), person.allowances
            if form.is_valid():
                with refusals_on(form):
                    change_settings(person=person, **form.cleaned_data)
                    messages.success(request, _("Saved."))
                    now = {name: getattr(person.allowances, name) for name in ALLOWANCES}
                    changes = {name: value for name, value in now.items() if value != getattr(before, name)}
                    _warn_of_old_limits(request, person, changes)
                    return redirect("you")
    return _render(request, person, form, TokenForm(auto_id="token_%s"))


@action
def add_token(request: HttpRequest, person: Person) -> HttpResponse:
    form = TokenForm(request.POST, auto_id="token_%s")
    if form.is_valid():
        with refusals_on(form):
            row, token = create_personal_token(person=person, **form.cleaned_data)
            return SecretPage(request, "accounts/token_added.html", {"row": row, "token": token})
    return _render(request, person, _form(person), form)


@action
def revoke_token(request: HttpRequest, person: Person, token_id: str) -> HttpResponse:
    revoke_personal_token(person=person, token_id=token_id)
    messages.success(request, _("That token no longer works."))
    return redirect("you")


def _warn_of_old_limits(request: HttpRequest, person: Person, changes: Mapping[str, object]) -> None:
    """Names the Agents that new clocks or a new budget have not reached yet."""
    now = timezone.now()
    listening = (
        Q(cap_ends_at__gt=now, silence_ends_at__gt=now),
        _("A listen that is under way keeps its old limits until it pauses: %(agents)s."),
    )
    monitored = Q(id__in=Monitor.objects.filter(deadline__gt=now).values("agent"))
    unchanged = [
        ("silence_minutes", *listening),
        ("cap_minutes", *listening),
        ("monitor_minutes", monitored, _("A Monitor that has started keeps its old deadline: %(agents)s.")),
        (
            "hourly_line_budget",
            Q(awaits_budget=True),
            _("Lines stay held until the budget prompt in the Inbox is answered: %(agents)s."),
        ),
        (
            "hourly_line_budget",
            Q(budget_lifted_until__gt=now),
            _("A budget that was lifted for 24 hours stays lifted until then: %(agents)s."),
        ),
    ]
    warnings = []
    for setting, condition, words in unchanged:
        if setting in changes:
            agents = person.agents.filter(condition, retired_at=None).order_by("name")
            if names := list(agents.values_list("name", flat=True)[: _MOST_NAMED + 1]):
                warnings.append(words % {"agents": ", ".join(names[:_MOST_NAMED] + ["…"] * (len(names) > _MOST_NAMED))})
    if changes.get("hourly_line_budget") == 0:
        warnings.append(str(_("A budget of 0 is no limit: nothing now stops a runaway loop.")))
    for warning in dict.fromkeys(warnings):
        messages.warning(request, warning)
