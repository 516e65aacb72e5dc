"""The real settings for a server that a test starts, except that a new password is quick to hash.

The demo, the benchmarks and the tests of installing, upgrading and restoring run without this.
"""

from django.contrib.auth.hashers import PBKDF2PasswordHasher

from config.settings import *  # noqa: F403


class OneRound(PBKDF2PasswordHasher):
    """A hash records its own rounds, so these and a real server's can each be checked by the other."""

    iterations = 1

    def must_update(self, encoded):
        return False  # a new hash would end the person's other sessions


PASSWORD_HASHERS = [f"{__name__}.OneRound"]
