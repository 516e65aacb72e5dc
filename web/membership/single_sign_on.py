"""To an organisation's provider and back: to sign in, to link an account, or to confirm that it is still you."""

import time

from allauth.account import app_settings
from allauth.account.authentication import get_authentication_records
from allauth.account.utils import perform_login
from csp.decorators import csp_replace
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_GET, require_http_methods

from accounts.domains import has_proved_domain_of
from accounts.models import Organisation, Person
from accounts.people import check_admin
from core.allauth_internals import record_authentication, stash_state, unstash_state
from core.origins import origin_for
from core.refusals import Refusal, status_of
from membership.sign_in.identities import Claims, admit, link_identity, try_admitting
from membership.sign_in.models import Identity, Provider
from membership.sign_in.providers import access_provider_for, provider_of
from web.forms import refusals_on
from web.membership.requirements import SSO, Lack, next_page, what_is_lacking
from web.views import posted, status_for_form


class WorkEmailForm(forms.Form):
    email = forms.EmailField(label=_("Work email"), widget=forms.EmailInput({"autocomplete": "email"}))


def callback_url(request: HttpRequest, organisation: Organisation) -> str:
    """One for each organisation, so that no provider can be handed a code that another issued."""
    return origin_for(request.get_host()) + reverse("sso_callback", args=[organisation.code])


def _is_recent(auth_time: float) -> bool:
    return bool(abs(time.time() - auth_time) < app_settings.REAUTHENTICATION_TIMEOUT)


def came_from_provider_just_now(request: HttpRequest) -> bool:
    """By when the provider last checked them, since it may pass a browser through on a session that is weeks old."""
    records = get_authentication_records(request, request.user)
    return any(each["method"] == SSO and _is_recent(each.get("auth_time", 0)) for each in records)


# Browsers apply form-action to the redirects that follow a form, and a provider may pass through any host.
@csp_replace({"form-action": None})
@require_http_methods(["GET", "HEAD", "POST"])
def begin(request: HttpRequest) -> HttpResponse:
    if isinstance(request.user, Person):
        return _begin_signed_in(request, request.user)
    form = WorkEmailForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            email = form.cleaned_data["email"]
            return _send_to(request, access_provider_for(email), email)
    context = {"form": form, "redirect_field_value": next_page(request)}
    return render(request, "account/sso.html", context, status=status_for_form(request))


def _begin_signed_in(request: HttpRequest, person: Person) -> HttpResponse:
    provider, is_linked = provider_of(person.organisation_id), Identity.objects.filter(person=person).exists()
    is_required = what_is_lacking(request, person) == Lack.PROVIDER
    if provider is None and not is_required:
        return redirect(next_page(request))
    if provider and "test" in request.POST:
        check_admin(person)
        return _send_to(request, provider, "", is_test=True)
    if provider and request.method == "POST":
        return _send_to(request, provider, person.email, is_confirming=is_linked and not is_required)
    context = {
        "is_linked": is_linked,
        "is_required": is_required,
        "can_go": provider and (is_linked or has_proved_domain_of(person.organisation_id, person.email)),
        "redirect_field_value": next_page(request),
    }
    return render(request, "account/sso_signed_in.html", context)


def _send_to(
    request: HttpRequest, provider: Provider, email: str, *, is_confirming: bool = False, is_test: bool = False
) -> HttpResponse:
    from membership.sign_in import oidc

    proofs = oidc.new_proofs()
    kept = {**proofs, "next": next_page(request), "is_confirming": is_confirming, "is_test": is_test}
    state = stash_state(request, provider_id=provider.public_id, state=kept)
    asks_again = {"prompt": "login", "max_age": "0"} if is_confirming or is_test else {}
    back = callback_url(request, provider.organisation)
    return redirect(oidc.authorization_url(provider, back, proofs, state=state, login_hint=email, **asks_again))


@require_GET
def callback(request: HttpRequest, code: str) -> HttpResponse:
    from membership.sign_in import oidc

    provider = Provider.objects.filter(organisation__code=code).select_related("organisation").first()
    state_id = request.GET.get("state", "")
    state = provider and unstash_state(request, provider_id=provider.public_id, state_id=state_id)
    try:
        if not (provider and state):
            raise Refusal("forbidden", str(_("That sign-in was used already, or took over ten minutes. Start again.")))
        if not request.GET.get("code"):
            message = _("The provider did not sign you in. Try again, or ask your admin.")
            raise Refusal("forbidden", f"{message} {oidc.explanation_in(request.GET)}".strip())
        claims = oidc.redeem(provider, callback_url(request, provider.organisation), state, request.GET["code"])
        if state.get("is_test"):
            tried = {"claims": claims, "refusal": try_admitting(provider=provider, claims=claims)}
            return render(request, "account/sso_test.html", tried)
        if state.get("is_confirming") and not _is_recent(claims.auth_time):
            message = _(
                "The provider did not confirm that you signed in just now. Sign out there, and try again. If that "
                "fails, ask your admin to have it send auth_time."
            )
            raise Refusal("forbidden", str(message))
        return _enter(request, provider, claims, state["next"])
    except Refusal as refusal:
        context = {"refusal": refusal, "next": state["next"] if state else "/"}
        return render(request, "account/sso_refused.html", context, status=status_of(refusal))


def _enter(request: HttpRequest, provider: Provider, claims: Claims, onwards: str) -> HttpResponse:
    if not isinstance(person := request.user, Person):
        identity = admit(provider=provider, claims=claims)
        record_authentication(request, identity.person, SSO, identity=identity.public_id, auth_time=claims.auth_time)
        response: HttpResponse = perform_login(request, identity.person, redirect_url=onwards)
        return response
    was_linked = Identity.objects.filter(person=person).exists()
    identity = link_identity(person=person, provider=provider, claims=claims)
    request.session.cycle_key()  # a copy of the cookie must not gain what this browser has proved
    record_authentication(request, person, SSO, identity=identity.public_id, auth_time=claims.auth_time)
    if not was_linked:
        messages.success(request, _("Your account is linked. You can now use single sign-on."))
    return redirect(onwards)
