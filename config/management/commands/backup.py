import contextlib
import shutil
import sqlite3
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.db import connection

from agents.restores import mark_as_backup


class Command(BaseCommand):
    help = "Copies the SQLite database and the generated key into a new folder, while the server runs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, help="to restore, point SWITCHBOARD_DATA_DIR at it")

    def handle(self, folder: Path, **options: Any) -> None:
        if connection.vendor != "sqlite":
            raise CommandError("This server uses PostgreSQL. Back it up with pg_dump.")
        database = Path(str(settings.DATABASES["default"]["NAME"]))
        if not database.exists():
            raise CommandError(f"There is no database in {database.parent}. Check SWITCHBOARD_DATA_DIR.")
        try:
            folder.mkdir(mode=0o700, parents=True)
            connection.ensure_connection()
            # Named only once whole, so that a copy cut short cannot be taken for a backup.
            with contextlib.closing(sqlite3.connect(folder / "incomplete")) as copy:
                copy.execute("PRAGMA fullfsync=ON")
                connection.connection.backup(copy)
                mark_as_backup(copy)
            if (key := database.with_name("secret_key")).exists():
                shutil.copy2(key, folder)
            (folder / "incomplete").rename(folder / database.name)
        except (OSError, sqlite3.Error) as error:
            raise CommandError(f"No backup was made: {error}. Name a new folder that can be written.") from None
        self.stdout.write(f"Backed up to {folder}. To restore, set SWITCHBOARD_DATA_DIR to it.")
