"""The Domains section of the Sign-in page."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext_lazy as _

from accounts.models import Domain
from core.refusals import Refusal
from membership.domain_verification import claim_domain, prove_domain, remove_domain
from web.admin.site import admin_of, site
from web.forms import refusals_on
from web.membership.admin.sign_in import PAGE, show


class DomainForm(forms.Form):
    domain = forms.CharField(
        label=_("Domain"),
        max_length=253,
        help_text=_("What follows the @ in your addresses. A subdomain needs a proof of its own."),
        widget=forms.TextInput({"placeholder": "example.com", "autocapitalize": "none", "spellcheck": "false"}),
    )


def context(request: HttpRequest) -> dict[str, Any]:
    return {"claimed_domains": admin_of(request).organisation.domains.order_by("name"), "domain_form": DomainForm()}


def _add(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return redirect(PAGE)
    form = DomainForm(request.POST)
    if form.is_valid():
        with refusals_on(form):
            domain = claim_domain(by=admin_of(request), name=form.cleaned_data["domain"])
            messages.success(request, _("%(name)s is added. Now publish its TXT record.") % {"name": domain.name})
            return redirect(PAGE)
    return show(request, domain_form=form)


def _button(act: Callable[..., Domain], done: Any) -> Callable[..., HttpResponse]:
    def press(request: HttpRequest, code: str) -> HttpResponse:
        if not admin_of(request).is_admin:
            raise PermissionDenied
        if request.method == "POST":
            try:
                messages.success(request, done % {"name": act(by=admin_of(request), code=code).name})
            except Refusal as refusal:
                messages.warning(request, refusal.message)
        return redirect(PAGE)

    return site.admin_view(press)


urlpatterns = [
    path("claim/", site.admin_view(_add), name="claim_domain"),
    path("domains/<code>/check/", _button(prove_domain, _("%(name)s is proved.")), name="prove_domain"),
    path("domains/<code>/remove/", _button(remove_domain, _("%(name)s is removed.")), name="remove_domain"),
]
