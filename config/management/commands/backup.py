import contextlib
import shutil
import sqlite3
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files.storage import default_storage
from django.core.management.base import BaseCommand, CommandError
from django.db import connection

from calls.files.folder import FolderStorage
from calls.models import File, FileState
from calls.restores import mark_as_backup
from config.maintenance.backup_folder import new_backup_folder
from config.maintenance.key_rotation import key_lock
from core.refusals import Refusal

_ATTEMPTS = 10


class Command(BaseCommand):
    help = "Copies the SQLite database, the files and the generated key into a new folder, while the server runs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, help="to restore, point SWITCHBOARD_DATA_DIR at it")

    def handle(self, folder: Path, **options: Any) -> None:
        if connection.vendor != "sqlite":
            raise CommandError("This server uses PostgreSQL. Back it up with pg_dump, and then copy its files.")
        database = Path(str(settings.DATABASES["default"]["NAME"]))
        if not database.exists():
            raise CommandError(f"There is no database in {database.parent}. Check SWITCHBOARD_DATA_DIR.")
        try:
            with new_backup_folder(folder) as draft, key_lock():
                connection.ensure_connection()
                with contextlib.closing(sqlite3.connect(draft / database.name)) as copy:
                    copy.execute("PRAGMA fullfsync=ON")
                    lost = _copy_database_and_files(copy, FolderStorage(draft / "files"))
                    mark_as_backup(copy)
                if (key := database.with_name("secret_key")).exists():
                    shutil.copy2(key, draft)
        except (OSError, sqlite3.Error) as error:
            raise CommandError(f"No backup was made: {error}. Name a new folder that can be written.") from None
        except Refusal as refusal:
            raise CommandError(f"No backup was made. {refusal.message}") from None
        for file_id in sorted(lost):
            self.stderr.write(f"File {file_id} is missing from the storage, and so from this backup.")
        self.stdout.write(f"Backed up to {folder}. To restore, set SWITCHBOARD_DATA_DIR to it.")


def _copy_database_and_files(copy: sqlite3.Connection, files: FolderStorage) -> set[str]:
    """Gives the files that are lost.

    Stored bytes never change, but a redaction may delete them after the database is copied. So a file that has gone
    sends it back for a newer database, and one that is still listed there was lost before.
    """
    copied: set[str] = set()
    missing: set[str] = set()
    for _attempt in range(_ATTEMPTS):
        connection.connection.backup(copy)
        stored = _stored_files(copy)
        for file_id in copied - stored:
            files.delete(file_id)
        for file_id in stored - copied:
            with contextlib.suppress(FileNotFoundError), default_storage.open(file_id) as stream:
                files.save(file_id, stream)
                copied.add(file_id)
        if stored - copied <= missing:
            return stored - copied
        missing = stored - copied
    raise CommandError("No backup was made, since files kept being deleted meanwhile. Try again.")


def _stored_files(copy: sqlite3.Connection) -> set[str]:
    table = File._meta.db_table
    if not copy.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone():
        return set()  # a database from before files, backed up before its upgrade
    return {row[0] for row in copy.execute(f"SELECT public_id FROM {table} WHERE state = ?", [FileState.STORED.value])}
