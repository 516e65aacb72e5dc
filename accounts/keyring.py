"""The stored keyring: a random key for each purpose, wrapped by the secret key.

Changing the secret key only wraps these keys again, so nothing that they sealed, signed or encrypted changes.
"""

import base64
import contextlib
import json
import secrets
from collections.abc import Sequence
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import IntegrityError, connection, transaction
from django.db.models import F, Model

from accounts.events import as_version_1
from accounts.models import Event, Key
from core.keys import IMPORTED, LASTING_PURPOSES, OTHER, PARTNER_IDS, SEAL, Keys, keyring
from core.times import iso
from core.tokens import hash_with


class WrongKey(ImproperlyConfigured):
    cause = "The secret key does not match this database."
    advice = (
        "Set SWITCHBOARD_SECRET_KEY, or restore the file secret_key in SWITCHBOARD_DATA_DIR, to the key that the "
        "data was last used with. After `switchboard rotate_key` that is the new key; an older backup needs "
        "the old one."
    )

    def __init__(self) -> None:
        super().__init__(f"{self.cause} {self.advice}")


class KeyringLost(WrongKey):
    cause = "Keys are missing from this database's keyring."
    advice = f"Restore the table {Key._meta.db_table} from a backup."


def check_secret_key(**signal: Any) -> None:
    """Read-only, and works before migrating, so that an upgrade under the wrong key changes nothing."""
    if _has_table(Key) and Key.objects.exists():
        _unwrap_all(list(Key.objects.all()), settings.SECRET_KEY)
    elif _has_table(Key) and Event.objects.exclude(seal_version=1).exists():
        raise KeyringLost
    elif _has_table(Event) and Event.objects.exists() and not _made_a_seal(settings.SECRET_KEY):
        raise WrongKey


def _made_a_seal(secret_key: str) -> bool:
    """Whether it made the first seal or the head of any event log. One is enough, as others may have been edited."""
    newest = Event.objects.filter(link=F("organisation__event_log__chain_length"))
    heads = newest.values_list("seal", "organisation__event_log__chain_head")
    if any(hash_with(secret_key, "head", seal) == head for seal, head in heads):
        return True
    columns = ("seal", "organisation_id", "public_id", "at", "actor", "kind", "subject", "details")
    return any(
        hash_with(secret_key, "seal", "", 1, as_version_1(event, iso(event["at"]))) == event["seal"]
        for event in Event.objects.filter(link=1).values(*columns)
    )


def read_keys() -> Keys:
    """Makes the keyring if there is none yet."""
    if not _has_table(Key):
        raise ImproperlyConfigured(
            "The database is empty or from an earlier version. Check DATABASE_URL or SWITCHBOARD_DATA_DIR, "
            "or back it up and run `switchboard migrate`."
        )
    if not Key.objects.exists():
        with contextlib.suppress(IntegrityError):  # another process made it first
            _create()
    return _unwrap_all(list(Key.objects.all()), settings.SECRET_KEY)


def load_after_migrating(**signal: Any) -> None:
    if _has_table(Key):  # it is not, after migrating backwards
        keyring.load()


def _create() -> None:
    if connection.in_atomic_block:  # a rollback would lose keys that this process goes on using
        raise ImproperlyConfigured("The database has no keyring yet. Run `switchboard migrate`.")
    check_secret_key()
    # Data from before the keyring used the secret key for every purpose, so each purpose carries on with it.
    imported = settings.SECRET_KEY if Event.objects.exists() else None
    keys = [(purpose, 1, imported or new_key()) for purpose in LASTING_PURPOSES] + [(SEAL, 1, new_key())]
    if imported:
        keys.append((SEAL, IMPORTED, imported))
    Key.objects.bulk_create(_wrap(*key, [settings.SECRET_KEY]) for key in keys)


@transaction.atomic
def rewrap(*, current: str, under: Sequence[str], new_seal_key: bool) -> None:
    """Afterwards each secret key in `under` opens the keyring, and no other does."""
    keys = _unwrap_all(list(Key.objects.select_for_update().order_by("id")), current)
    if new_seal_key:
        keys[SEAL][max(keys[SEAL]) + 1] = new_key()
    _save(keys, under)


def replace_lasting_keys() -> None:
    """This process takes them up at once. Call it in the transaction that carries over what the old ones made."""
    keys = _unwrap_all(list(Key.objects.select_for_update().order_by("id")), settings.SECRET_KEY)
    # These ids open nothing, and with new ones our people would shed the blocks that partners' people have set.
    keys.setdefault(PARTNER_IDS, keys[OTHER])
    _save(keys | {purpose: {1: new_key()} for purpose in LASTING_PURPOSES}, [settings.SECRET_KEY])
    keyring.load()


def _save(keys: Keys, under: Sequence[str]) -> None:
    Key.objects.bulk_create(
        [_wrap(purpose, number, key, under) for purpose in keys for number, key in keys[purpose].items()],
        update_conflicts=True,
        unique_fields=["purpose", "number"],
        update_fields=["wrapped"],
    )


def opens_with(secret_key: str) -> bool:
    try:
        return bool(_unwrap_all(list(Key.objects.all()), secret_key))
    except WrongKey:
        return False


def is_half_rotated() -> bool:
    return _has_table(Key) and any(len(key.wrapped) > 1 for key in Key.objects.all())


def _has_table(model: type[Model]) -> bool:
    return model._meta.db_table in connection.introspection.table_names()


def new_key() -> str:
    return secrets.token_urlsafe(48)


def _cipher(secret_key: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(bytes.fromhex(hash_with(secret_key, "keyring"))))


def _wrap(purpose: str, number: int, key: str, secret_keys: Sequence[str]) -> Key:
    # The purpose and number are wrapped too, so that one row's key cannot be copied into another.
    plain = json.dumps([purpose, number, key]).encode()
    return Key(purpose=purpose, number=number, wrapped=[_cipher(each).encrypt(plain).decode() for each in secret_keys])


def _unwrap_all(rows: list[Key], secret_key: str) -> Keys:
    cipher = _cipher(secret_key)
    keys: Keys = {}
    for wrapped in (each for row in rows for each in row.wrapped):
        with contextlib.suppress(InvalidToken):
            purpose, number, key = json.loads(cipher.decrypt(wrapped))
            keys.setdefault(purpose, {})[number] = key
    if not keys:
        raise WrongKey
    if not keys.keys() >= {SEAL, *LASTING_PURPOSES} or sum(map(len, keys.values())) != len(rows):
        raise KeyringLost
    return keys
