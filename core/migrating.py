"""Migrating at the start of a server or command."""

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from core import timeouts
from core.keys import keyring
from core.locks import Lock


def migrate() -> None:
    """Brings the database up to date and opens its keyring. Processes that start together take turns."""
    timeouts.lift()
    if connection.vendor == "sqlite":
        with FileLock(f"{settings.DATABASES['default']['NAME']}.migrate.lock"):
            migrate_if_behind()
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [int(Lock.MIGRATIONS)])
        try:
            migrate_if_behind()
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [int(Lock.MIGRATIONS)])


def migrate_if_behind() -> None:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", interactive=False, verbosity=0)
    keyring.load()
