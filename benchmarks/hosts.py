"""What the `swb` client adds to an answer, to a start, and to an idle machine."""

import asyncio
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.client import Connection
from benchmarks.measures import Figures, cpu_seconds, kilobytes, milliseconds, wakes_on
from tests.support.swb import SwbMachine


async def hosts(bench: Bench) -> Figures:
    with bench.site(pairs=1) as site, tempfile.TemporaryDirectory() as folder:
        owner = site.server.person("Maya")
        owner.set(hourly_line_budget=0)
        desk, ci = (SwbMachine(Path(folder, name)).becomes(owner, name) for name in ("desk", "ci"))
        pid, chat = desk.answers_in_python("lambda line: line.text").process.pid, owner.agent("asker")
        try:
            asker = Connection(site.server.port, chat.app.token, chat.token)
            await asker.tool("place_call", to="desk")
            ask = partial(asker.tool, "talk", text="Which port?", kind="question", wait_seconds=30)
            answers, wakes, memory = [], [], []
            for _ in range(10):
                answers += [await milliseconds(ask) for _ in range(1_000)]
                wakes += await wakes_on(site, 30)
                memory.append(kilobytes(pid, "VmRSS") / 1024)
            cpu = cpu_seconds(pid)
            await asyncio.sleep(45)
            cpu = cpu_seconds(pid) - cpu
            importing = partial(subprocess.run, [sys.executable, "-c", "import click, httpx2; from mcp import Client"])
            steps = [partial(asyncio.to_thread, each) for each in (partial(ci.says, "ask", "desk", "Hi"), importing)]
            starts = [await milliseconds(steps[0]) / await milliseconds(steps[1]) for _ in range(9)]
        finally:
            desk.close()
    return {
        "an answer, in wakes": statistics.median(answers) / statistics.median(wakes),
        "swb ask, in imports": statistics.median(starts),
        "idle host, % of a core": 100 * cpu / 45,
        "host after 1,000 questions, MB": memory[0],
        "host after 10,000, MB": memory[-1],
    }
