"""The plugin passes `as` encrypted, since Claude Code shows arguments on screen, and passes the key as a header."""

import base64
import hashlib

_PREFIX = "sealed:"
_NONCE_BYTES = 12


def unsealed(arguments: object, headers: dict[str, str]) -> object:
    """With the wrong key, `as` becomes a made-up token and is answered as one."""
    given, key = arguments.get("as") if isinstance(arguments, dict) else None, headers.get("switchboard-sealing-key")
    if not (key and isinstance(arguments, dict) and isinstance(given, str) and given.startswith(_PREFIX)):
        return arguments
    try:
        raw = base64.urlsafe_b64decode(given.removeprefix(_PREFIX))
        nonce, hidden = raw[:_NONCE_BYTES], raw[_NONCE_BYTES:]
        pad = hashlib.shake_256(key.encode() + nonce).digest(len(hidden))
        return arguments | {"as": bytes(a ^ b for a, b in zip(hidden, pad, strict=True)).decode("ascii")}
    except ValueError:
        return arguments
