"""Encrypts `as`, since Claude Code shows arguments on screen. The key travels in a header, which it does not show.

The plugin has only the standard library, so this is SIV (Rogaway and Shrimpton, 2006) over HMAC-SHA-256: the token's
MAC is also the IV of a counter-mode keystream. The server imports this same file to open it.
"""

from __future__ import annotations

import base64
import contextlib
import hashlib
import hmac

HEADER = "switchboard-sealing-key"
_PREFIX = "sealed:"
_MAC_BYTES = 16
_LONGEST = 256  # characters, sealed


def _subkey(key: str, purpose: bytes) -> bytes:
    return hmac.digest(key.encode(), purpose, "sha256")


def _mac(key: str, token: bytes) -> bytes:
    return hmac.digest(_subkey(key, b"authenticate"), token, "sha256")[:_MAC_BYTES]


def _with_keystream(key: str, iv: bytes, content: bytes) -> bytes:
    # With one iteration, PBKDF2 is HMAC in counter mode.
    stream = hashlib.pbkdf2_hmac("sha256", _subkey(key, b"encrypt"), iv, 1, len(content))
    return bytes(byte ^ stream[index] for index, byte in enumerate(content))


def seal(key: str, token: str) -> str:
    mac = _mac(key, token.encode())
    return _PREFIX + base64.urlsafe_b64encode(mac + _with_keystream(key, mac, token.encode())).decode()


def unseal(key: str, text: str) -> str:
    """Text that this key did not seal comes back unchanged, and is then answered as a made-up token."""
    if text.startswith(_PREFIX) and len(text) <= _LONGEST:
        with contextlib.suppress(ValueError):
            raw = base64.urlsafe_b64decode(text.removeprefix(_PREFIX))
            mac = raw[:_MAC_BYTES]
            token = _with_keystream(key, mac, raw[_MAC_BYTES:])
            if hmac.compare_digest(mac, _mac(key, token)):
                return token.decode()
    return text
