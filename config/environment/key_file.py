"""The generated secret key, for an installation that does not set SWITCHBOARD_SECRET_KEY."""

import contextlib
import os
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psycopg
from django.core.exceptions import ImproperlyConfigured

from core.disk import sync


def read(path: Path) -> str:
    if not os.access(path, os.R_OK) or not (key := path.read_text().strip()):
        raise ImproperlyConfigured(f"The secret key in {path} is empty or unreadable. Restore it from a backup.")
    return key


def create(path: Path, database: dict[str, Any]) -> None:
    """Only for a new database, since a new key would open nothing in one that has been used."""
    if _has_been_used(database) and not path.exists():  # in this order, as another first start may make both
        raise ImproperlyConfigured(
            f"There is a database, but its secret key {path} is missing. Restore that file from a backup, "
            "or set SWITCHBOARD_SECRET_KEY to the key that the data was last used with."
        )
    # Linked into place whole, so two first starts agree on one key and a crash leaves no half of one.
    with _draft(path, secrets.token_urlsafe(48)) as draft, contextlib.suppress(FileExistsError):
        os.link(draft, path)


def replace(path: Path, key: str) -> None:
    """After a crash the file holds the old key or the new one, whole. It keeps its owner, even if root runs this."""
    path = path.resolve()
    with _draft(path, key) as draft:
        if (before := path.stat()).st_uid != draft.stat().st_uid:
            os.chown(draft, before.st_uid, before.st_gid)
        draft.replace(path)


@contextlib.contextmanager
def _draft(path: Path, key: str) -> Iterator[Path]:
    descriptor, name = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "w") as file:
            file.write(key)
        sync(Path(name))
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)
    sync(path.parent)


def _has_been_used(database: dict[str, Any]) -> bool:
    if "sqlite" in database["ENGINE"]:
        return Path(database["NAME"]).exists()
    # The settings are still loading, so Django cannot connect yet.
    names = {"dbname": "NAME", "user": "USER", "password": "PASSWORD", "host": "HOST", "port": "PORT"}
    known = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
    options = {name: value for name, value in database["OPTIONS"].items() if name in known}
    options |= {name: database[setting] for name, setting in names.items() if database.get(setting)}
    try:
        with psycopg.connect(**options) as connection:
            return connection.execute("SELECT 1 WHERE to_regclass('accounts_organisation') IS NOT NULL").rowcount > 0
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0]
        raise ImproperlyConfigured(f"The database cannot be used ({cause}). Check DATABASE_URL.") from None
