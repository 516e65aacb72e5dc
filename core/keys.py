"""This process's copy of the keyring. `accounts.keyring` stores it, since `core` has no tables."""

from collections.abc import Callable

Keys = dict[str, dict[int, str]]  # by purpose, then by number

SEAL = "seal"
IMPORTED = 0  # the number of the seal key that was the secret key, in a database from before the keyring
SESSIONS = "sessions"
TWO_FACTOR = "two-factor"
OTHER = "other"
PARTNER_IDS = "partner's person"  # it shares `OTHER` until that is replaced
# Only `rotate_key --all` replaces these, since what they made is stored or handed out. "sbt_" and "sbi_" make tokens.
LASTING_PURPOSES = ("line", "answer", "attempt", "person", "vapid", TWO_FACTOR, "sbt_", "sbi_", SESSIONS, OTHER)


class Keyring:
    read: Callable[[], Keys]  # set when Django starts
    _keys: Keys | None = None

    def load(self) -> Keys:
        """Servers call this as they start, so that no request has to. It raises if the secret key is wrong."""
        self._keys = self.read()
        return self._keys

    def key_for(self, purpose: str) -> str:
        """A purpose that is not listed above shares one key with all such purposes."""
        keys = self._keys or self.load()
        return keys.get(purpose, keys[OTHER])[1]

    def seal_keys(self) -> dict[int, str]:
        """The highest number seals new rows."""
        return (self._keys or self.load())[SEAL]


keyring = Keyring()
