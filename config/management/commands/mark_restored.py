from typing import Any

from django.core.management.base import BaseCommand

from calls.restores import mark_as_restored
from core.migrating import migrate


class Command(BaseCommand):
    help = "Treats the database as a restored backup. Run it after rolling a disk back, before you start the server."

    def handle(self, **options: Any) -> None:
        migrate()
        mark_as_restored()
        self.stdout.write("Retention is paused, and each admin's Inbox says what to do again.")
