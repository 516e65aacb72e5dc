import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from django.db import transaction

from core.locks import Lock, lock_until_commit

P = ParamSpec("P")
T = TypeVar("T")


def in_turn(change: Callable[P, T]) -> Callable[P, T]:
    """For whatever changes who is on a call or may hear whom: one transaction, and one at a time.

    These come at a human's pace. Taking turns lets each find all the calls it concerns before it locks them.
    Talking and reading never wait for a turn.
    """

    @functools.wraps(change)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        with transaction.atomic():
            lock_until_commit(Lock.OPERATOR)
            return change(*args, **kwargs)

    return run
