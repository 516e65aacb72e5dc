"""Secrets that this server must be able to read again, such as a webhook's, kept encrypted under the keyring."""

import base64

from cryptography.fernet import Fernet

from core.tokens import keyed_hash


def encrypt(text: str, purpose: str = "stored secrets") -> str:
    return _cipher(purpose).encrypt(text.encode()).decode()


def decrypt(encrypted: str, purpose: str = "stored secrets") -> str:
    return _cipher(purpose).decrypt(encrypted).decode()


def _cipher(purpose: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(bytes.fromhex(keyed_hash(purpose))))
