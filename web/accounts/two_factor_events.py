"""Two-factor changes are allauth's to make, so its signals put them on the record."""

from typing import Any

from allauth.mfa import signals
from allauth.mfa.models import Authenticator
from django.contrib import messages
from django.dispatch import receiver
from django.http import HttpRequest
from django.utils.translation import ngettext

from accounts.events import record_act
from accounts.models import Person
from core.allauth_internals import record_authentication


@receiver(signals.authenticator_added)
def _turned_on(request: HttpRequest, user: Person, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:  # recovery codes come and go with it
        record_act(user, "two_factor.turned_on", user.email)
        record_authentication(request, user, "mfa")  # this browser has just given a code


@receiver(signals.authenticator_removed)
def _turned_off(user: Person, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        record_act(user, "two_factor.turned_off", user.email)


@receiver(signals.authenticator_reset)
def _codes_replaced(user: Person, **_: Any) -> None:
    record_act(user, "two_factor.codes_replaced", user.email)


@receiver(signals.authenticator_used)
def _code_used(request: HttpRequest, user: Person, authenticator: Authenticator, **_: Any) -> None:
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
