import contextlib
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from accounts.keyring import WrongKey, new_key, opens_with, rewrap
from config import environment
from config.maintenance.key_renewal import renew_keys
from config.maintenance.key_rotation import rotate_key_file
from config.server.locks import no_server
from core.checkpoints import scrub_log
from core.keys import keyring
from core.migrating import migrate

_NEW = "SWITCHBOARD_NEW_SECRET_KEY"
_AFTERWARDS = """\
Restart every server and worker. Until then they keep working, but seal new rows with the previous seal key.
People and Apps stay signed in. Password-reset links, open OAuth consent pages and the API's `next` links end.
Only the secret key and the seal key are new. After a leak, run `switchboard rotate_key --all`, which renews every key.
Back up again now. Earlier backups open only with the old key."""
_AFTER_ALL = """\
Every key is new. What each renewal ends:
  Secret key      Password-reset links, open OAuth consent pages and the API's `next` links.
  Seals           Nothing. Earlier seal keys stay, to verify what they sealed.
  Sessions        Everyone is signed out. Apps, Agents and API tokens keep working.
  Invitations     Every open invitation. Invite those people again.
  Agents' tokens  Connect questions that are not answered yet.
  Pushes          Every browser's notifications, until its owner turns them on again.
  Retries         An earlier line's `key` gives that line, even with other words.
  Two-factor      Nothing. Its secrets are encrypted again.
  The rest        Email confirmation links and file URLs. Stored credentials are encrypted again.
Partners' credentials are replaced when the server starts. The ids by which partners know your people stay.
Whoever also had a copy of the database has read the stored secrets. Then have people set up two-factor again, and
replace the secrets of webhooks, Slack, single sign-on and services.
Start the servers and workers, and back up again. Earlier backups open only with the old key."""


class Command(BaseCommand):
    help = (
        "Moves to a new secret key, with nothing lost or resealed. A generated key file is replaced. "
        f"If you set SWITCHBOARD_SECRET_KEY, give the new key in {_NEW}."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--all",
            action="store_true",
            dest="every_key",
            help="after a leak: with the servers stopped, renew every key of the keyring. It signs everyone out, and "
            "ends pushes, open invitations, email confirmation links and file URLs.",
        )

    def handle(self, every_key: bool, **options: Any) -> None:
        given = environment.text(_NEW)
        if given and len(given) < environment.KEY_CHARACTERS:
            raise CommandError(f"{_NEW} is too short. Use {environment.KEY_CHARACTERS} or more random characters.")
        if given == settings.SECRET_KEY:
            raise CommandError(f"{_NEW} is the key already in use. Set it to a new one.")
        with no_server() if every_key else contextlib.nullcontext():
            if environment.text("SWITCHBOARD_SECRET_KEY"):
                self._rotate_variable(given)
            else:
                self._rotate_file(given := given or new_key())
            if every_key:
                # Only now, so that the old secret key never wraps a new key.
                settings.SECRET_KEY = given
                migrate()
                renew_keys()
        scrub_log()
        self.stdout.write(_AFTER_ALL if every_key else _AFTERWARDS)

    def _rotate_variable(self, new: str) -> None:
        if not new:
            raise CommandError(
                f"The key comes from SWITCHBOARD_SECRET_KEY, so you must choose and keep the new one. Set {_NEW} to "
                f"{environment.KEY_CHARACTERS} or more random characters, and run this again."
            )
        try:
            keyring.load()
        except WrongKey:
            if not opens_with(new):  # if it does, an earlier run did the work
                raise
        else:
            rewrap(current=settings.SECRET_KEY, under=[new], new_seal_key=True)
        self.stdout.write(
            f"The data now opens only with the new key. Set SWITCHBOARD_SECRET_KEY to it everywhere, and unset {_NEW}."
        )

    def _rotate_file(self, new: str) -> None:
        keyring.load()
        path = environment.key_path()
        try:
            rotate_key_file(new)
        except OSError as error:
            raise CommandError(
                f"{path} cannot be replaced ({error.strerror}). The key in it still works. "
                "Let this user write its folder, and run this again."
            ) from None
        self.stdout.write(f"The data now opens only with the new key, which is in {path}.")
