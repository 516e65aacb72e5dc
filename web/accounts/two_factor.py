from allauth.mfa.adapter import DefaultMFAAdapter
from django.utils.translation import gettext_lazy as _

from core.keys import TWO_FACTOR
from core.secrets import decrypt, encrypt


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
