import signal
import threading
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.db import connection

from calls.restores import watch_for_restores
from config.server.recovery import recover
from core.migrating import migrate


class Command(BaseCommand):
    help = "Runs Celery's worker and beat, for deadlines, expiries and notifications."
    requires_system_checks: list[str] = []

    def handle(self, **options: Any) -> None:
        if not settings.REDIS_URL:
            raise CommandError(
                "Without REDIS_URL, `switchboard serve` runs these tasks itself. Set it to run a worker."
            )
        migrate()
        watch_for_restores()
        recover()
        connection.close()
        from config.celery import running_tasks

        stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        with running_tasks():
            self.stdout.write("The Switchboard worker is ready.")
            self.stdout.flush()
            stop.wait()
