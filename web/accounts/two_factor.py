"""Where two-factor differs from allauth's."""

from typing import Any

from allauth.mfa import signals
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.views import view_recovery_codes
from allauth.mfa.totp.views import activate_totp, deactivate_totp
from allauth.mfa.utils import is_mfa_enabled
from django.contrib import messages
from django.db import transaction
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from accounts.events import record_act
from accounts.models import Person
from accounts.people import lock_organisation
from core.allauth_internals import record_authentication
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


# allauth's views make these changes, so its signals put them on the record.
@receiver(signals.authenticator_added)
def _turned_on(request: HttpRequest, user: Person, authenticator: Authenticator, **extra: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:  # recovery codes come and go with it
        record_act(user, "two_factor.turned_on", user.email)
        record_authentication(request, user, "mfa")  # this browser has just given a code


@receiver(signals.authenticator_removed)
def _turned_off(user: Person, authenticator: Authenticator, **extra: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        record_act(user, "two_factor.turned_off", user.email)


@receiver(signals.authenticator_reset)
def _codes_replaced(user: Person, **extra: Any) -> None:
    record_act(user, "two_factor.codes_replaced", user.email)


@receiver(signals.authenticator_used)
def _code_used(request: HttpRequest, user: Person, authenticator: Authenticator, **extra: Any) -> None:
    if authenticator.type == Authenticator.Type.RECOVERY_CODES:
        record_act(user, "two_factor.recovery_code_used", user.email)
        authenticator.refresh_from_db()  # allauth spent the code on another copy of the row
        left = len(authenticator.wrap().get_unused_codes())
        message = ngettext(
            "You have %(count)d recovery code left. To set up another phone, open Two-factor in Settings.",
            "You have %(count)d recovery codes left. To set up another phone, open Two-factor in Settings.",
            left,
        )
        messages.warning(request, message % {"count": left})
