"""Admin's Sign-in page: domains, single sign-on, what members are required to use, and SCIM."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db import transaction
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from accounts.domains import proved_domains
from accounts.models import Domain, Organisation, Person
from accounts.people import lock_organisation
from core.refusals import Refusal
from membership.admin_actions import change_policy
from membership.domain_verification import claim_domain, prove_domain, remove_domain
from membership.scim.tokens import keep_scim_token, make_scim_token, revoke_scim_token, scim_token_of
from membership.sign_in import providers
from membership.sign_in.requirements import fallback_admins
from outbox.addresses import LONGEST_URL
from web.admin.pages import AdminPage, Result
from web.admin.site import admin_of, site
from web.errors import SCIM_PATH
from web.forms import refusals_on
from web.forms.stale import NoticesChanges
from web.forms.wording import in_plain_words
from web.membership.single_sign_on import callback_url
from web.views import SecretPage


class DomainForm(forms.Form):
    domain = forms.CharField(
        label=_("Domain"),
        max_length=253,
        help_text=_("What follows the @ in your addresses. A subdomain needs a proof of its own."),
        widget=forms.TextInput({"placeholder": "example.com", "autocapitalize": "none", "spellcheck": "false"}),
    )


def _domains_context(request: HttpRequest) -> dict[str, Any]:
    return {"claimed_domains": admin_of(request).organisation.domains.order_by("name"), "domain_form": DomainForm()}


def _claim_domain(request: HttpRequest, by: Person) -> Result:
    form = DomainForm(request.POST)
    if form.is_valid():
        with refusals_on(form):
            domain = claim_domain(by=by, name=form.cleaned_data["domain"])
            messages.success(request, _("%(name)s is added. Now publish its TXT record.") % {"name": domain.name})
            return None
    return {"domain_form": form}


def _prove_domain(request: HttpRequest, by: Person, code: str) -> None:
    messages.success(request, _("%(name)s is proved.") % {"name": prove_domain(by=by, code=code).name})


def _remove_domain(request: HttpRequest, by: Person, code: str) -> None:
    messages.success(request, _("%(name)s is removed.") % {"name": remove_domain(by=by, code=code).name})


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


def _provider_context(request: HttpRequest) -> dict[str, Any]:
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
        "fallback_admins": fallback_admins(organisation.id, with_two_factor=True).order_by("name"),
    }


def _save_provider(request: HttpRequest, by: Person) -> Result:
    form = ProviderForm(request.POST)
    if form.is_valid():
        with refusals_on(form):
            providers.save_provider(by=by, callback=callback_url(request, by.organisation), **form.cleaned_data)
            messages.success(request, _("Single sign-on is set up. To try it, link your own account."))
            return None
    return {"provider_form": form}


def _check_provider(request: HttpRequest, by: Person) -> None:
    try:
        providers.check_provider(by=by, callback=callback_url(request, by.organisation))
        messages.success(request, _("The provider answers, and did not refuse the client ID or secret."))
    except Refusal as refusal:
        messages.error(request, in_plain_words(refusal))


def _remove_provider(request: HttpRequest, by: Person) -> None:
    try:
        providers.remove_provider(by=by, provider_id=request.POST.get("provider", ""))
        messages.success(request, _("Single sign-on is removed."))
    except Refusal as refusal:
        messages.error(request, in_plain_words(refusal))


def _save_requirements(request: HttpRequest, by: Person) -> Result:
    with transaction.atomic():
        organisation = lock_organisation(by.organisation_id)
        form = _requirements_form(organisation, request.POST)
        if form.is_valid():
            with refusals_on(form):
                changes = {name: form.cleaned_data[name] for name in form.changed_data}
                change_policy(organisation=organisation, by=by, **changes)
                messages.success(request, _("Saved."))
                return None
    return {"requirements_form": form}


def _scim_context(request: HttpRequest) -> dict[str, Any]:
    return {"scim_token": scim_token_of(admin_of(request).organisation_id), "scim_url": settings.SITE_URL + SCIM_PATH}


def _make_token(request: HttpRequest, by: Person) -> Result:
    token = make_scim_token(by=by, seen=request.POST.get("seen", ""))
    shown = {**site.each_context(request), **_scim_context(request), "title": _("Your SCIM token"), "token": token}
    return SecretPage(request, "admin/scim_token.html", shown)


def _keep_token(request: HttpRequest, by: Person) -> None:
    keep_scim_token(by=by, seen=request.POST.get("seen", ""))
    messages.success(request, _("The SCIM token is kept."))


def _revoke_token(request: HttpRequest, by: Person) -> None:
    revoke_scim_token(by=by, seen=request.POST.get("seen", ""))
    messages.success(request, _("The SCIM token no longer works. Members stay as they are."))


@admin.register(Domain, site=site)
class SignInAdmin(AdminPage):
    title = _("Sign-in")
    summary = _("Your email domains, single sign-on, two-factor and SCIM.")
    template = "admin/sign_in.html"
    contexts = [_domains_context, _provider_context, _scim_context]
    posts = [
        ("claim/", _claim_domain, "claim_domain"),
        ("domains/<code>/check/", _prove_domain, "prove_domain"),
        ("domains/<code>/remove/", _remove_domain, "remove_domain"),
        ("provider/", _save_provider, "save_provider"),
        ("provider/test/", _check_provider, "test_provider"),
        ("provider/remove/", _remove_provider, "remove_provider"),
        ("requirements/", _save_requirements, "save_requirements"),
        ("scim/token/", _make_token, "make_scim_token"),
        ("scim/keep/", _keep_token, "keep_scim_token"),
        ("scim/revoke/", _revoke_token, "revoke_scim_token"),
    ]
