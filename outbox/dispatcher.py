"""Sends what is due, so that no slow receiver or busy organisation delays another.

One thread does all the database work, and each network call has a thread of its own. Each organisation has a share of
those threads for each kind of message, and receivers that are failing get only part of it.
"""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import Exists, Min, OuterRef, Q
from django.utils import timezone

from core.sweep import give_way, report
from outbox import attempts
from outbox.failures import Cause, Failure
from outbox.kinds import KINDS
from outbox.models import Destination, Message

SENDERS = 256  # half are kept for organisations that have nothing under way
SHARE = 8
SHARE_FOR_FAILING = 4
LOOK_SECONDS = 0.25
RENEW_SECONDS = 2.0


@dataclass(frozen=True)
class _Due:
    key: str
    share: tuple[int, str]  # the organisation, and the kind of message
    is_failing: bool


def send_due(*, collectors: Sequence[Callable[[], None]] = (), should_stop: Callable[[], bool] = lambda: False) -> None:
    """Returns when nothing is due or under way. `collectors` queue the messages that are derived from other rows."""
    with ThreadPoolExecutor(SENDERS, thread_name_prefix="outbox") as senders:
        dispatcher = _Dispatcher(senders)
        while not should_stop():
            for collect in collectors:
                with _reporting(collect.__name__):
                    collect()
            if not dispatcher.run_round():
                break
        dispatcher.finish()


class _Dispatcher:
    def __init__(self, senders: ThreadPoolExecutor) -> None:
        self.senders = senders
        self.waiting: list[_Due] = []
        self.under_way: dict[Future[Any], tuple[_Due, list[Message]]] = {}
        self.renewed_at = time.monotonic()

    def run_round(self) -> bool:
        """Looks at the queue once, and sends until it is time to look again. False if there was nothing to do."""
        self.waiting = []
        with _reporting("Reading the outbox"):
            self.waiting = _find_due()
        if not self.waiting and not self.under_way:
            return False
        ends_at = time.monotonic() + LOOK_SECONDS
        while (left := ends_at - time.monotonic()) > 0 and (self.waiting or self.under_way):
            if due := self._take_next():
                with _reporting("Claiming a message"):
                    self._start(due)
            self._record_finished(0 if due else left)
        return True

    def finish(self) -> None:
        while self.under_way:
            self._record_finished(LOOK_SECONDS)

    def _take_next(self) -> _Due | None:
        """The longest waiting, of the share that has the least under way."""
        sending = [due for due, _ in self.under_way.values()]
        keys, in_use = {due.key for due in sending}, Counter(due.share for due in sending)
        for_failing = Counter(due.share for due in sending if due.is_failing)

        def may_start(due: _Due) -> bool:
            if due.key in keys or in_use[due.share] >= SHARE:
                return False
            if due.is_failing and for_failing[due.share] >= SHARE_FOR_FAILING:
                return False
            return len(sending) < (SENDERS // 2 if due.is_failing or in_use[due.share] else SENDERS)

        ready = filter(may_start, self.waiting)
        if chosen := min(ready, key=lambda due: (due.is_failing, in_use[due.share]), default=None):
            self.waiting.remove(chosen)
        return chosen

    def _start(self, due: _Due) -> None:
        with give_way():
            messages = attempts.claim(due.key, due.share[0])
        if not messages:
            return
        try:
            send = KINDS[messages[0].kind].compose(messages)
        except Exception as error:
            self._record(messages, None, error)
            return
        if send:
            self.under_way[self.senders.submit(send)] = due, messages
        else:
            with give_way():
                attempts.discard(messages)
            self.waiting.append(due)

    def _record_finished(self, seconds: float) -> None:
        """One at a time, so that a burst of timeouts does not keep new messages waiting."""
        if finished := wait(self.under_way, seconds, FIRST_COMPLETED).done:
            sent = finished.pop()
            (due, messages), error = self.under_way.pop(sent), sent.exception()
            with _reporting("Recording an attempt"):
                self._record(messages, None if error else sent.result(), error)
            if not error and Message.objects.filter(destination=due.key).exists():
                self.waiting.append(due)
        if time.monotonic() - self.renewed_at > RENEW_SECONDS:
            self.renewed_at = time.monotonic()
            with _reporting("Renewing claims"):
                attempts.renew([due.key for due, _ in self.under_way.values()])

    def _record(self, messages: list[Message], result: Any, error: BaseException | None) -> None:
        kind, failure = KINDS.get(messages[0].kind), _as_failure(messages[0], error) if error else None
        follow_up = kind and (kind.on_failed if failure else kind.on_sent)
        with give_way():
            if kind and follow_up:
                try:
                    with transaction.atomic():
                        follow_up(messages, failure or result)
                except Exception as problem:
                    report(f"Following up {messages[0].kind}", problem)
                    if kind.is_repeatable:
                        failure = failure or Failure(Cause.INTERNAL, type(problem).__name__)
            attempts.record(messages, failure)


def _find_due() -> list[_Due]:
    now = timezone.now()
    its = Destination.objects.filter(key=OuterRef("destination"))
    busy = its.filter(Q(claimed_until__gt=now) | Q(paused_until__gt=now))
    due = Message.objects.filter(~Exists(busy), due_at__lte=now).annotate(failing=Exists(its.filter(failures__gt=0)))
    rows = due.values_list("destination", "organisation_id", "kind", "failing").annotate(since=Min("due_at"))
    return [_Due(key, (tenant, kind), failing) for key, tenant, kind, failing, _ in rows.order_by("since")]


def _as_failure(message: Message, error: BaseException) -> Failure:
    if isinstance(error, Failure):
        return error
    with _reporting(f"Sending {message.kind}"):
        raise error
    return Failure(Cause.INTERNAL, type(error).__name__)


@contextlib.contextmanager
def _reporting(work: str) -> Iterator[None]:
    """Logs an error and goes on, so that the other messages are still sent."""
    try:
        yield
    except Exception as error:
        report(work, error)
