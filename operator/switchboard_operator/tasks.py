"""What Celery runs. Deadlines are columns, so a task only has to look for those that have passed."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from celery import shared_task
from django.core.cache import cache
from django.db import Error as DatabaseError
from django.db import connection

from calls.listening import end_due_windows
from calls.monitors import end_due_monitors
from switchboard_operator.clean_up import delete_expired
from switchboard_operator.expiry import expire_held_lines, expire_questions, expire_rings
from switchboard_operator.models import Channel
from switchboard_operator.outbox import send_due

logger = logging.getLogger(__name__)

SCHEDULE: list[tuple[Any, int]] = []
SWEPT_AT = "swept_at"


def every(seconds: int) -> Callable[[Callable[[], None]], Callable[[], None]]:
    """Schedules a task. A run is skipped while the last is going, so a slow task never takes another's thread."""

    def schedule(work: Callable[[], None]) -> Callable[[], None]:
        running = threading.Lock()

        def run() -> None:
            if running.acquire(blocking=False):
                try:
                    work()
                except DatabaseError as error:
                    logger.error("The database failed during %s: %s", work.__name__, type(error).__name__)
                finally:
                    running.release()
                    connection.close()

        SCHEDULE.append((shared_task(name=f"switchboard.{work.__name__}")(run), seconds))
        return work

    return schedule


@every(1)
def sweep() -> None:
    end_due_windows()
    end_due_monitors()
    expire_rings()
    expire_held_lines()
    expire_questions()
    cache.set(SWEPT_AT, time.time(), None)


@every(2)
def send_pushes() -> None:
    send_due(Channel.PUSH)


@every(5)
def send_emails() -> None:
    send_due(Channel.EMAIL)


@every(600)
def clean_up() -> None:
    delete_expired()
