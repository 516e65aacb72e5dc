"""Starts the servers that a measure needs, on loopback, and stops them after."""

import contextlib
import json
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.client import Connection
from tests.support.in_process import eventually
from tests.support.processes import Process, Server, free_port

_ROOT = Path(__file__).parents[1]


@dataclass
class Site:
    server: Server
    seeded: dict[str, Any]
    opened: list[Connection] = field(default_factory=list)

    @property
    def pid(self) -> int:
        return int(self.server.process.pid)

    @property
    def cookie(self) -> str:
        return f"Cookie: sessionid={self.seeded['session']}\r\n"

    def connections(self, who: str) -> list[Connection]:
        made = [Connection(self.server.port, *tokens) for tokens in self.seeded[who]]
        self.opened += made
        return made

    @contextlib.contextmanager
    def worker(self) -> Iterator[None]:
        """Without Redis, the server runs the tasks itself."""
        worker = Process([self.server.program, "worker"], "/dev/null", **self.server.options)
        if "REDIS_URL" in self.server.environment:
            worker.start()
        try:
            yield
        finally:
            worker.kill()


@dataclass
class Bench:
    storage: Callable[[], dict[str, str]]  # the environment for a new, empty database

    @contextlib.contextmanager
    def site(
        self,
        *,
        pairs: int,
        listeners: int = 0,
        lines: int = 0,
        prose: bool = False,
        tasks: bool = False,
        **settings: str,
    ) -> Iterator[Site]:
        with tempfile.TemporaryDirectory() as folder:
            server = Server(folder, SWITCHBOARD_RATE_LIMITS="off", **self.storage(), **settings)
            command = [sys.executable, "-m", "benchmarks.seed", *map(str, [pairs, listeners, lines, +prose, +tasks])]
            seeded = json.loads(subprocess.check_output(command, env=server.environment, cwd=_ROOT))
            site = Site(server.up(), seeded)
            try:
                yield site
            finally:
                server.kill()
                for connection in site.opened:
                    connection.close()

    @contextlib.contextmanager
    def floor(self) -> Iterator[int]:
        port = free_port()

        def listens() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        command = [sys.executable, "-m", "daphne", "-v", "0", "-b", "127.0.0.1", "-p", str(port)]
        daphne = Process([*command, "benchmarks.floor:application"], "/dev/null", cwd=_ROOT).start()
        try:
            eventually(listens, 60)
            yield port
        finally:
            daphne.kill()
