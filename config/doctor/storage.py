"""What the server needs on its own machine: the secret key, the database, Redis, file storage and Kingfisher."""

import os
import secrets
from collections.abc import Iterator
from pathlib import Path

import redis
from django.conf import settings
from django.core.files.storage import storages
from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.utils.translation import gettext as _
from redis.backoff import NoBackoff
from redis.retry import Retry

from accounts.keyring import WrongKey, check_secret_key, is_half_rotated
from accounts.models import Organisation
from calls.files.folder import FolderStorage
from config import environment
from config.doctor.findings import TIMEOUT_SECONDS, Finding, failure, ok, quoted, warning
from core.inspection import kingfisher
from core.refusals import Refusal


def check_key() -> Iterator[Finding]:
    topic, path = _("Secret key"), environment.key_path()
    if environment.text("SWITCHBOARD_SECRET_KEY"):
        if len(settings.SECRET_KEY) >= environment.KEY_CHARACTERS:
            yield ok(topic, _("Set by SWITCHBOARD_SECRET_KEY."))
        else:
            advice = _("Use 50 or more random characters. Once there is data, change it with `switchboard rotate_key`.")
            yield warning(topic, _("SWITCHBOARD_SECRET_KEY is short."), advice)
    elif path.exists():
        yield ok(topic, _("Kept in {path}.").format(path=path))
    elif connection.vendor == "sqlite" and Path(connection.settings_dict["NAME"]).exists():
        advice = _("Restore it from a backup, or set SWITCHBOARD_SECRET_KEY as the server has it.")
        yield failure(topic, _("There is a database, but {path} is missing.").format(path=path), advice)
    elif not can_write_in(path.parent):
        advice = _("Set SWITCHBOARD_DATA_DIR to a folder that this user can write.")
        yield failure(topic, _("There is none, and {path} cannot be made.").format(path=path), advice)
    else:
        advice = _("The first `switchboard serve` makes it. If that has run, use its SWITCHBOARD_DATA_DIR.")
        yield warning(topic, _("There is none yet at {path}.").format(path=path), advice)


def can_write_in(folder: Path) -> bool:
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def check_database() -> Iterator[Finding]:
    topic, config = _("Database"), connection.settings_dict
    if connection.vendor == "sqlite":
        path = Path(config["NAME"])
        name = _("SQLite at {path}").format(path=path)
        advice = _("Check SWITCHBOARD_DATA_DIR, and that this user can write the folder and its files.")
        if not can_write_in(path.parent):
            yield failure(topic, _("The folder {path} cannot be written.").format(path=path.parent), advice)
            return
        if not path.exists():
            advice = _("The first `switchboard serve` makes it. If that has run, use its DATABASE_URL or data folder.")
            yield warning(topic, _("There is none yet at {path}.").format(path=path), advice)
            return
        options = {"timeout": TIMEOUT_SECONDS}  # without the server's pragmas, one of which writes to the file
    else:
        name = "PostgreSQL"
        advice = _("Check that PostgreSQL is running, and the host, name, user and password in DATABASE_URL.")
        options = config["OPTIONS"] | {"pool": False}  # a pool reports only that it timed out, and not why
    connection.settings_dict = config | {"OPTIONS": options}
    try:
        yield _inspect_database(topic, name)
        yield from _check_key_against_data()
    except DatabaseError as error:
        cause = quoted(str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:"))
        yield failure(topic, _("{name} cannot be used ({cause}).").format(name=name, cause=cause), advice)
    finally:
        connection.close()


def _check_key_against_data() -> Iterator[Finding]:
    if connection.vendor == "sqlite" and not (
        environment.text("SWITCHBOARD_SECRET_KEY") or environment.key_path().exists()
    ):
        return  # `check_key` has said so
    try:
        check_secret_key()
    except WrongKey as error:
        yield failure(_("Secret key"), error.cause, error.advice)
    else:
        if is_half_rotated():
            text = _("A change of key was cut short, so a second key also opens the data.")
            yield warning(_("Secret key"), text, _("Run `switchboard rotate_key` again."))


def _inspect_database(topic: str, name: str) -> Finding:
    executor = MigrationExecutor(connection)
    loader = executor.loader
    if not loader.applied_migrations:
        advice = _("`switchboard serve` makes them. If you expected data, check DATABASE_URL or SWITCHBOARD_DATA_DIR.")
        return warning(topic, _("{name} has no tables yet.").format(name=name), advice)
    if plan := executor.migration_plan(loader.graph.leaf_nodes()):
        text = _("{name} lacks migrations, starting with {first}.").format(name=name, first=plan[0][0])
        return failure(topic, text, _("Back up, then restart `switchboard serve`, which migrates."))
    replaced = {key for migration in loader.disk_migrations.values() for key in migration.replaces}
    if unknown := set(loader.applied_migrations) - set(loader.disk_migrations) - replaced:
        text = _("{name} has a migration that this version lacks, {first}.")
        advice = _("Install the newer Switchboard that made it, or restore the backup from before the upgrade.")
        return warning(topic, text.format(name=name, first=quoted(".".join(min(unknown)))), advice)
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            # It matches no row, but needs the right to write.
            cursor.execute(f"UPDATE {Organisation._meta.db_table} SET name = name WHERE 1 = 0")
            transaction.set_rollback(True)
    except DatabaseError as error:
        advice = (
            _("Let this user write the files in SWITCHBOARD_DATA_DIR, and close any program that locks them.")
            if connection.vendor == "sqlite"
            else _("Point DATABASE_URL at the primary server, as a user that owns the tables.")
        )
        return failure(topic, _("{name} cannot be written ({cause}).").format(name=name, cause=quoted(error)), advice)
    return ok(topic, _("{name} is migrated and writable.").format(name=name))


def check_redis() -> Iterator[Finding]:
    if not settings.REDIS_URL:
        yield ok("Redis", _("Not used. Only several processes need REDIS_URL."))
        return
    timeouts = {"socket_timeout": TIMEOUT_SECONDS, "socket_connect_timeout": TIMEOUT_SECONDS}
    try:
        with redis.Redis.from_url(settings.REDIS_URL, retry=Retry(NoBackoff(), 0), **timeouts) as client:
            # With `xx`, a key that does not exist is not stored, but a replica or a full server still refuses.
            client.set(f"doctor:{secrets.token_hex()}", "", xx=True)
    except redis.RedisError as error:
        advice = _("Check the host, port and password in REDIS_URL, and that Redis is running, not as a replica.")
        yield failure("Redis", _("It cannot be used ({cause}).").format(cause=quoted(error)), advice)
    else:
        yield ok("Redis", _("It answers and is writable."))


def check_files() -> Iterator[Finding]:
    topic, storage = _("Files"), storages["default"]
    if isinstance(storage, FolderStorage):
        yield _check_folder(topic, storage)
        return
    try:
        storage.listdir(f"doctor-{secrets.token_hex()}")  # empty, but it needs the bucket and a key that may list it
        keeps_deleted = storage.keeps_deleted_files()  # type: ignore[attr-defined]
    except Refusal as refusal:
        advice = _("Check the bucket, key, endpoint and region in SWITCHBOARD_FILES_URL, and that the bucket exists.")
        yield failure(topic, quoted(refusal.message.partition(". ")[0]) + ".", advice)
    else:
        yield ok(topic, _("The S3 bucket answers, and takes the key."))
        if keeps_deleted:
            advice = _("Let the key list and delete versions, or turn off versioning and object lock.")
            yield failure(topic, _("The bucket keeps deleted files, so an erased file stays."), advice)


def _check_folder(topic: str, storage: FolderStorage) -> Finding:
    if not can_write_in(storage.folder):
        advice = _("Let this user write it, or name another in SWITCHBOARD_FILES_URL.")
        return failure(topic, _("The folder {path} cannot be written.").format(path=storage.folder), advice)
    if settings.REDIS_URL and not environment.text("SWITCHBOARD_FILES_URL"):
        text = _("Several processes may run, but files are kept in {path}, which the others may not see.")
        advice = _("Set SWITCHBOARD_FILES_URL on all of them: to a bucket, or to file:///FOLDER if they share one.")
        return warning(topic, text.format(path=storage.folder), advice)
    return ok(topic, _("Kept in {path}.").format(path=storage.folder))


def check_inspection() -> Iterator[Finding]:
    if not kingfisher.is_installed():
        yield warning(
            _("Inspection"),
            _("Kingfisher is not installed, so inspection runs on Switchboard's own rules and knows fewer keys."),
            _("For all of them, run on Linux (x86-64 or ARM64) or on macOS with Apple silicon."),
        )
