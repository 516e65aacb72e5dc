"""The worker's part. Each batch is a transaction that also stores how far it came, so a crash loses nothing."""

import time
from collections.abc import Callable

from core.sweeping import Step, run_steps
from switchboard_operator.leaving.renaming import due_renamings, rename_some

_STEPS = [Step(due_renamings, rename_some)]
_SECONDS_IN_A_RUN = 60


def finish_leaving(*, should_stop: Callable[[], bool] = lambda: False) -> None:
    until = time.monotonic() + _SECONDS_IN_A_RUN
    while any(step.find_due() for step in _STEPS) and time.monotonic() < until and not should_stop():
        run_steps(_STEPS, on_round=lambda: None)
        time.sleep(0.01)  # or a row that keeps failing would be asked for without pause
