import base64

from allauth.mfa.adapter import DefaultMFAAdapter
from cryptography.fernet import Fernet
from django.utils.translation import gettext_lazy as _

from core.tokens import keyed_hash


class TwoFactorAdapter(DefaultMFAAdapter):  # type: ignore[misc]
    """allauth would keep authenticator secrets in clear."""

    error_messages = DefaultMFAAdapter.error_messages | {
        "incorrect_code": _("That code is wrong, or has been used. Try the next one that your app shows."),
        "cannot_generate_recovery_codes": _("Recovery codes come with two-factor. Turn that on first."),
    }

    def encrypt(self, text: str) -> str:
        return self._cipher().encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        return self._cipher().decrypt(encrypted_text).decode()

    def _cipher(self) -> Fernet:
        return Fernet(base64.urlsafe_b64encode(bytes.fromhex(keyed_hash("two-factor"))))
