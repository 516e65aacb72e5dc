"""The server's CPU and memory while it refuses a list that fills a request, at each door."""

from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.measures import Figures, cpu_seconds, kilobytes
from core import limits
from tests.support.long_lists import TOO_LONG, long_requests


async def lists(bench: Bench) -> Figures:
    figures: Figures = {}
    with bench.site(pairs=1) as site:
        admin = site.server.person("Admin")
        chat = admin.agent("planner")
        call = chat.calls(site.server.person("Other").agent("builder"))
        for send in long_requests(admin, chat, call, 100_000).values():
            send()  # so that imports are not counted
        idle = kilobytes(site.pid, "VmRSS")
        for name, send in long_requests(admin, chat, call, limits.BODY_BYTES - 10_000).items():
            Path(f"/proc/{site.pid}/clear_refs").write_text("5")  # the peak starts again from here
            began, before = cpu_seconds(site.pid), kilobytes(site.pid, "VmRSS")
            assert TOO_LONG.search(send()), name
            figures[f"{name}: CPU, s"] = cpu_seconds(site.pid) - began
            figures[f"{name}: memory added, MB"] = (kilobytes(site.pid, "VmHWM") - before) * 1024 / 1e6
        figures["memory kept after them all, MB"] = (kilobytes(site.pid, "VmRSS") - idle) * 1024 / 1e6
    return figures
