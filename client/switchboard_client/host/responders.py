"""What works out a reply: the interface, a Python function, and a program."""

import asyncio
import contextlib
import inspect
import os
import shutil
import signal
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from switchboard_client.agent import Function
from switchboard_client.credentials import TOKEN
from switchboard_client.errors import SwitchboardError
from switchboard_client.lines import Line

_MOST_BYTES = 100 * 2**20  # read into memory. The server's limit is usually lower.


@dataclass(frozen=True)
class Turn:
    line: Line
    session: Path  # a folder that lasts as long as the call's session. It may not exist yet.
    ask_owner: Callable[[str], Awaitable[bool]]


@dataclass(frozen=True)
class Reply:
    text: str
    files: dict[str, bytes] = field(default_factory=dict)
    usage: dict[str, int] | None = None


class Responder:
    name: str  # for the Agent's page
    variables: Sequence[str] = ()  # of the environment, which a service must keep

    async def check(self) -> None:
        """Raises `SwitchboardError` if it cannot work here."""

    async def respond(self, turn: Turn) -> Reply:
        """An exception declines, and its message goes to the owner."""
        raise NotImplementedError


class FunctionResponder(Responder):
    name = "Python"

    def __init__(self, function: Function) -> None:
        self._function = function

    async def respond(self, turn: Turn) -> Reply:
        is_async = inspect.iscoroutinefunction(self._function)
        result = self._function(turn.line) if is_async else await asyncio.to_thread(self._function, turn.line)
        text = await result if inspect.isawaitable(result) else result
        return Reply("" if text is None else str(text))


@contextlib.asynccontextmanager
async def running(command: Sequence[str], **options: Any) -> AsyncIterator[asyncio.subprocess.Process]:
    """It has a process group of its own, which ends with the block."""
    process = await asyncio.create_subprocess_exec(*command, start_new_session=True, **options)
    try:
        yield process
    finally:
        for how in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError, PermissionError, TimeoutError):
                os.killpg(process.pid, how)
                await asyncio.wait_for(process.wait(), 2)


def end_of(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - 2_000))
    return log.read().decode(errors="replace").strip()


def _read(file: IO[bytes]) -> bytes:
    if file.seek(0, os.SEEK_END) > _MOST_BYTES:
        raise SwitchboardError("Its output is over 100 MiB.")
    file.seek(0)
    return file.read()


class ProgramResponder(Responder):
    """The owner's own code, so it runs in no sandbox."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        found = shutil.which(folder / command[0] if os.sep in command[0] else command[0])
        if found is None:
            raise SwitchboardError(f"{command[0]} is not a program that can be run. Check its path and mode.")
        self.name, self._command, self._folder = Path(command[0]).name, [str(found), *command[1:]], folder

    async def respond(self, turn: Turn) -> Reply:
        line, inputs, kept = turn.line, turn.session / "input", turn.session / "kept"
        for folder in (inputs, kept):
            folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as outputs, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as log:
            told = {"INPUT_DIR": inputs, "OUTPUT_DIR": outputs, "SESSION_DIR": kept, "CALL_ID": line.call_id or ""}
            told |= {"KIND": line.kind, "SENDER": line.sender, "GUIDANCE": line.guidance}
            environment = {name: value for name, value in os.environ.items() if name != TOKEN}
            environment |= {f"SWITCHBOARD_{name}": str(value) for name, value in told.items()}
            streams = {"stdin": asyncio.subprocess.PIPE, "stdout": out, "stderr": log}
            async with running(self._command, cwd=self._folder, env=environment, **streams) as process:
                await process.communicate(line.text.encode())
            if process.returncode:
                raise SwitchboardError(f"{self.name} exited with {process.returncode}.\n{end_of(log)}")
            files = {}
            for path in sorted(filter(Path.is_file, Path(outputs).rglob("*"))):
                with path.open("rb") as file:
                    files["-".join(path.relative_to(outputs).parts)] = _read(file)
            return Reply(_read(out).decode(errors="replace").removesuffix("\n"), files)
