"""From `switchboard serve` to ready, on a database that it has served before, against the last release."""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.measures import Figures
from tests.support.processes import SWITCHBOARD, Server
from tests.support.releases import RELEASES, unpack


def _seconds_to_ready(server: Server) -> float:
    began = time.perf_counter()
    server.start()
    while not server.is_ready():
        time.sleep(0.01)
    seconds = time.perf_counter() - began
    server.stop()
    return seconds


async def start(bench: Bench) -> Figures:
    with tempfile.TemporaryDirectory() as old, tempfile.TemporaryDirectory() as new:
        programs = {old: unpack(RELEASES[-1], Path(old)), new: SWITCHBOARD}
        servers = [Server(folder, program=program, **bench.storage()) for folder, program in programs.items()]
        rounds = [list(map(_seconds_to_ready, servers)) for _ in range(6)][1:]  # the first migrates
    return {
        "seconds": statistics.median(now for _, now in rounds),
        "times the last release's": statistics.median(now / before for before, now in rounds),
    }
