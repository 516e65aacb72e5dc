"""An organisation's settings, policy and usage in admin."""

from collections.abc import Collection, Iterator
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Q, QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils import timezone
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from accounts.models import ALLOWANCES, Organisation
from accounts.people import clean_name
from calls.models import Party
from core.inspection.patterns import MOST_PATTERNS, check_patterns
from core.refusals import Refusal
from core.sizes import Json
from membership.admin_actions import change_policy
from switchboard_operator.rules.settings import REVIEW_OUTGOING, ReviewOutgoing
from web.admin.columns import moment
from web.admin.site import Scoped, admin_of, site
from web.forms import refusals_on
from web.forms.wording import in_plain_words
from web.privacy.leaving_admin import leaving_urls

_POLICY = ("review_outgoing", "max_hourly_line_budget", "patterns", "hold_uninspected_files")


def _as_text(patterns: list[Json] | None) -> str:
    # The API allows a colon in a name, and a line break or an outer space in a regex, which a line here cannot hold.
    return "\n".join(f"{each['name'].replace(':', '')}: {_on_one_line(each['regex'])}" for each in patterns or [])


def _on_one_line(regex: str) -> str:
    regex = regex.replace("\n", r"\n").replace("\r", r"\r")
    return regex if regex == regex.strip() else f"(?:{regex})"


class PatternsField(forms.Field):
    """One on each line, as `name: regex`."""

    widget = forms.Textarea({"rows": 4, "spellcheck": "false", "placeholder": _("a customer number: CUST-[0-9]+")})

    def prepare_value(self, value: Any) -> str:
        return value if isinstance(value, str) else _as_text(value)

    def has_changed(self, initial: Any, data: Any) -> bool:
        return not self.disabled and _as_text(initial) != (data or "").strip().replace("\r\n", "\n")

    def to_python(self, value: Any) -> list[Json] | None:
        patterns: list[Json] = []
        for number, line in enumerate(self.prepare_value(value).split("\n"), 1):
            if len(patterns) > MOST_PATTERNS:
                break  # enough to be refused
            name, colon, regex = line.partition(":")
            if colon:
                patterns.append({"name": " ".join(name.split()), "regex": regex.strip()})
            elif line.strip():
                problem = gettext("Line %(number)d has no colon. Write a name, a colon, and then the pattern.")
                raise forms.ValidationError(problem % {"number": number})
        try:
            check_patterns(patterns)
        except Refusal as refusal:
            raise forms.ValidationError(in_plain_words(refusal, beside="patterns")) from None
        return patterns or None


class OrganisationForm(forms.ModelForm):  # type: ignore[type-arg]
    patterns = PatternsField(
        label=_("Patterns to hold"),
        required=False,
        help_text=_(
            "One on each line: a name, a colon, and a regular expression in RE2's syntax. A line or text file that "
            "matches is held for its owner, as a secret is."
        ),
    )

    review_outgoing = forms.ChoiceField(
        label=_("Owners review what Agents say"),
        choices=ReviewOutgoing.choices,
        help_text=_("Such lines wait for their Agent's owner, on calls that are already open too."),
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.initial["review_outgoing"] = REVIEW_OUTGOING.read(self.instance)
        if self.is_bound and "review_outgoing" not in self.data:  # a POST without these must not clear them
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
        (_("Policy, which members cannot loosen"), {"fields": _POLICY}),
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
        return [*said, *_exceptions_to_new_defaults(organisation, changed)]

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
        stays = Party.objects.filter(agent__organisation=organisation, is_latest=True)
        return stays.aggregate(said=Sum("lines_said"))["said"] or 0


def _exceptions_to_new_defaults(organisation: Organisation, changed: Collection[str]) -> Iterator[str]:
    """Whom a change to the default clocks and budget does not reach, or not yet."""
    now = timezone.now()

    def following(names: Collection[str], **state: object) -> int:
        """The Agents in this state whose owners use one of these defaults, if it has changed."""
        uses = [(f"owner__{name}", None) for name in names if name in changed]
        agents = organisation.agents.filter(Q(*uses, _connector=Q.OR), retired_at=None, suspended_at=None, **state)
        return agents.count() if uses else 0

    if count := following(["silence_minutes", "cap_minutes"], cap_ends_at__gt=now, silence_ends_at__gt=now):
        yield ngettext(
            "%(count)s Agent is listening now, and keeps the old limit until it next starts listening.",
            "%(count)s Agents are listening now, and keep the old limit until they next start listening.",
            count,
        ) % {"count": count}
    if count := following(["monitor_minutes"], monitor__deadline__gt=now):
        yield ngettext(
            "%(count)s Monitor has started already, and keeps its deadline.",
            "%(count)s Monitors have started already, and keep their deadlines.",
            count,
        ) % {"count": count}
    if count := following(["hourly_line_budget"], awaits_budget=True):
        yield ngettext(
            "%(count)s Agent is held at the old budget until its owner answers in their Inbox.",
            "%(count)s Agents are held at the old budget until their owners answer in their Inbox.",
            count,
        ) % {"count": count}
    own = [(f"{name}__isnull", False) for name in ALLOWANCES if name in changed]
    if own and (count := organisation.people.filter(Q(*own, _connector=Q.OR), is_active=True).count()):
        yield ngettext(
            "%(count)s member has set their own value, which stays.",
            "%(count)s members have set their own values, which stay.",
            count,
        ) % {"count": count}
