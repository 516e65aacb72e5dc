"""Notices that the database is a restored copy, and moves every Agent's `seq` past the history that was lost.

Clients still hold cursors from that history. If its numbers were given again, those cursors would skip the new lines.
"""

import logging
import sqlite3
import threading
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from django.db import NotSupportedError, ProgrammingError, connection, transaction
from django.db.models import Model
from django.utils import timezone

from agents.models import Agent, DatabaseIdentity

logger = logging.getLogger(__name__)

# No Agent is given items this fast for long. So its age, in these units, is past every `seq` of every lost history,
# even one that began with an earlier restore of the same backup.
_TIME_PER_ITEM = timedelta(milliseconds=1)

_found_older_restore = threading.Event()


def mark_as_backup(copy: sqlite3.Connection) -> None:
    """A backup may be written over the live file, and would then have that file's identity."""
    if _has_table(DatabaseIdentity):
        with copy:
            copy.execute(f"UPDATE {DatabaseIdentity._meta.db_table} SET value = 'backup'")


def last_restored_at() -> datetime | None:
    return DatabaseIdentity.objects.values_list("restored_at", flat=True).first()


def check_for_restore(**signal: Any) -> None:
    """Runs before a server or worker gives out any item, and after migrating, which may have added the table."""
    if not _has_table(DatabaseIdentity):
        return
    identity = _sqlite_identity() if connection.vendor == "sqlite" else _postgres_identity()
    # When the table is new, `check_for_older_restore` may just have found a restore, and had nowhere to say so.
    first = {"value": identity, "restored_at": timezone.now() if _found_older_restore.is_set() else None}
    with transaction.atomic():
        known, _ = DatabaseIdentity.objects.select_for_update().get_or_create(id=1, defaults=first)
        if known.value != identity:
            _move_numbers_ahead()
            DatabaseIdentity.objects.update(value=identity, restored_at=timezone.now())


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


def _move_numbers_ahead() -> None:
    """It may run before migrations, so it names only columns that every release has."""
    now = timezone.now()
    agents = list(Agent.objects.select_for_update(no_key=True).only("created_at", "last_seq").order_by("id"))
    for agent in agents:
        agent.last_seq = max(agent.last_seq, (now - agent.created_at) // _TIME_PER_ITEM)
    Agent.objects.bulk_update(agents, ["last_seq"], batch_size=200)
    logger.warning("This database was restored or moved. Each Agent's seq has jumped ahead, so no cursor skips a line.")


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
