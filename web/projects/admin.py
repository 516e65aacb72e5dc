import re
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import AutocompleteMixin
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from core.inspection import check_label
from core.refusals import Refusal
from projects.models import Member, Project
from projects.projects import check_passage, clean_project_name, record_decision, save_project, set_members
from web.admin.columns import moment
from web.admin.site import Scoped, admin_of, site
from web.forms import Paragraphs, refusals_on


class ProjectForm(forms.ModelForm):  # type: ignore[type-arg]
    organisation_id: int

    plan = Paragraphs(
        label=_("Plan"), rows=8, required=False, help_text=_("What is to be done. The project's Agents can read it.")
    )
    policies = Paragraphs(
        label=_("Policies"),
        rows=6,
        required=False,
        help_text=_("Rules that the project's Agents can read. Every version is kept."),
    )
    decision = Paragraphs(
        label=_("Record a decision"), rows=2, required=False, help_text=_("It cannot be changed afterwards.")
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.instance.organisation_id = self.organisation_id
        self.initial["policies"] = self.instance.policies if self.instance.pk else ""

    def clean(self) -> None:
        for name, value in list(self.cleaned_data.items()):
            with refusals_on(self):
                if name == "name":
                    clean_project_name(self.instance, value)
                elif isinstance(value, str):
                    check_passage(name, value)


class MemberForm(forms.ModelForm):  # type: ignore[type-arg]
    def clean(self) -> None:
        super().clean()
        with refusals_on(self):
            check_label("role", self.cleaned_data.get("role", ""))


class MemberFormSet(forms.BaseInlineFormSet):  # type: ignore[type-arg]
    def initial_form_count(self) -> int:
        """Django trusts the hidden id of each existing row, and fails on one that is not on this project."""
        count = super().initial_form_count()
        if self.is_bound:
            ids = {str(member.id) for member in self.get_queryset()}
            if count < 0 or not all(self.data.get(f"{self.add_prefix(row)}-id") in ids for row in range(count)):
                raise Refusal("conflict", str(_("This project's Agents have changed. Load its page again.")))
        return count


class _SkipsBadIds(AutocompleteMixin):
    def optgroups(self, name: str, value: Any, attrs: Any = None) -> Any:
        """Django looks up what was chosen to show a refused form again, and fails on what cannot be an id."""
        return super().optgroups(name, [each for each in value if re.fullmatch(r"[0-9]{1,18}", str(each))], attrs)


class AgentSelect(_SkipsBadIds, forms.Select):
    pass


class LeadsSelect(_SkipsBadIds, forms.SelectMultiple):
    pass


class MemberInline(admin.TabularInline):  # type: ignore[type-arg]
    model = Member
    form = MemberForm
    formset = MemberFormSet
    autocomplete_fields = ["agent"]
    extra = 1
    template = "admin/project_agents.html"

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        agents, widget = admin_of(request).organisation.agents.all(), AgentSelect(db_field, site)
        return super().formfield_for_foreignkey(db_field, request, queryset=agents, widget=widget, **kwargs)

    def _is_admin(self, request: HttpRequest, obj: Any = None) -> bool:
        return admin_of(request).is_admin

    has_view_permission = has_add_permission = has_change_permission = has_delete_permission = _is_admin


@admin.register(Project, site=site)
class ProjectAdmin(Scoped):
    title = _("Projects")
    summary = _("Plans, policies, decisions and each Agent's role.")
    add_label = _("New project")
    form = ProjectForm
    help_texts = {"name": _("Agents ask for the project by this name.")}
    fields = ["name", "plan", "policies", "decision", "leads", "archived"]
    autocomplete_fields = ["leads"]
    inlines = [MemberInline]
    list_display = ["name", "created"]
    search_fields = ["name"]
    ordering = ["name"]

    created = moment("created_at", _("created"))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_module_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        members, widget = admin_of(request).organisation.people.all(), LeadsSelect(db_field, site)
        field: Any = super().formfield_for_manytomany(db_field, request, queryset=members, widget=widget, **kwargs)
        field.help_text = db_field.help_text  # without Django's "Hold down Control", which is for a plain list
        return field

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, obj, change, **kwargs)  # a new class each time
        form.organisation_id = admin_of(request).organisation_id
        return form

    def save_model(self, request: HttpRequest, obj: Project, form: Any, change: bool) -> None:
        given, by = form.cleaned_data, admin_of(request)
        save_project(
            by=by,
            project=obj,
            name=given["name"],
            plan=given["plan"],
            policies=given["policies"],
            archived=given["archived"],
            leads=[lead.email for lead in given["leads"]],
        )
        # Back shows the form as it was typed, and saving that again must not record its decision twice.
        recorded = obj.decisions.filter(by=by, text=given["decision"], at__gt=timezone.now() - timedelta(hours=1))
        if given["decision"].strip() and not recorded.exists():
            record_decision(by=by, project=obj, text=given["decision"])

    def save_formset(self, request: HttpRequest, form: Any, formset: Any, change: bool) -> None:
        """As one list. Saved row by row, two Agents that swap rows would for a moment be on the project twice."""
        formset.save(commit=False)  # writes nothing, and tells the history what changed
        shown = [row.initial["agent"] for row in formset.initial_forms]
        roles = dict(form.instance.members.exclude(agent__in=shown).values_list("agent__address", "role"))
        kept = [row.cleaned_data for row in formset.forms if row.cleaned_data and not row.cleaned_data["DELETE"]]
        roles |= {row["agent"].address: row["role"] for row in kept}
        set_members(by=admin_of(request), project=form.instance, members=list(roles.items()))
