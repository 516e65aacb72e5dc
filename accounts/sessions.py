"""Django's database sessions, signed from the keyring so that they outlive a change of the secret key."""

from typing import Any

from django.contrib.sessions.backends import db
from django.core import signing

from core.keys import SESSIONS, keyring

_SALT = "django.contrib.sessions.SessionStore"  # Django's own, which sessions from before the keyring have


class SessionStore(db.SessionStore):
    def encode(self, session_dict: dict[str, Any]) -> str:
        return signing.dumps(session_dict, key=keyring.key_for(SESSIONS), salt=_SALT, compress=True)

    def decode(self, session_data: bytes | str) -> dict[str, Any]:
        try:
            return dict(signing.loads(str(session_data), key=keyring.key_for(SESSIONS), salt=_SALT))
        except signing.BadSignature:
            return {}
