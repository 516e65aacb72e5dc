"""Calls between two partners' servers: how soon a line wakes its listener, and that none goes astray through faults."""

import asyncio
import contextlib
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench
from benchmarks.client import Connection
from benchmarks.measures import Figures, milliseconds, talking
from tests.support.partner_servers import SETTINGS, PartnerServers, connect, pair
from tests.support.partner_traffic import traffic_between
from tests.support.processes import Process, Server
from tests.support.services import Redis

_WAKES = 300
_SETTLE_SECONDS = 0.15  # for a line's outcome and receipt to go back
_LINES = 5_000
_FAULTS = 13  # one of each


@contextlib.contextmanager
def _server(bench: Bench) -> Iterator[Server]:
    """On PostgreSQL it has a worker, and a Redis of its own, or the two servers would hear each other's wake-ups."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as running:
        if storage := bench.storage():
            redis = Redis(folder)
            running.callback(redis.up().kill)
            storage["REDIS_URL"] = redis.url
        server = running.enter_context(Server(folder, **SETTINGS, **storage))
        if storage:
            running.callback(Process([server.program, "worker"], "/dev/null", **server.options).start().kill)
        yield server


def _connection(chat: Any) -> Connection:
    return Connection(chat.app.site.port, chat.app.token, chat.token)


async def _wake(speaker: Connection, hearer: Connection) -> float:
    """From sending `talk` to holding the reply of a parked `listen`."""
    listening = asyncio.ensure_future(hearer.tool("listen"))
    await asyncio.sleep(0.02)
    saying = asyncio.ensure_future(talking(speaker)())
    taken = await milliseconds(lambda: listening)
    await saying
    assert [item["source"]["kind"] for item in listening.result()["items"]] == ["line"]
    await asyncio.sleep(_SETTLE_SECONDS)
    await speaker.tool("check")
    return taken


async def partners(bench: Bench) -> Figures:
    """A wake from the other server, against a wake from the listener's own. The two take turns."""
    with _server(bench) as here, _server(bench) as there:
        maya, omar = pair(here, there)
        calls = [(omar.agent("near"), omar.agent("hears-near")), (maya.agent("far"), omar.agent("hears-far"))]
        for call in calls:
            connect(*call)
        near, far = ([_connection(chat) for chat in call] for call in calls)
        far[0].may_be_held = True
        turns = [(await _wake(*near), await _wake(*far)) for _ in range(20 + _WAKES)][20:]
        for connection in near + far:
            connection.close()
    local, remote = map(statistics.median, zip(*turns, strict=True))
    return {"local wake, median ms": local, "wake from a partner, median ms": remote, "in local wakes": remote / local}


def _run_faults() -> Figures:
    began = time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        PartnerServers(Path(folder)) as both,
        traffic_between(both.servers, between_lines=0.1) as traffic,
    ):
        faults = both.faults(seed=2)
        for count in range(1, _FAULTS + 1):
            next(faults)
            traffic.flows()
            traffic.wait_until(lambda: traffic.line_count >= _LINES * count / _FAULTS)  # noqa: B023 (used at once)
    heard = sum(map(len, traffic.heard.values()))
    return {
        "lines, each with its speaker told": traffic.line_count,
        "heard once and in order": heard,
        "denied, and never heard": traffic.line_count - heard,
        "kills, freezes and cuts": _FAULTS,
        "seconds": time.monotonic() - began,
    }


async def partner_faults(bench: Bench) -> Figures:
    """It has a server on each database, so it runs once, with the PostgreSQL figures."""
    return await asyncio.to_thread(_run_faults) if bench.storage() else {}
