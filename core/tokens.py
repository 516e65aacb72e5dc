"""Credentials, unguessable ids and keyed hashes."""

import base64
import hashlib
import hmac
import json
import re
import secrets
from enum import StrEnum

from core.keys import keyring


class Prefix(StrEnum):
    APP = "sba_"
    AGENT = "sbt_"
    PERSONAL = "sbp_"
    EMAIL = "sbe_"
    ATTEMPT = "sbc_"
    INVITATION = "sbi_"
    SCIM = "sbs_"
    GUEST = "sbg_"
    PARTNER = "sbo_"
    PAIRING = "sbl_"


# The body is letters and digits only, so a token can be picked out of a sentence or a URL.
TOKEN = re.compile(f"(?:{'|'.join(Prefix)})[a-z0-9]{{24}}", re.IGNORECASE)
_TOKEN_OR_ITS_PLACE = re.compile(rf"(?:{'|'.join(Prefix)})[\w-]{{8,}}|(?<=/mcp/t/|/bytes/)[^\s'\"]+", re.IGNORECASE)


def encode(raw: bytes) -> str:
    return base64.b32encode(raw).decode().lower().rstrip("=")


def new_id() -> str:
    return encode(secrets.token_bytes(10))


def new_token(prefix: Prefix) -> str:
    return prefix + encode(secrets.token_bytes(20))


def derive_token(prefix: Prefix, seed: str) -> str:
    """A token that this server can make again from its key, and so never has to store."""
    return prefix + encode(bytes.fromhex(keyed_hash(prefix, seed))[:20])


def digest(token: str) -> str:
    """What is stored in a token's place. With 160 random bits behind it, a fast hash is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def keyed_hash(purpose: str, *values: object) -> str:
    return hash_with(keyring.key_for(purpose), purpose, *values)


def hash_with(key: str, purpose: str, *values: object) -> str:
    message = json.dumps([purpose, *values], sort_keys=True, separators=(",", ":"))
    return hmac.new(key.encode(), message.encode(), hashlib.sha256).hexdigest()


def redact(text: str) -> str:
    return _TOKEN_OR_ITS_PLACE.sub("[token]", text)
