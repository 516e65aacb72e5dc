"""Notices that the database has gone back in time.

Clients still hold cursors from the history that was lost, so each Agent's `seq` jumps past it whenever there may have
been a rollback. A certain restore also pauses what deletes by itself, and tells the admins.
"""

import contextlib
import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any
from weakref import WeakSet

from django.db import DatabaseError, NotSupportedError, ProgrammingError, connection, transaction
from django.db.backends.signals import connection_created
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model, PositiveBigIntegerField
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast, Greatest
from django.utils import timezone

from accounts.events import OPERATOR, record_event
from accounts.models import Event, Organisation, Person, Role
from agents.models import Agent, DatabaseIdentity
from calls.models import Line
from core.times import iso

logger = logging.getLogger(__name__)

_BACKUP_AT = "backup at "
# A longer stop leaves time to take a snapshot, serve, and roll back to it, which nothing on the disk would show.
_RESTART_SECONDS = 60

_found_older_restore = threading.Event()
_checked_connections: WeakSet[Any] = WeakSet()


def mark_as_backup(copy: sqlite3.Connection) -> None:
    """A backup may be written over the live file, and would then have that file's identity."""
    if _has_table(DatabaseIdentity):
        with copy:
            value = _BACKUP_AT + timezone.now().isoformat()
            copy.execute(f"UPDATE {DatabaseIdentity._meta.db_table} SET value = ?", [value])


def mark_as_restored() -> None:
    """For a disk that was rolled back, which looks the same as one that lost power."""
    DatabaseIdentity.objects.update(value="")
    check_for_restore()


def last_restored_at() -> datetime | None:
    return DatabaseIdentity.objects.values_list("restored_at", flat=True).first()


def last_jumped_at() -> datetime | None:
    return DatabaseIdentity.objects.values_list("jumped_at", flat=True).first()


def watch_for_restores() -> None:
    """Call it before a server or worker gives out any item. PostgreSQL can also go back while they run."""
    check_for_restore()
    if connection.vendor == "postgresql":
        connection_created.connect(_check_new_connection)


def _check_new_connection(**signal: Any) -> None:
    """The signal is also sent for a connection that the pool hands out again."""
    if connection.connection not in _checked_connections:
        try:
            check_for_restore()
        except Exception:
            connection.close()  # or this thread would go on to use it unchecked
            raise
        _checked_connections.add(connection.connection)


@contextlib.contextmanager
def noting_clean_stop() -> Iterator[None]:
    """Around the one server of a SQLite file. Any start but a prompt one after a clean stop may follow a rollback.

    A clean stop leaves a file, and stores its ctime in the database. No copy of that file has the same ctime.
    """
    if connection.vendor != "sqlite":
        yield
        return
    marker = Path(f"{connection.settings_dict['NAME']}.stopped")
    is_prompt = marker.exists() and time.time() - marker.stat().st_ctime < _RESTART_SECONDS
    with transaction.atomic():
        run = DatabaseIdentity.objects.get().run
        if run is not None and not (is_prompt and run == str(marker.stat().st_ctime_ns)):
            _jump()
        DatabaseIdentity.objects.update(run="running")
    marker.unlink(missing_ok=True)
    yield
    with contextlib.suppress(OSError, DatabaseError):  # the next start then counts as unclean
        marker.touch()
        DatabaseIdentity.objects.update(run=str(marker.stat().st_ctime_ns))


def check_for_restore() -> None:
    identity = _sqlite_identity() if connection.vendor == "sqlite" else _postgres_identity()
    # A snapshot or a replica is served by another start of PostgreSQL.
    run = {} if connection.vendor == "sqlite" else {"run": iso(_ask("SELECT pg_postmaster_start_time()"))}
    if DatabaseIdentity.objects.filter(value=identity, **run).exists():
        return
    # When the table is new, `check_for_older_restore` may just have found a restore, and had nowhere to say so.
    first = {"value": "" if _found_older_restore.is_set() else identity}
    with transaction.atomic():
        known, _ = DatabaseIdentity.objects.select_for_update().get_or_create(id=1, defaults=first)
        if known.value != identity:
            is_dated = known.value.startswith(_BACKUP_AT)
            _note_restore(datetime.fromisoformat(known.value.removeprefix(_BACKUP_AT)) if is_dated else _last_change())
        elif run and known.run not in (None, run["run"]):
            _jump()
        DatabaseIdentity.objects.update(value=identity, **run)


def check_after_migrating(**signal: Any) -> None:
    """It stores the first identity. A migration to an earlier state leaves that to the next start."""
    executor = MigrationExecutor(connection) if signal.get("plan") else None
    if executor and not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        check_for_restore()


def check_for_older_restore(**signal: Any) -> None:
    """Release 16be35c stored no identity. Its backups are known by traces that migrating would wipe out."""
    if _has_table(DatabaseIdentity) or not _has_table(Agent):
        return
    if connection.vendor == "sqlite":
        # Each change of schema adds one to this number, and SQLite's backup starts it again.
        is_copy = _ask("PRAGMA schema_version") == 1
    else:
        # Each migration was recorded by its own transaction, and a restore loads all of those rows in one.
        is_copy = _ask("SELECT count(DISTINCT xmin::text) FROM django_migrations") == 1
    if is_copy:
        with transaction.atomic():
            _move_numbers_ahead()
        _found_older_restore.set()


def _last_change() -> datetime:
    newest = [model.objects.order_by("-id").values_list("at", flat=True).first() for model in (Event, Line)]
    return max(filter(None, newest), default=timezone.now())


def _note_restore(restored_to: datetime) -> None:
    """The lost history may have had a legal hold or a longer retention, so nothing is deleted until an admin looks."""
    organisations = Organisation.objects.filter(home=None, deletion=None)
    organisations.update(retention_paused=True)
    Person.objects.filter(organisation__in=organisations, role=Role.ADMIN).update(restored_to=restored_to)
    _jump()
    for each in organisations.exclude(event_log=None).order_by("id").values_list("id", flat=True):
        record_event(organisation_id=each, actor=OPERATOR, kind="organisation.restored", restored_to=iso(restored_to))
    DatabaseIdentity.objects.update(restored_at=timezone.now())
    logger.warning("This database was restored or moved, as of %s. Retention is paused.", iso(restored_to))


def _jump() -> None:
    _move_numbers_ahead()
    DatabaseIdentity.objects.update(jumped_at=timezone.now())


def _move_numbers_ahead() -> None:
    """To each Agent's age in milliseconds. None is given items that fast, so this is past every lost history.

    It may run before migrations, so it names only columns that every release has.
    """
    if connection.vendor == "sqlite":
        age = RawSQL("(julianday(%s) - julianday(created_at)) * 86400000", [timezone.now().isoformat()])
    else:
        age = RawSQL("extract(epoch FROM %s - created_at) * 1000", [timezone.now()])
    list(Agent.objects.select_for_update(no_key=True).order_by("id").values_list("id"))  # locks in the usual order
    Agent.objects.update(last_seq=Greatest("last_seq", Cast(age, PositiveBigIntegerField())))


def _sqlite_identity() -> str:
    return f"inode {Path(connection.settings_dict['NAME']).stat().st_ino}"


def _postgres_identity() -> str:
    """The database, the transaction that wrote its oldest row, the cluster, and the timeline that a recovery ends."""
    database = _ask("SELECT oid FROM pg_database WHERE datname = current_database()")
    loaded_by = _ask("SELECT xmin::text FROM django_migrations ORDER BY id LIMIT 1")
    try:
        with transaction.atomic():
            # A new timeline shows in the second column until the first checkpoint, and then in the first.
            cluster = _ask(
                "SELECT system_identifier || ' ' || greatest(timeline_id, min_recovery_end_timeline) "
                "FROM pg_control_system(), pg_control_checkpoint(), pg_control_recovery()"
            )
    except (ProgrammingError, NotSupportedError):  # a host may withhold these functions
        cluster = "unknown"
    return f"{database} {loaded_by} {cluster}"


def _has_table(model: type[Model]) -> bool:
    return model._meta.db_table in connection.introspection.table_names()


def _ask(sql: str) -> Any:
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchone()[0]
