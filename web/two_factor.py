import base64

from allauth.mfa.adapter import DefaultMFAAdapter
from cryptography.fernet import Fernet

from core.tokens import keyed_hash


class TwoFactorAdapter(DefaultMFAAdapter):  # type: ignore[misc]
    """allauth would keep authenticator secrets in clear."""

    def encrypt(self, text: str) -> str:
        return self._cipher().encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        return self._cipher().decrypt(encrypted_text).decode()

    def _cipher(self) -> Fernet:
        return Fernet(base64.urlsafe_b64encode(bytes.fromhex(keyed_hash("two-factor"))))
