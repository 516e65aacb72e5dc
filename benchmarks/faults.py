"""100,000 lines through two servers on PostgreSQL, as every part is killed and frozen. None may go astray.

The first server runs with `--processes 2`.
"""

import asyncio
import tempfile
import time
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.measures import Figures
from tests.support.cluster import Cluster
from tests.support.services import services
from tests.support.traffic import traffic_on

_LINES = 100_000
_LINES_BETWEEN_FAULTS = 2_500


def _run() -> Figures:
    with (
        tempfile.TemporaryDirectory() as folder,
        services() as backing,
        Cluster(Path(folder), *backing, processes=2, SWITCHBOARD_RATE_LIMITS="off") as cluster,
        traffic_on(cluster.servers, between_lines=0, between_reads=1) as traffic,
    ):
        faults, count = cluster.faults(seed=2), 0
        while traffic.line_count < _LINES:
            if traffic.line_count > (count + 0.5) * _LINES_BETWEEN_FAULTS:
                next(faults)
                count += 1
            traffic.flows()
            time.sleep(1)
    return {
        "lines, each heard once and in order": traffic.line_count,
        "reviewed lines allowed, and heard": len(traffic.allowed),
        "kills and freezes": count,
    }


async def faults(bench: Bench) -> Figures:
    return await asyncio.to_thread(_run) if bench.storage() else {}
