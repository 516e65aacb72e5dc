"""The Sign-in page's sections for the provider and for what members are required to use."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from accounts.domains import proved_domains
from accounts.models import Organisation, Person
from accounts.people import lock_organisation
from core.refusals import Refusal
from membership.admin_actions import change_policy
from membership.sign_in import providers
from membership.sign_in.requirements import keyholders
from outbox.addresses import LONGEST_URL
from web.admin.pages import Handler, Result
from web.admin.site import admin_of
from web.forms import refusals_on
from web.forms.stale import NoticesChanges
from web.forms.wording import in_plain_words
from web.membership.single_sign_on import callback_url


class ProviderForm(forms.Form):
    issuer = forms.CharField(
        label=_("Issuer"), max_length=LONGEST_URL, help_text=_("Its address, such as https://acme.okta.com.")
    )
    client_id = forms.CharField(label=_("Client ID"), max_length=255)
    secret = forms.CharField(
        label=_("Client secret"),
        max_length=1000,
        help_text=_("It is stored encrypted, and never shown again."),
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    replaces = forms.CharField(required=False, widget=forms.HiddenInput)


class RequirementsForm(NoticesChanges, forms.Form):
    require_two_factor = forms.BooleanField(
        label=_("Require two-factor"),
        help_text=_("Members who sign in with a password must turn it on before they see any page."),
        required=False,
    )
    require_sso = forms.BooleanField(
        label=_("Require single sign-on"),
        help_text=_("Members must come through the provider. Those whose email is on no proved domain are shut out."),
        required=False,
    )


def _requirements_form(organisation: Organisation, given: Any = None) -> RequirementsForm:
    return RequirementsForm(given, initial={name: getattr(organisation, name) for name in RequirementsForm.base_fields})


def context(request: HttpRequest) -> dict[str, Any]:
    organisation = admin_of(request).organisation
    provider = providers.provider_of(organisation.id)
    shown = {}
    if provider:
        shown = {"issuer": provider.issuer, "client_id": provider.client_id, "replaces": provider.public_id}
    return {
        "provider": provider,
        "provider_form": ProviderForm(initial=shown),
        "provider_links": provider.identities.filter(person__is_active=True).count() if provider else 0,
        "callback_url": callback_url(request, organisation),
        "has_proved_domain": proved_domains().filter(organisation=organisation).exists(),
        "requirements_form": _requirements_form(organisation),
        "keyholders": keyholders(organisation.id, with_two_factor=True).order_by("name"),
    }


def save(request: HttpRequest, admin: Person) -> Result:
    form = ProviderForm(request.POST)
    if form.is_valid():
        with refusals_on(form):
            providers.save_provider(by=admin, callback=callback_url(request, admin.organisation), **form.cleaned_data)
            messages.success(request, _("Single sign-on is set up. To try it, link your own account."))
            return None
    return {"provider_form": form}


def check(request: HttpRequest, admin: Person) -> None:
    try:
        providers.check_provider(by=admin, callback=callback_url(request, admin.organisation))
        messages.success(request, _("The provider answers, and did not refuse the client ID or secret."))
    except Refusal as refusal:
        messages.error(request, in_plain_words(refusal))


def remove(request: HttpRequest, admin: Person) -> None:
    try:
        providers.remove_provider(by=admin, provider_id=request.POST.get("provider", ""))
        messages.success(request, _("Single sign-on is removed."))
    except Refusal as refusal:
        messages.error(request, in_plain_words(refusal))


def require(request: HttpRequest, admin: Person) -> Result:
    with transaction.atomic():
        organisation = lock_organisation(admin.organisation_id)
        form = _requirements_form(organisation, request.POST)
        if form.is_valid():
            with refusals_on(form):
                changes = {name: form.cleaned_data[name] for name in form.changed_data}
                change_policy(organisation=organisation, by=admin, **changes)
                messages.success(request, _("Saved."))
                return None
    return {"requirements_form": form}


POSTS: list[tuple[str, Handler, str]] = [
    ("provider/", save, "save_provider"),
    ("provider/test/", check, "test_provider"),
    ("provider/remove/", remove, "remove_provider"),
    ("requirements/", require, "save_requirements"),
]
