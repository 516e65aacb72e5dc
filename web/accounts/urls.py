"""allauth's routes, behind the few that we answer differently."""

from collections.abc import Callable

from allauth.account.views import PasswordChangeView, PasswordSetView
from allauth.mfa.recovery_codes.views import view_recovery_codes
from allauth.mfa.totp.views import activate_totp, deactivate_totp
from allauth.mfa.utils import is_mfa_enabled
from django.db import transaction
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import include, path, re_path, reverse_lazy
from django.views.generic import RedirectView

from accounts.models import Person
from accounts.people import lock_organisation
from web.accounts.password_reset import ResetOrFree
from web.membership import requirements, single_sign_on

View = Callable[[HttpRequest], HttpResponseBase]


def _while_two_factor(view: View, *, is_on: bool, otherwise: str) -> View:
    """From an old tab or the Back button, allauth would give a 404, or offer to turn off what was just turned on."""

    def run(request: HttpRequest) -> HttpResponseBase:
        if request.user.is_authenticated and is_mfa_enabled(request.user) != is_on:
            return redirect(otherwise)
        return view(request)

    return run


def _turn_off_two_factor(request: HttpRequest) -> HttpResponseBase:
    """Under the organisation's lock, or its last two keyholders could both do it at once."""
    with transaction.atomic():
        if request.method == "POST" and isinstance(request.user, Person):
            lock_organisation(request.user.organisation_id)
        return _while_two_factor(deactivate_totp, is_on=True, otherwise="mfa_index")(request)


urlpatterns = [
    # Addresses are verified and changed in Settings, and no codes are sent by email.
    re_path(r"^(?:email/$|confirm-email/|reauthenticate/code/|login/code/)", RedirectView.as_view(url="/settings/")),
    path("password/change/", PasswordChangeView.as_view(success_url=reverse_lazy("you"))),
    re_path(r"^password/reset/key/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>.+)/$", ResetOrFree.as_view()),
    path(
        "2fa/totp/activate/",
        _while_two_factor(activate_totp, is_on=False, otherwise="mfa_view_recovery_codes"),
        name="mfa_activate_totp",
    ),
    path("2fa/totp/deactivate/", _turn_off_two_factor),
    path("2fa/recovery-codes/", _while_two_factor(view_recovery_codes, is_on=True, otherwise="mfa_index")),
    path("password/set/", PasswordSetView.as_view(success_url=reverse_lazy("you"))),
    path("2fa/required/", requirements.two_factor_required, name="two_factor_required"),
    path("sso/", single_sign_on.begin, name="sso"),
    path("sso/<slug:code>/callback/", single_sign_on.callback, name="sso_callback"),
    path("", include("allauth.urls")),
]
