"""Sends a call's events from the process that made them, as they commit, so that no line waits for the worker.

It is only a short cut: whatever it does not get acknowledged, for any reason, the outbox sends a second later.
"""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection, transaction

from core.sweep import report
from federation.partners.models import RemoteCall
from federation.partners.outbound import acknowledge, next_batch, send_batch
from outbox.failures import Failure

_THREADS_PER_PARTNER = 4
_SECONDS = 3
# A line's outcome and its receipt then travel together, and do not slow the wake that comes between them.
_LINGER_SECONDS = 0.04

_threads = ThreadPoolExecutor(32, thread_name_prefix="partners")
_lock = threading.Condition()
_waiting: dict[tuple[int, int], set[int]] = {}  # calls' ids, for each thread that is at work
_urgent: set[tuple[int, int]] = set()


def send_after_commit(remote_call: RemoteCall, can_wait: bool) -> None:
    transaction.on_commit(lambda: send_soon(remote_call=remote_call, can_wait=can_wait), robust=True)


def send_soon(*, remote_call: RemoteCall, can_wait: bool = False) -> None:
    partnership = remote_call.partnership
    if partnership.failing_since or partnership.ended_at:
        return
    queue = (partnership.id, remote_call.call_id % _THREADS_PER_PARTNER)
    with _lock:
        if queue not in _waiting:
            _threads.submit(_drain, queue)
        _waiting.setdefault(queue, set()).add(remote_call.call_id)
        if not can_wait:
            _urgent.add(queue)
            _lock.notify_all()


def is_idle() -> bool:
    return not _waiting


def _drain(queue: tuple[int, int]) -> None:
    while True:
        with _lock:
            _lock.wait_for(lambda: queue in _urgent or not _waiting[queue], _LINGER_SECONDS)
            _urgent.discard(queue)
            call_ids, _waiting[queue] = _waiting[queue], set()
            if not call_ids:
                del _waiting[queue]
                return
        try:
            with contextlib.suppress(Failure):
                for call_id in call_ids:
                    _send(call_id)
        except Exception as error:
            report("Sending to a partner", error)
        finally:
            _let_go_of_the_database()


def _send(call_id: int) -> None:
    batch = next_batch(call_id)
    if batch and not batch.has_files:  # an upload would keep the other calls waiting
        _let_go_of_the_database()
        if remote_call := acknowledge(call_id, send_batch(batch, _SECONDS)):
            send_soon(remote_call=remote_call)


def _let_go_of_the_database() -> None:
    if connection.vendor != "sqlite" or connection.errors_occurred:
        connection.close()  # back to the pool
