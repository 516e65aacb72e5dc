"""The Domains section of the Sign-in page."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from membership.domain_verification import claim_domain, prove_domain, remove_domain
from web.admin.pages import Handler, Result
from web.admin.site import admin_of
from web.forms import refusals_on


class DomainForm(forms.Form):
    domain = forms.CharField(
        label=_("Domain"),
        max_length=253,
        help_text=_("What follows the @ in your addresses. A subdomain needs a proof of its own."),
        widget=forms.TextInput({"placeholder": "example.com", "autocapitalize": "none", "spellcheck": "false"}),
    )


def context(request: HttpRequest) -> dict[str, Any]:
    return {"claimed_domains": admin_of(request).organisation.domains.order_by("name"), "domain_form": DomainForm()}


def _add(request: HttpRequest, admin: Person) -> Result:
    form = DomainForm(request.POST)
    if form.is_valid():
        with refusals_on(form):
            domain = claim_domain(by=admin, name=form.cleaned_data["domain"])
            messages.success(request, _("%(name)s is added. Now publish its TXT record.") % {"name": domain.name})
            return None
    return {"domain_form": form}


def _prove(request: HttpRequest, admin: Person, code: str) -> None:
    messages.success(request, _("%(name)s is proved.") % {"name": prove_domain(by=admin, code=code).name})


def _remove(request: HttpRequest, admin: Person, code: str) -> None:
    messages.success(request, _("%(name)s is removed.") % {"name": remove_domain(by=admin, code=code).name})


POSTS: list[tuple[str, Handler, str]] = [
    ("claim/", _add, "claim_domain"),
    ("domains/<code>/check/", _prove, "prove_domain"),
    ("domains/<code>/remove/", _remove, "remove_domain"),
]
