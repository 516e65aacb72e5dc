"""The Services section of the Partners page."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext_lazy as _

from accounts.models import ExternalCalls
from core import limits
from core.refusals import Refusal
from federation.services import registration
from outbox.addresses import LONGEST_URL
from web.admin.site import admin_of, site
from web.federation.admin import PAGE, show
from web.forms import refusals_on


class ServiceForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=limits.NAME, help_text=_("Your Agents call it by this."))
    card_url = forms.CharField(
        label=_("Address of its card"),
        max_length=LONGEST_URL,
        help_text=_("Or the address above .well-known/agent-card.json."),
        widget=forms.URLInput({"placeholder": "https://agent.example.com/"}),
    )
    token = forms.CharField(
        label=_("Token"),
        required=False,
        help_text=_("If it needs one. It is stored encrypted, and never shown again."),
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )


def context(request: HttpRequest) -> dict[str, Any]:
    admin = admin_of(request)
    services = [
        {"service": each, "host": registration.host_of(each), "attempts": registration.attempts_of(each)}
        for each in registration.services_of(admin)
    ]
    return {
        "services": services,
        "services_are_barred": admin.organisation.external_calls != ExternalCalls.ANYONE,
        "service_form": ServiceForm(auto_id="service_%s"),
    }


def _add(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return redirect(PAGE)
    form = ServiceForm(request.POST, auto_id="service_%s")
    if form.is_valid():
        with refusals_on(form):
            service = registration.register_service(by=admin_of(request), **form.cleaned_data)
            messages.success(
                request, _("%(name)s is registered, and in your Agents' directory.") % {"name": service.name}
            )
            return redirect(PAGE)
    return show(request, service_form=form)


def _delete(request: HttpRequest, service_id: str) -> HttpResponse:
    if not admin_of(request).is_admin:
        raise PermissionDenied
    if request.method == "POST":
        try:
            service = registration.delete_service(by=admin_of(request), service_id=service_id)
            messages.success(request, _("%(name)s is removed.") % {"name": service.name})
        except Refusal as refusal:
            messages.warning(request, refusal.message)
    return redirect(PAGE)


urlpatterns = [
    path("services/add/", site.admin_view(_add), name="register_service"),
    path("services/<service_id>/unregister/", site.admin_view(_delete), name="delete_service"),
]
