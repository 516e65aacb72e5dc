"""Linux namespaces that keep real apps on loopback, and end whatever they leave running."""

import ctypes
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.processes import missing, require

CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)  # os.unshare and os.setns came with Python 3.12


@contextmanager
def _restoring_the_network():
    with Path("/proc/thread-self/ns/net").open() as before:
        yield
        assert _libc.setns(before.fileno(), CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())


@contextmanager
def loopback_only():
    """Moves this thread, and the threads and processes that it starts, to a network that has only loopback."""
    ip = require("ip", also_in=["/usr/sbin", "/sbin"])
    with _restoring_the_network():
        if _libc.unshare(CLONE_NEWNET) != 0:
            missing(f"A network namespace, which needs root ({os.strerror(ctypes.get_errno())}),")
        subprocess.run([ip, "link", "set", "lo", "up"], check=True)
        yield


class ProcessNamespace:
    """Apps start daemons that outlive them. Closing the namespace ends those too, and nothing else."""

    def __init__(self):
        options = ["--pid", "--fork", "--kill-child", "--mount-proc"]
        init = ["bash", "-c", "echo ready; read -r"]  # it reaps orphans, and ends with pytest, which holds its stdin
        self.holder = subprocess.Popen(
            [require("unshare"), *options, *init], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self.holder.stdout.readline() == b"ready\n"

    def command(self, arguments, folder):
        """The command line that runs `arguments` inside, in `folder`."""
        namespaces = f"/proc/{self.holder.pid}/ns"
        enter = [require("nsenter"), f"--pid={namespaces}/pid_for_children", f"--mount={namespaces}/mnt"]
        return [*enter, "env", f"--chdir={folder}", *map(str, arguments)]

    def close(self):
        self.holder.communicate(timeout=60)
