"""Works through rows whose deadline has passed, so that no row, lock or tenant makes the others late.

A sweep goes in rounds. Each round asks every step afresh what is due, and takes a few rows of each tenant.
"""

import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest

from django.db import Error as DatabaseError
from django.db import connection, transaction
from psycopg.errors import LockNotAvailable

from core.logs import log_rarely

logger = logging.getLogger(__name__)

ROWS_PER_TURN = 10
_LOCK_WAIT_MS = 100
_SLOWEST_RETRY_SECONDS = 300


class Step:
    """One kind of deadline.

    `find_due` gives pairs of a row's id and its organisation's id. `end` is called in a transaction with up to
    `together` ids, and must check under its own locks that they are still due.
    """

    def __init__(
        self, find_due: Callable[[], Iterable[tuple[int, int]]], end: Callable[..., None], *, together: int = 1
    ) -> None:
        self.find_due, self.end, self.together = find_due, end, together
        self._retries: dict[int, tuple[float, float]] = {}  # of each row that fails: when, and after how many seconds

    def run_round(self, tried: set[int]) -> bool:
        """Adds to `tried`, and says whether any due row has yet to be tried."""
        tenant_of, now = dict(self.find_due()), time.monotonic()
        self._retries = {row: retry for row, retry in self._retries.items() if row in tenant_of}
        ready = [row for row in tenant_of if row not in self._retries or self._retries[row][0] <= now]
        queues: dict[int, list[int]] = defaultdict(list)
        for row in sorted(ready, key=tried.__contains__):  # so that locked rows do not fill their tenant's turn
            queues[tenant_of[row]].append(row)
        turns = zip_longest(*(queue[: max(ROWS_PER_TURN, self.together)] for queue in queues.values()))
        rows = [row for turn in turns for row in turn if row is not None]

        locked_tenants: set[int] = set()  # each may cost one wait for a lock in a round
        for start in range(0, len(rows), self.together):
            group = [row for row in rows[start : start + self.together] if tenant_of[row] not in locked_tenants]
            if len(group) > 1 and self._end_together(group):
                tried.update(group)
                continue
            for row in group:
                if tenant_of[row] not in locked_tenants:
                    tried.add(row)
                    if self._end_alone(row) == "locked":
                        locked_tenants.add(tenant_of[row])
        return not tried.issuperset(ready)

    def _end_together(self, rows: list[int]) -> bool:
        try:
            self._end(rows)
        except Exception:
            return False  # each is now tried alone, which finds the one at fault
        return True

    def _end_alone(self, row: int) -> str:
        try:
            self._end([row])
        except Exception as error:
            if isinstance(error.__cause__, LockNotAvailable):
                return "locked"
            seconds = min(2 * self._retries[row][1], _SLOWEST_RETRY_SECONDS) if row in self._retries else 1
            self._retries[row] = time.monotonic() + seconds, seconds
            report(self.end.__name__, error, f" for id {row} ({len(self._retries)} failing)")
            return "failed"
        return "ended"

    def _end(self, rows: list[int]) -> None:
        with transaction.atomic():
            began = time.monotonic()
            if connection.vendor == "postgresql":
                with connection.cursor() as cursor:
                    cursor.execute(f"SET LOCAL lock_timeout = {_LOCK_WAIT_MS}")
            self.end(*rows)
        if connection.vendor == "sqlite":
            # Its writers poll for the one write lock, so transactions back to back would starve `talk`.
            time.sleep(time.monotonic() - began)


def run_steps(steps: Sequence[Step], *, on_round: Callable[[], None]) -> None:
    """Returns once every due row has been tried. `on_round` follows each round in which every step could run."""
    tried: dict[Step, set[int]] = defaultdict(set)
    more = True
    while more:
        more, all_ran = False, True
        for step in steps:
            try:
                more |= step.run_round(tried[step])
            except Exception as error:
                all_ran = False
                report(step.find_due.__name__, error)
        if all_ran:
            on_round()


@contextlib.contextmanager
def give_way() -> Iterator[None]:
    """Around one of many transactions. On SQLite, it then leaves the write lock free for as long as that took."""
    began = time.monotonic()
    yield
    if connection.vendor == "sqlite":
        time.sleep(time.monotonic() - began)


def log_failure(work: str, error: Exception, detail: str = "") -> None:
    """Call it while handling the error. A database's own message is left out, since it can quote a line."""
    from_database = isinstance(error, DatabaseError)
    message = f"{work} failed{detail} with {type(error).__name__}, and will be tried again."
    log_rarely(logger, f"{work} {type(error).__name__}", message, traceback=not from_database)


def report(work: str, error: Exception, detail: str = "") -> None:
    """As `log_failure`, on the thread that did the work. The event loop may not touch a connection."""
    log_failure(work, error, detail)
    if isinstance(error, DatabaseError):
        connection.close()  # it may be broken
