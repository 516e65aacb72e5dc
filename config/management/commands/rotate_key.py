from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from filelock import FileLock

from accounts.keyring import WrongKey, new_key, opens_with, rewrap
from config import environment, key_file
from core.checkpoints import scrub_log
from core.keys import keyring

_NEW = "SWITCHBOARD_NEW_SECRET_KEY"
_AFTERWARDS = (
    "Restart every server and worker. Until then they keep working, but seal new rows with the previous seal key.\n"
    "People and Apps stay signed in. Password-reset links, open OAuth consent pages and the API's `next` links end.\n"
    "Back up again now. Earlier backups open only with the old key."
)


class Command(BaseCommand):
    help = (
        "Moves to a new secret key, with nothing lost or resealed. A generated key file is replaced. "
        f"If you set SWITCHBOARD_SECRET_KEY, give the new key in {_NEW}."
    )

    def handle(self, **options: Any) -> None:
        given = environment.text(_NEW)
        if given and len(given) < environment.KEY_CHARACTERS:
            raise CommandError(f"{_NEW} is too short. Use {environment.KEY_CHARACTERS} or more random characters.")
        if given == settings.SECRET_KEY:
            raise CommandError(f"{_NEW} is the key already in use. Set it to a new one.")
        if environment.text("SWITCHBOARD_SECRET_KEY"):
            self._rotate_variable(given)
        else:
            self._rotate_file(given or new_key())
        scrub_log()
        self.stdout.write(_AFTERWARDS)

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
        # Both keys open the data while the file is replaced, so a crash at any step leaves a file that works.
        try:
            with FileLock(f"{path}.lock"):
                old = key_file.read(path)
                rewrap(current=old, under=[old, new], new_seal_key=True)
                key_file.replace(path, new)
                rewrap(current=new, under=[new], new_seal_key=False)
        except OSError as error:
            raise CommandError(
                f"{path} cannot be replaced ({error.strerror}). The key in it still works. "
                "Let this user write its folder, and run this again."
            ) from None
        self.stdout.write(f"The data now opens only with the new key, which is in {path}.")
