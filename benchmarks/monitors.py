"""What idle Monitors cost one server process. BENCHMARK_MONITORS sets how many there are."""

import asyncio
import base64
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.bench import Bench, Site
from benchmarks.measures import Figures, cpu_seconds, kilobytes

_MONITORS = int(os.environ.get("BENCHMARK_MONITORS", "15000"))
_CONNECTING_AT_ONCE = 50
_IDLE_SECONDS = 92  # two rounds of pings, and three of presence
_PING, _PONG = 0x89, 0x8A

# Starting them through the route would take minutes, and is not what is measured.
_START_MONITORS = """
from datetime import timedelta
from django.utils import timezone
from agents.models import Agent
from calls.models import Monitor
deadline = timezone.now() + timedelta(hours=12)
Monitor.objects.bulk_create(Monitor(agent=each, lease="lease", deadline=deadline) for each in Agent.objects.all())
"""
_COUNT_PRESENT = """
from agents.models import Agent
print(sum(agent.answers == "monitor" for agent in Agent.objects.all()))
"""


def _in_database(site: Site, code: str) -> str:
    command = [sys.executable, "-c", f"import django; django.setup()\n{code}"]
    environment = site.server.environment | {"DJANGO_SETTINGS_MODULE": "config.settings"}
    return subprocess.check_output(command, env=environment, cwd=Path(__file__).parents[1], text=True)


async def _stay_idle(port: int, token: str, connecting: asyncio.Semaphore) -> None:
    """What monitor.py sends while it is idle. It returns only if the server closes the socket."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        writer.write(
            f"GET /monitor/?lease=lease&cursor=1 HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAccept-Encoding: identity\r\n"
            f"Authorization: Bearer {token}\r\nUser-Agent: switchboard-monitor/7\r\n"
            "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
            f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}\r\n\r\n".encode()
        )
        assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 101")
        await reader.readexactly((await reader.readexactly(2))[1])  # the greeting
        connecting.release()
        while (head := await reader.readexactly(2))[0] == _PING:
            content, mask = await reader.readexactly(head[1]), os.urandom(4)
            masked = bytes(byte ^ mask[n % 4] for n, byte in enumerate(content))
            writer.write(bytes([_PONG, 0x80 | len(masked)]) + mask + masked)
    finally:
        writer.close()


async def monitors(bench: Bench) -> Figures:
    with bench.site(pairs=1, listeners=_MONITORS) as site:
        _in_database(site, _START_MONITORS)
        memory, at_start = kilobytes(site.pid, "VmRSS"), cpu_seconds(site.pid)
        crowd, connecting = [], asyncio.Semaphore(_CONNECTING_AT_ONCE)
        for _, token in site.seeded["listeners"]:
            await asyncio.wait_for(connecting.acquire(), 60)
            crowd.append(asyncio.ensure_future(_stay_idle(site.server.port, token, connecting)))
        await asyncio.sleep(15)
        connected = cpu_seconds(site.pid)
        await asyncio.sleep(_IDLE_SECONDS)
        cpu, memory = cpu_seconds(site.pid) - connected, kilobytes(site.pid, "VmRSS") - memory
        present = int(await asyncio.to_thread(_in_database, site, _COUNT_PRESENT))
        lost = [each.exception() for each in crowd if each.done()]
        assert (len(lost), present) == (0, _MONITORS), (len(lost), lost[:3], present)
        for each in crowd:
            each.cancel()
    return {
        "KB for each idle Monitor": memory / _MONITORS,
        "CPU, % of a core": 100 * cpu / _IDLE_SECONDS,
        "CPU to connect one, ms": 1000 * (connected - at_start) / _MONITORS,
    }
