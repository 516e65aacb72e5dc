"""One page: how long the record keeps content, the legal hold, and other organisations' requests to erase."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext_lazy as _

from accounts.models import Organisation
from calls.models import ErasureRequest, RequestState
from core.refusals import Refusal
from membership.admin_actions import change_policy
from privacy.erasure.requests import answer_request, requests_from, requests_to
from privacy.retention import count_older_than
from web.admin.site import Scoped, admin_of, site
from web.forms.stale import NoticesChanges

_PAGE = "admin:calls_erasurerequest_changelist"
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


@admin.register(ErasureRequest, site=site)
class RetentionAdmin(Scoped):
    title = _("Retention")
    summary = _("How long your record keeps content, a legal hold, and requests to erase.")
    organisation_path = "holder"

    def get_urls(self) -> list[URLPattern]:
        return [
            path("", site.admin_view(self.changelist_view), name="calls_erasurerequest_changelist"),
            path("save/", site.admin_view(self.save), name="save_retention"),
            path("resume/", site.admin_view(self.resume), name="resume_retention"),
            path("<request_id>/answer/", site.admin_view(self.answer), name="answer_erasure_request"),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return self._show(request, _form_for(admin_of(request).organisation))

    def save(self, request: HttpRequest) -> HttpResponse:
        if request.method != "POST" or not self.has_module_permission(request):
            return self.changelist_view(request)
        by = admin_of(request)
        with transaction.atomic():
            organisation = Organisation.objects.select_for_update(no_key=True).get(id=by.organisation_id)
            form = _form_for(organisation, request.POST)
            days = form.cleaned_data["retention_days"] if form.is_valid() else None
            # A confirmation is of one number of days, so typing another asks again.
            if form.is_valid() and (not form.erases_more() or request.POST.get("confirmed") == str(days)):
                changes = {name: form.cleaned_data[name] for name in form.changed_data}
                change_policy(organisation=organisation, by=by, **changes)
                messages.success(
                    request, _("Saved.") if changes else _("Nothing had changed, so there was nothing to save.")
                )
                return redirect(_PAGE)
        if days is None:
            return self._show(request, form, status=400)
        return self._show(request, form, days=days, older=count_older_than(organisation, days))

    def resume(self, request: HttpRequest) -> HttpResponse:
        by = admin_of(request)
        if request.method == "POST" and by.organisation.retention_paused:
            change_policy(organisation=by.organisation, by=by, retention_paused=False)
            messages.success(request, _("Retention has resumed."))
        return redirect(_PAGE)

    def answer(self, request: HttpRequest, request_id: str) -> HttpResponse:
        if request.method == "POST" and (answer := request.POST.get("answer")) in ("accept", "refuse"):
            try:
                answer_request(by=admin_of(request), request_id=request_id, accept=answer == "accept")
                messages.success(
                    request, _("The line is erased.") if answer == "accept" else _("Your record keeps the line.")
                )
            except Refusal as refusal:
                messages.warning(request, refusal.message)
        return redirect(_PAGE)

    def _show(self, request: HttpRequest, form: RetentionForm, status: int = 200, **asking: Any) -> HttpResponse:
        if not self.has_module_permission(request):
            raise PermissionDenied
        by = admin_of(request)
        waiting = requests_to(by).filter(state=RequestState.OPEN).order_by("id")
        paused_days = by.organisation.retention_paused and by.organisation.retention_in_force
        overdue = count_older_than(by.organisation, paused_days) if paused_days else {}
        context = {
            **site.each_context(request),
            "title": self.title,
            "form": form,
            "overdue": overdue if any(overdue.values()) else None,
            "page": Paginator(waiting, _LISTED).get_page(request.GET.get("page")),
            "sent": requests_from(by).order_by("-id")[:_LISTED],
            **asking,
        }
        return TemplateResponse(request, "admin/retention.html", context, status=status)
