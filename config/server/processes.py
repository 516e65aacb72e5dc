"""`switchboard serve --processes N`. The first process serves too, and keeps the others running on its socket."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator

_LISTENER = "INHERITED_SWITCHBOARD_SOCKET"
_RESTART_SECONDS = 2


def inherited_listener() -> socket.socket | None:
    """In one of the other processes, which from now on stops when the first does, even if that is killed."""
    if (descriptor := os.environ.pop(_LISTENER, None)) is None:
        return None

    def stop_with_the_first() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_with_the_first, daemon=True).start()
    return socket.socket(fileno=int(descriptor))


@contextlib.contextmanager
def running_others(count: int, listener: socket.socket, host: str) -> Iterator[None]:
    (reading, writing), is_stopping = os.pipe(), threading.Event()
    descriptor = os.dup(listener.fileno())  # serving closes the listener's own
    command = [sys.executable, "-P", "-c", "from config.cli import main; main()", "serve", "--host", host]

    def keep_one_running() -> None:
        while True:
            shared = {"env": os.environ | {_LISTENER: str(descriptor)}, "pass_fds": [descriptor]}
            subprocess.run(command, stdin=reading, stdout=subprocess.DEVNULL, start_new_session=True, **shared)  # type: ignore[call-overload]
            if is_stopping.wait(_RESTART_SECONDS):
                return

    keepers = [threading.Thread(target=keep_one_running) for _ in range(count)]
    for each in keepers:
        each.start()
    try:
        yield
    finally:
        is_stopping.set()
        for each_end in (writing, descriptor):
            os.close(each_end)
        for each in keepers:
            each.join()
