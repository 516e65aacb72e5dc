"""What Celery runs. Deadlines are columns, so a task only has to look for those that have passed."""

import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from allauth.idp.oidc.models import Client, Token
from celery import shared_task
from celery.worker import state
from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.db import connection
from django.utils import timezone

from accounts.mail_quotas import delete_old_counts
from agents.models import FinishedAttempt
from calls.files.attachments import delete_unsent
from calls.files.uploads import undo_interrupted_uploads
from calls.hosts import check_presence
from calls.listen_windows import due_windows, end_due_windows
from calls.monitors import due_monitors, end_due_monitor
from calls.restores import check_for_restore
from calls.search.indexing import index_new_lines
from config.features import COLLECTORS
from core.sweep import Step, report, run_steps
from integrations.mail.digest import queue_due_digests
from integrations.slack.notifications import delete_old_posts
from integrations.webhooks.models import WakeCursor
from membership.domain_verification import recheck_due_domains
from membership.emails.verification import delete_expired_links
from outbox.dispatcher import send_due
from outbox.queue import delete_old_attempts
from privacy.leaving.event_renames import clear_searches_after_erasures
from privacy.retention import enforce_retention
from privacy.worker import finish_leaving
from switchboard_operator import expiry
from switchboard_operator.decisions import finish_redactions

SCHEDULE: list[tuple[Any, int]] = []
SWEPT_AT = "swept_at"
# An app keeps its client id for good, even after a cancelled sign-in. But anyone may register one, so those that
# nobody ever allowed do go in the end.
_UNUSED_CLIENT_LIFE = timedelta(days=365)
STEPS = [
    Step(due_windows, end_due_windows, together=25),  # few commits for a burst, and no Agent locked for long
    Step(due_monitors, end_due_monitor),
    Step(expiry.due_rings, expiry.expire_ring),
    Step(expiry.calls_with_due_lines, expiry.expire_held_lines),
    Step(expiry.due_questions, expiry.expire_question),
]


def every(seconds: int) -> Callable[[Callable[[], None]], Callable[[], None]]:
    """Schedules a task. A run is skipped while the last is going, so a slow task never takes another's thread."""

    def schedule(work: Callable[[], None]) -> Callable[[], None]:
        running = threading.Lock()

        def run() -> None:
            if running.acquire(blocking=False):
                try:
                    work()
                except Exception as error:
                    report(work.__name__, error)
                finally:
                    running.release()
                    connection.close()

        SCHEDULE.append((shared_task(name=f"switchboard.{work.__name__}")(run), seconds))
        return work

    return schedule


def _is_stopping() -> bool:
    return state.should_stop is not None


@every(1)
def sweep() -> None:
    run_steps(STEPS, on_round=lambda: cache.set(SWEPT_AT, time.time(), None))


@every(1)
def send_messages() -> None:
    send_due(collectors=COLLECTORS, should_stop=_is_stopping)


@every(1)
def redact_lines() -> None:
    finish_redactions(should_stop=_is_stopping)


@every(20)
def watch_agents() -> None:
    check_presence(WakeCursor.objects.values("agent_id"))


@every(60)
def recheck_domains() -> None:
    recheck_due_domains()


@every(10)
def index_lines() -> None:
    index_new_lines()


@every(60)
def apply_retention() -> None:
    check_for_restore()  # a dump may be loaded under a running server, so each task that deletes looks first
    enforce_retention(should_stop=_is_stopping)


@every(5)
def clear_leavers() -> None:
    check_for_restore()
    finish_leaving(should_stop=_is_stopping)


@every(600)
def mail_digests() -> None:
    queue_due_digests()


@every(600)
def clean_up() -> None:
    check_for_restore()
    delete_expired()
    clear_searches_after_erasures()


def delete_expired() -> None:
    """Only rows that can no longer open anything. Nothing on the record is deleted here."""
    now = timezone.now()
    undo_interrupted_uploads()
    delete_unsent()
    delete_old_attempts()
    delete_old_posts()
    delete_old_counts()
    delete_expired_links()
    FinishedAttempt.objects.filter(expires_at__lt=now).delete()
    Session.objects.filter(expire_date__lt=now).delete()
    Token.objects.expired().delete()
    Client.objects.filter(token=None, grants=None, created_at__lt=now - _UNUSED_CLIENT_LIFE).delete()
