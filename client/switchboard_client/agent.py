"""The package's interface. It imports the rest late, so that `swb --help` stays quick."""

import os
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from pathlib import Path
from typing import Any, TypeVar

from switchboard_client.credentials import find_credential
from switchboard_client.lines import Answer, Line

T = TypeVar("T")
Function = Callable[[Line], str | Awaitable[str | None] | None]


def _run(work: Coroutine[Any, Any, T]) -> T:
    """From a notebook or an async function too, whose thread has a loop already."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)


class Agent:
    """With no arguments, it is the one that the environment names, or that `swb login` stored."""

    def __init__(self, site: str | None = None, token: str | None = None, *, name: str | None = None) -> None:
        self._credential = find_credential(name, site, token)

    def ask(
        self, to: str, question: str, *, files: Iterable[str | os.PathLike[str]] = (), timeout: float = 900
    ) -> Answer:
        """Raises `NoAnswer` if it is declined or the time runs out, and `SwitchboardError` if it cannot be asked."""
        from switchboard_client.asking import ask

        files = [files] if isinstance(files, str | os.PathLike) else files
        return _run(ask(self._credential, to, question, [Path(each) for each in files], timeout))

    def answer(self, function: Function, *, parallel: int = 4, timeout: float = 600) -> None:
        """Runs until it is stopped. An exception declines. A turn that a crash cut short is run again."""
        from switchboard_client.host.hosting import run_host
        from switchboard_client.host.responders import FunctionResponder

        _run(run_host(self._credential, FunctionResponder(function), parallel=parallel, timeout=timeout))
