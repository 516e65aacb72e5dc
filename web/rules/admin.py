from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from switchboard_operator.consent_rules import add_rule, remove_rule
from switchboard_operator.models import Effect, Rule
from switchboard_operator.rules.evaluation import stored_rules
from switchboard_operator.rules.sentences import sentence
from switchboard_operator.rules.storage import draft_rule, is_stored
from web.admin.actions import Action
from web.admin.columns import moment
from web.admin.site import Scoped, admin_of, site
from web.forms import refusals_on
from web.rules.forms import RuleForm


class OrganisationRuleForm(forms.ModelForm, RuleForm):  # type: ignore[type-arg]
    by: Person

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if "who" in self.fields:  # a stored rule is only shown
            self.offer_parties_of(self.by)
            self.fields["effect"].choices = [(Effect.ASK, _("Ask its owner")), (Effect.DENY, _("Never"))]  # type: ignore[attr-defined]

    def clean(self) -> None:
        with refusals_on(self):
            if not self.errors:
                self.cleaned_data["rule"] = self.rule()
                if is_stored(self.by.organisation, draft_rule(self.by, self.by.organisation, **self.rule())):
                    raise forms.ValidationError(_("That rule is there already."))

    def _post_clean(self) -> None:
        """`add_rule` makes the row, so none is built from these fields."""


@admin.register(Rule, site=site)
class RuleAdmin(Scoped):
    title = _("Rules")
    summary = _("What every member's Agents must ask about, or never do. Each rule is worded as a member reads it.")
    add_label = _("New rule")
    form = OrganisationRuleForm
    list_display = ["text", "added"]
    list_display_links = None
    actions = ["remove"]
    added = moment("created_at", _("added"))
    remove = Action(
        label=_("Remove"),
        warning=_("They stop binding your members at once."),
        done=_("Removed: %(names)s"),
        act=lambda rule, by: bool(remove_rule(by=by, author=by.organisation, rule_id=rule.public_id)),
        why_not=lambda rule: None,
    )

    @admin.display(description=_("rule"))
    def text(self, rule: Rule) -> str:
        return sentence(rule)

    def name_in_full(self, row: Rule) -> str:
        return sentence(row)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Rule]:
        return stored_rules(admin_of(request).organisation)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return ["text"] if obj else list(RuleForm.base_fields)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_module_permission(request)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, obj, change, **kwargs)  # a new class each time
        form.by = admin_of(request)
        return form

    def save_model(self, request: HttpRequest, obj: Rule, form: Any, change: bool) -> None:
        by = admin_of(request)
        obj.pk = add_rule(by=by, author=by.organisation, **form.cleaned_data["rule"]).pk
        obj.refresh_from_db()
