"""Retention over a million lines: its speed, its memory, and another tenant's `talk` meanwhile.

RETENTION_LINES sets another size.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.bench import Bench, Site
from benchmarks.measures import Figures, milliseconds, talking


def _step(site: Site, name: str) -> str:
    command = [sys.executable, "-m", "benchmarks.old_record", name]
    return subprocess.check_output(command, env=site.server.environment, cwd=Path(__file__).parents[1], text=True)


async def retention(bench: Bench) -> Figures:
    """One organisation's own sealed and indexed lines, on 100 calls. It runs in a process of its own, as a worker."""
    lines = int(os.environ.get("RETENTION_LINES", "1000000"))
    with bench.site(pairs=1) as site:
        site.server.kill()
        _step(site, f"fill={lines}")
        site.server.up()
        step = talking(site.connections("speakers")[0])

        async def paced() -> float:
            await asyncio.sleep(0.01)
            return await milliseconds(step)

        idle = statistics.median([await paced() for _ in range(200)])
        began, during = time.perf_counter(), []
        erasing = asyncio.ensure_future(asyncio.to_thread(_step, site, "erase"))
        while not erasing.done():
            during.append(await paced())
        erased, early_peak, peak = map(int, (await erasing).split())
        assert erased == lines
    return {
        "lines a second": lines / (time.perf_counter() - began),
        "peak after a tenth, MB": early_peak / 1024,
        "peak at the end, times that": peak / early_peak,
        "idle median, ms": idle,
        "median talk, times the idle median": statistics.median(during) / idle,
        "99th percentile, times the idle median": statistics.quantiles(during, n=100)[-1] / idle,
        "slowest talk, times the idle median": max(during) / idle,
    }
