"""Where two-factor differs from allauth's."""

from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.recovery_codes.views import view_recovery_codes
from allauth.mfa.totp.views import activate_totp, deactivate_totp
from allauth.mfa.utils import is_mfa_enabled
from django.db import transaction
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from accounts.people import lock_organisation
from core.keys import TWO_FACTOR
from core.secrets import decrypt, encrypt
from web.views import View


class TwoFactorAdapter(DefaultMFAAdapter):  # type: ignore[misc]
    """allauth would keep authenticator secrets in clear."""

    error_messages = DefaultMFAAdapter.error_messages | {
        "incorrect_code": _("That code is wrong, or has been used. Try the next one that your app shows."),
        "cannot_generate_recovery_codes": _("Recovery codes come with two-factor. Turn that on first."),
    }

    def encrypt(self, text: str) -> str:
        return encrypt(text, TWO_FACTOR)

    def decrypt(self, encrypted_text: str) -> str:
        return decrypt(encrypted_text, TWO_FACTOR)


def _only_while(view: View, *, is_on: bool, otherwise: str) -> View:
    """From an old tab or the Back button, allauth would give a 404, or offer to turn off what was just turned on."""

    def run(request: HttpRequest) -> HttpResponseBase:
        if request.user.is_authenticated and is_mfa_enabled(request.user) != is_on:
            return redirect(otherwise)
        return view(request)

    return run


turn_on = _only_while(activate_totp, is_on=False, otherwise="mfa_view_recovery_codes")
recovery_codes = _only_while(view_recovery_codes, is_on=True, otherwise="mfa_index")


@transaction.atomic
def turn_off(request: HttpRequest) -> HttpResponseBase:
    """Under the organisation's lock, or its last two admins with two-factor could both do it at once."""
    if request.method == "POST" and isinstance(request.user, Person):
        lock_organisation(request.user.organisation_id)
    return _only_while(deactivate_totp, is_on=True, otherwise="mfa_index")(request)
