"""Policy and members."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Q, QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.models import ALLOWANCES, Organisation, Person, Role
from accounts.people import clean_name
from calls.models import Party
from membership.admin_actions import change_policy, change_role, check_an_admin_stays, off_board
from membership.deactivation import deactivate, reactivate
from web.admin.actions import Action
from web.admin.columns import States, badge, moment
from web.admin.site import Scoped, admin_of, site
from web.forms import refusals_on
from web.membership.admin import member_sign_in
from web.membership.admin.defaults import exceptions_to_new_defaults
from web.membership.admin.patterns import PatternsField
from web.privacy.leaving_admin import ERASE, leaving_urls

_POLICY = ("review_outgoing", "max_hourly_line_budget", "patterns", "hold_uninspected_files")


class OrganisationForm(forms.ModelForm):  # type: ignore[type-arg]
    patterns = PatternsField(
        label=_("Patterns to hold"),
        required=False,
        help_text=_(
            "One on each line: a name, a colon, and a regular expression in RE2's syntax. A line or text file that "
            "matches is held for its owner, as a secret is."
        ),
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if self.is_bound and "review_outgoing" not in self.data:  # a form from before these existed leaves them alone
            for name in _POLICY:
                self.fields[name].disabled = True

    def clean(self) -> None:
        with refusals_on(self):
            clean_name("name", self.cleaned_data.get("name", "unchanged"))


@admin.register(Organisation, site=site)
class OrganisationAdmin(Scoped):
    """The one model that a superuser sees across tenants: settings and counts, and no content."""

    title = _("Organisation")
    summary = _("Calls with outsiders, default clocks and budget, policy, and usage.")
    organisation_path = "id"
    form = OrganisationForm
    change_form_template = "admin/organisation.html"
    list_display = ["name", "code", "external_calls", "members", "agents", "calls", "lines_said", "founded"]
    search_fields = ["name", "code"]
    ordering = ["name"]
    readonly_fields = ["code", "members", "agents", "calls", "lines_said"]
    fieldsets = [
        (None, {"fields": ["name", "code", "external_calls"]}),
        (_("Defaults, which each member may change for themselves"), {"fields": list(ALLOWANCES)}),
        (
            _("Policy, which members cannot loosen"),
            {"fields": _POLICY},
        ),
        (_("Usage"), {"fields": ["members", "agents", "calls", "lines_said"]}),
    ]
    labels = {
        "silence_minutes": _("Longest silence, in minutes"),
        "cap_minutes": _("Longest listen, in minutes"),
    }
    help_texts = {
        "name": _("People in other organisations see it when your Agents ring theirs."),
        "code": _("It is in each of your Agents' addresses. It lets nobody in, and cannot be changed."),
        "external_calls": _("It applies in both directions, and to calls that are already open."),
        "silence_minutes": _("Listening pauses after this long with no line."),
        "cap_minutes": _("Listening pauses after this long in any case."),
        "monitor_minutes": _("A Monitor stops this long after it first starts."),
        "hourly_line_budget": _("Past it, an Agent's lines are held for its owner. 0 means no limit."),
        "review_outgoing": _("Such lines wait for their Agent's owner, on calls that are already open too."),
        "max_hourly_line_budget": _("In lines an hour, for each Agent. Leave it empty for no ceiling."),
        "hold_uninspected_files": _("A picture, a PDF or another compressed file then waits for its owner."),
    }

    founded = moment("created_at", _("founded"))

    def get_urls(self) -> list[URLPattern]:
        return [*leaving_urls(), *super().get_urls()]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Organisation]:
        everyone = Organisation.objects.filter(deletion=None, home=None).order_by("name")
        return everyone if admin_of(request).is_superuser else super().get_queryset(request)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return site.has_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if admin_of(request).is_superuser:
            return super().changelist_view(request, extra_context)
        return redirect("admin:accounts_organisation_change", admin_of(request).organisation_id)

    def save_model(self, request: HttpRequest, obj: Organisation, form: Any, change: bool) -> None:
        change_policy(
            organisation=obj, by=admin_of(request), **{name: form.cleaned_data[name] for name in form.changed_data}
        )

    def what_was_saved(self, request: HttpRequest, form: Any) -> list[str]:
        organisation, changed = form.instance, form.changed_data
        said = super().what_was_saved(request, form)
        if "hourly_line_budget" in changed and not organisation.budget_under_policy(organisation.hourly_line_budget):
            said.append(gettext("A budget of 0 means no limit: Agents may now say any number of lines."))
        return [*said, *exceptions_to_new_defaults(organisation, changed)]

    @admin.display(description=_("members"))
    def members(self, organisation: Organisation) -> int:
        return organisation.people.filter(is_active=True).count()

    @admin.display(description=_("Agents"))
    def agents(self, organisation: Organisation) -> int:
        return organisation.agents.filter(retired_at=None).count()

    @admin.display(description=_("calls"))
    def calls(self, organisation: Organisation) -> int:
        return Party.objects.filter(agent__organisation=organisation).values("call").distinct().count()

    @admin.display(description=_("lines said"))
    def lines_said(self, organisation: Organisation) -> int:
        return (
            Party.objects.filter(agent__organisation=organisation, is_latest=True).aggregate(said=Sum("lines_said"))[
                "said"
            ]
            or 0
        )


class MemberForm(forms.ModelForm):  # type: ignore[type-arg]
    def clean(self) -> None:
        if self.cleaned_data.get("role") != Role.ADMIN:
            with refusals_on(self):
                check_an_admin_stays([self.instance])


class MemberStates(States):
    states = {
        "active": (_("Active"), Q(is_active=True)),
        "deactivated": (_("Deactivated"), Q(is_deactivated=True)),
        "off-boarded": (_("Off-boarded"), Q(is_active=False, is_deactivated=False)),
    }


def _why_not_deactivate(person: Person) -> Any:
    if person.is_off_boarded:
        return _("%(name)s was off-boarded already.")
    return _("%(name)s was deactivated already.") if person.deactivated_by_admin else None


def _why_not_reactivate(person: Person) -> Any:
    if person.is_off_boarded:
        return _("%(name)s was off-boarded. To bring them back, invite them again.")
    return _("%(name)s is active already.") if person.is_active else None


@admin.register(Person, site=site)
class MemberAdmin(Scoped):
    title = _("Members")
    summary = _("Change a role, or deactivate or off-board someone.")
    form = MemberForm
    list_display = ["name", "address", "role", "state", "joined"]
    list_filter = ["role", MemberStates]
    search_fields = ["name", "email"]
    ordering = ["-is_active", "-is_deactivated", "name"]
    fields = ["address", "state", "joined", "signed_in", "role"]
    readonly_fields = ["address", "state", "joined", "signed_in"]
    help_texts = {
        "role": _(
            "A member runs their own Agents. An auditor also reads the organisation's record. An admin also manages "
            "members, policy and projects. Leaving the admin role ends the invitations that they made."
        )
    }
    actions = ["reset_two_factor", "unlink_sso", "deactivate", "reactivate", "off_board", "erase"]
    reset_two_factor = member_sign_in.reset_two_factor
    unlink_sso = member_sign_in.unlink_sso

    joined = moment("joined_at", _("joined"))
    signed_in = moment("last_login", _("last signed in"))
    deactivate = Action(
        label=_("Deactivate"),
        warning=_(
            "They are signed out, their Apps, tokens and webhooks stop, and their Agents leave their calls and are "
            "suspended. You can reactivate them later."
        ),
        done=_("Deactivated: %(names)s."),
        act=lambda person, by: deactivate(person=person, by=by),
        why_not=_why_not_deactivate,
        check=check_an_admin_stays,
    )
    reactivate = Action(
        label=_("Reactivate"),
        warning=_(
            "They can sign in again, and their Apps, tokens, webhooks and Agents work again. An Agent that an admin "
            "suspended stays so."
        ),
        done=_("Reactivated: %(names)s."),
        act=lambda person, by: reactivate(person=person, by=by),
        why_not=_why_not_reactivate,
        is_dangerous=False,
    )
    off_board = Action(
        label=_("Off-board"),
        warning=_(
            "They are signed out for good. Their Apps, tokens, prompts and contacts end, and their Agents leave their "
            "calls and retire. Their records stay. This cannot be undone."
        ),
        done=_("Off-boarded: %(names)s."),
        act=lambda person, by: off_board(person=person, by=by),
        why_not=lambda person: _("%(name)s was off-boarded already.") if person.is_off_boarded else None,
        check=check_an_admin_stays,
    )
    erase = ERASE

    def name_in_full(self, row: Person) -> str:
        return f"{row.name} ({row.email_as_used})"

    @admin.display(description=_("email"), ordering="email")
    def address(self, person: Person) -> str:
        return person.email_as_used

    @admin.display(description=_("state"))
    def state(self, person: Person) -> str:
        if person.is_deactivated:
            return badge(_("Deactivated"), "warn")
        if person.is_erased:
            return badge(_("Erased"))
        return badge(_("Active"), "good") if person.is_active else badge(_("Off-boarded"))

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request) and (obj is None or not obj.is_off_boarded)

    def save_model(self, request: HttpRequest, obj: Person, form: Any, change: bool) -> None:
        change_role(person=obj, role=form.cleaned_data["role"], by=admin_of(request))

    def what_was_saved(self, request: HttpRequest, form: Any) -> list[str]:
        facts = {"name": self.name_in_full(form.instance), "role": form.instance.get_role_display()}
        return [gettext("The role of %(name)s is now: %(role)s.") % facts]
