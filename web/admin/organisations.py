"""Policy and members."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from accounts.models import ALLOWANCES, Organisation, Person, Role
from accounts.people import clean_name
from calls.models import Party
from switchboard_operator.governing import change_policy, change_role, check_an_admin_stays, off_board
from web.admin.scoping import Scoped, admin_of, confirmed, site
from web.forms import refusals_on


class OrganisationForm(forms.ModelForm):  # type: ignore[type-arg]
    def clean(self) -> None:
        with refusals_on(self):
            clean_name("name", self.cleaned_data.get("name", "unchanged"))


@admin.register(Organisation, site=site)
class OrganisationAdmin(Scoped):
    """The one model that a superuser sees across tenants: settings and counts, and no content."""

    organisation_path = "id"
    form = OrganisationForm
    list_display = ["name", "code", "external_calls", "members", "agents", "calls", "lines_said", "created_at"]
    search_fields = ["name", "code"]
    ordering = ["name"]
    readonly_fields = ["code", "members", "agents", "calls", "lines_said"]
    fieldsets = [
        (None, {"fields": ["name", "code", "external_calls"]}),
        (_("Defaults, which each member may change for themselves"), {"fields": list(ALLOWANCES)}),
        (_("Usage"), {"fields": ["members", "agents", "calls", "lines_said"]}),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Organisation]:
        return (
            Organisation.objects.order_by("name") if admin_of(request).is_superuser else super().get_queryset(request)
        )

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


@admin.register(Person, site=site)
class MemberAdmin(Scoped):
    form = MemberForm
    list_display = ["name", "email", "role", "is_active", "joined_at"]
    list_filter = ["role", "is_active"]
    search_fields = ["name", "email"]
    ordering = ["-is_active", "name"]
    fields = ["name", "email", "role", "is_active", "joined_at", "last_login"]
    readonly_fields = ["name", "email", "is_active", "joined_at", "last_login"]
    actions = ["off_board"]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request) and (obj is None or obj.is_active)

    def save_model(self, request: HttpRequest, obj: Person, form: Any, change: bool) -> None:
        change_role(person=obj, role=form.cleaned_data["role"], by=admin_of(request))

    @admin.action(description=_("Off-board"))
    def off_board(self, request: HttpRequest, people: QuerySet[Person]) -> HttpResponse | None:
        warning = _(
            "They are signed out for good. Their Apps, tokens, prompts and contacts end, and their Agents leave their "
            "calls and retire. Their records stay. This cannot be undone."
        )
        return confirmed(
            self,
            request,
            people,
            _("Off-board"),
            warning,
            lambda each: off_board(person=each, by=admin_of(request)),
            check_an_admin_stays,
        )
