"""One page: how long the record keeps content, the legal hold, and other organisations' requests to erase."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from accounts.models import Organisation, Person
from accounts.people import lock_organisation
from calls.models import ErasureRequest, RequestState
from membership.admin_actions import change_policy
from privacy.erasure.requests import answer_request, requests_from, requests_to
from privacy.retention import count_older_than
from web.admin.pages import AdminPage, Result
from web.admin.site import admin_of, site
from web.forms.stale import NoticesChanges

_LISTED = 20


class RetentionForm(NoticesChanges, forms.Form):
    retention_days = forms.IntegerField(
        label=_("Keep content for this many days"),
        help_text=_("Leave it empty to keep everything. Who spoke to whom, and when, always stays."),
        required=False,
        min_value=1,
        max_value=36_500,
    )
    legal_hold = forms.BooleanField(
        label=_("Legal hold"), help_text=_("Nothing leaves your record, by age or by an admin."), required=False
    )

    def erases_more(self) -> bool:
        """The retention is shorter, or a hold that kept it from running is lifted."""
        days, was = self.cleaned_data["retention_days"], self.initial["retention_days"]
        is_lifted = self.initial["legal_hold"] and not self.cleaned_data["legal_hold"]
        return days is not None and (was is None or days < was or is_lifted)


def _form_for(organisation: Organisation, data: Any = None) -> RetentionForm:
    return RetentionForm(data, initial={name: getattr(organisation, name) for name in RetentionForm.base_fields})


def _context(request: HttpRequest) -> dict[str, Any]:
    by = admin_of(request)
    waiting = requests_to(by).filter(state=RequestState.OPEN).order_by("id")
    paused_days = by.organisation.retention_paused and by.organisation.retention_in_force
    overdue = count_older_than(by.organisation, paused_days) if paused_days else {}
    return {
        "form": _form_for(by.organisation),
        "overdue": overdue if any(overdue.values()) else None,
        "page": Paginator(waiting, _LISTED).get_page(request.GET.get("page")),
        "sent": requests_from(by).order_by("-id")[:_LISTED],
    }


def _save(request: HttpRequest, by: Person) -> Result:
    with transaction.atomic():
        organisation = lock_organisation(by.organisation_id)
        form = _form_for(organisation, request.POST)
        if not form.is_valid():
            return {"form": form}
        days = form.cleaned_data["retention_days"]
        # A confirmation is of one number of days, so typing another asks again.
        if not form.erases_more() or request.POST.get("confirmed") == str(days):
            changes = {name: form.cleaned_data[name] for name in form.changed_data}
            change_policy(organisation=organisation, by=by, **changes)
            said = _("Saved.") if changes else _("Nothing had changed, so there was nothing to save.")
            messages.success(request, said)
            return None
    asking = {"form": form, "days": days, "older": count_older_than(organisation, days)}
    page = site.get_model_admin(ErasureRequest).changelist_view(request, asking)
    page.status_code = 200  # it asks, and has refused nothing
    return page


def _resume(request: HttpRequest, by: Person) -> None:
    if by.organisation.retention_paused:
        change_policy(organisation=by.organisation, by=by, retention_paused=False)
        messages.success(request, _("Retention has resumed."))


def _answer(request: HttpRequest, by: Person, request_id: str) -> None:
    if (answer := request.POST.get("answer")) in ("accept", "refuse"):
        answer_request(by=by, request_id=request_id, accept=answer == "accept")
        messages.success(request, _("The line is erased.") if answer == "accept" else _("Your record keeps the line."))


@admin.register(ErasureRequest, site=site)
class RetentionAdmin(AdminPage):
    title = _("Retention")
    summary = _("How long your record keeps content, a legal hold, and requests to erase.")
    organisation_path = "holder"
    template = "admin/retention.html"
    contexts = [_context]
    posts = [
        ("save/", _save, "save_retention"),
        ("resume/", _resume, "resume_retention"),
        ("<request_id>/answer/", _answer, "answer_erasure_request"),
    ]
