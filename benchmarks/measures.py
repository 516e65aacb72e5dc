"""Each measure starts what it needs and returns its figures by name."""

import asyncio
import itertools
import os
import re
import statistics
import time
import timeit
from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import partial
from pathlib import Path

import httpx2
from django.conf import settings

from benchmarks.bench import Bench, Site
from benchmarks.client import Connection

Figures = dict[str, float]
Step = Callable[[], Awaitable[object]]

_numbers = itertools.count()
_LISTENERS = 5_000
_POLL_SECONDS = 45


def talking(speaker: Connection) -> Step:
    return lambda: speaker.tool("talk", text=f"{(n := next(_numbers)):08} " + "x" * 191, key=str(n))


async def _rate(steps: list[Step], seconds: float) -> float:
    async def repeat(step: Step) -> int:
        done = 0
        while time.perf_counter() < began + seconds:
            await step()
            done += 1
        return done

    began = time.perf_counter()
    return sum(await asyncio.gather(*map(repeat, steps))) / (time.perf_counter() - began)


async def milliseconds(step: Step) -> float:
    began = time.perf_counter()
    await step()
    return 1000 * (time.perf_counter() - began)


async def talk(bench: Bench) -> Figures:
    """Lines a second from 16 senders, against the floor. The two take turns, five times."""
    with bench.floor() as port, bench.site(pairs=16) as site:
        floor, real = (
            [talking(Connection(port)) for _ in range(16)],
            [talking(each) for each in site.connections("speakers")],
        )
        await _rate(floor, 1), await _rate(real, 2)
        rounds = [(await _rate(floor, 2), await _rate(real, 2)) for _ in range(5)]
    return {
        "floor, calls a second": statistics.median(base for base, _ in rounds),
        "talk, lines a second": statistics.median(rate for _, rate in rounds),
        "share of the floor": statistics.median(rate / base for base, rate in rounds),
    }


async def rules(bench: Bench) -> Figures:
    """Lines a second with 200 rules that let them pass, against none. The two servers take turns."""
    with bench.site(pairs=16) as bare, bench.site(pairs=16) as ruled:
        owner = {"Authorization": f"Bearer {ruled.seeded['personal_token']}"}
        for number in range(200):
            hours = {"days": [1 + number % 7], "from": f"{number % 24:02}:{number // 24:02}", "to": "23:59"}
            action, who = ("line", "my_contacts") if number % 2 else ("attachment", "anyone")
            rule = {"action": action, "who": who, "effect": "ask", "hours": hours}
            ruled.server.http.post("/api/v1/consent-rules/", json=rule, headers=owner).raise_for_status()
        steps = [[talking(each) for each in site.connections("speakers")] for site in (bare, ruled)]
        rounds = [[await _rate(each, 2) for each in steps] for _ in range(6)][1:]
    return {"share of the rate with none": statistics.median(some / none for none, some in rounds)}


async def wakes_on(site: Site, count: int) -> list[float]:
    """From sending `talk` to holding the reply of a parked `listen`."""
    speaker, hearer, times = site.connections("speakers")[0], site.connections("hearers")[0], []
    await hearer.tool("check")
    for _ in range(count):
        listening = asyncio.ensure_future(hearer.tool("listen"))
        await asyncio.sleep(0.02)
        saying = asyncio.ensure_future(talking(speaker)())
        times.append(await milliseconds(lambda: listening))  # noqa: B023 (awaited within this pass)
        await saying
        assert len(listening.result()["items"]) == 1
    return times


async def wake(bench: Bench) -> Figures:
    """A wake, in round trips of the floor. The two take turns, since the machine's speed drifts."""
    trips: list[float] = []
    wakes: list[float] = []
    with bench.floor() as port, bench.site(pairs=1) as site:
        step = talking(Connection(port))
        await wakes_on(site, 20)
        for _ in range(12):
            trips += [await milliseconds(step) for _ in range(200)]
            wakes += await wakes_on(site, 40)
    floor, median = statistics.median(trips), statistics.median(wakes)
    return {"floor round trip, ms": floor, "wake, median ms": median, "in floor round trips": median / floor}


def kilobytes(pid: int, field: str) -> int:
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1])


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def parked(bench: Bench) -> Figures:
    """5,000 Agents that listen again every 45 seconds, evenly spread, and a wake beside them."""

    async def keep_listening(listener: Connection, place: int) -> None:
        await asyncio.sleep(place * _POLL_SECONDS / _LISTENERS)
        while True:
            await listener.tool("listen")

    with bench.site(pairs=1, listeners=_LISTENERS) as site:
        await wakes_on(site, 20)
        alone, memory = await wakes_on(site, 600), kilobytes(site.pid, "VmRSS")
        crowd = [asyncio.ensure_future(keep_listening(each, n)) for n, each in enumerate(site.connections("listeners"))]
        await asyncio.sleep(_POLL_SECONDS + 2)
        cpu = cpu_seconds(site.pid)
        await asyncio.sleep(_POLL_SECONDS)
        cpu, memory = cpu_seconds(site.pid) - cpu, kilobytes(site.pid, "VmRSS") - memory
        beside = await wakes_on(site, 600)
        assert not any(each.done() for each in crowd)
        for each in crowd:
            each.cancel()
    p99 = [statistics.quantiles(times, n=100)[98] for times in (alone, beside)]
    return {
        "KB for each listener": memory / _LISTENERS,
        "CPU, % of a core": 100 * cpu / _POLL_SECONDS,
        "wake median, times that with none": statistics.median(beside) / statistics.median(alone),
        "wake p99, times that with none": p99[1] / p99[0],
    }


async def deadlines(bench: Bench) -> Figures:
    """How late the sweep ends 500 listen windows that were opened in one burst, with nobody polling."""
    with bench.site(pairs=500) as site, site.worker():
        owner = {"Authorization": f"Bearer {site.seeded['personal_token']}"}
        site.server.http.patch("/api/v1/me/", json={"silence_minutes": 1}, headers=owner).raise_for_status()
        replies = [await hearer.tool("listen", wait_seconds=0) for hearer in site.connections("hearers")]
        await asyncio.sleep(75)
        late = []
        for hearer, reply, call_id in zip(site.connections("hearers"), replies, site.seeded["calls"], strict=True):
            paused = (await hearer.tool("get_call", call_id=call_id))["lines"][-1]
            assert paused["data"]["text"].endswith("paused listening")
            due, ended = map(datetime.fromisoformat, (reply["listen"]["silence_ends_at"], paused["at"]))
            late.append((ended - due).total_seconds())
    return {"seconds late, median": statistics.median(late), "seconds late, worst": max(late)}


async def history(bench: Bench) -> Figures:
    """A million lines against 100,000, a tenth of them on the measured call. The two servers take turns."""

    def steps(site: Site) -> dict[str, Step]:
        speaker, hearer = site.connections("speakers")[0], site.connections("hearers")[0]
        return {
            "talk": talking(speaker),
            "check": lambda: hearer.tool("check"),
            "get_call": lambda: hearer.tool("get_call", call_id=site.seeded["calls"][0]),
            "Inbox": lambda: hearer.request("GET /", site.cookie),
        }

    with bench.site(pairs=10, lines=100_000) as small, bench.site(pairs=10, lines=1_000_000) as large:
        return await _growth(steps(small), steps(large), turns=400)


async def _growth(small: dict[str, Step], large: dict[str, Step], *, turns: int) -> Figures:
    times: dict[str, list[list[float]]] = {name: [[], []] for name in small}
    for turn in range(turns):
        for name, step in (small, large)[turn % 2].items():
            times[name][turn % 2].append(await milliseconds(step))
    figures = {}
    for name, (few, many) in times.items():
        figures[f"{name}, ms"] = statistics.median(few)
        figures[f"{name} at ten times, times that"] = statistics.median(many) / statistics.median(few)
    return figures


async def minutes(bench: Bench) -> Figures:
    """100,000 done tasks against 10,000, all on one call, beside a few open ones. The two servers take turns."""

    async def steps(site: Site) -> dict[str, Step]:
        speaker, hearer, call_id = (
            site.connections("speakers")[0],
            site.connections("hearers")[0],
            site.seeded["calls"][0],
        )
        for number in range(5):
            await speaker.tool("talk", text=f"Open {number}", kind="question")
        routes = ["minutes/", "minutes/?owed=by_us", "minutes/?state=done", "digest/"]
        return {
            "whoami": partial(hearer.tool, "whoami"),
            "get_call": partial(hearer.tool, "get_call", call_id=call_id),
            "a page of minutes": partial(hearer.tool, "get_call", call_id=call_id, only="minutes"),
            "the call's page": partial(hearer.request, f"GET /calls/{call_id}/", site.cookie),
            **{route: partial(hearer.request, f"GET /api/v1/{route}", site.cookie) for route in routes},
        }

    with (
        bench.site(pairs=1, lines=10_000, tasks=True) as small,
        bench.site(pairs=1, lines=100_000, tasks=True) as large,
    ):
        return await _growth(await steps(small), await steps(large), turns=30)


async def export(bench: Bench) -> Figures:
    """The server's peak memory over an export of each format, for 10,000 lines and for 100,000."""
    peaks = []
    for lines in (10_000, 100_000):
        with bench.site(pairs=10, lines=lines) as site:
            for extension, headings in [("csv", 1), ("jsonl", 0)]:
                cookies = {"sessionid": site.seeded["session"]}
                with httpx2.stream(
                    "GET", f"{site.server.url}/audit/lines.{extension}", cookies=cookies, timeout=60
                ) as reply:
                    assert sum(1 for _ in reply.iter_lines()) == lines + headings
            peaks.append(kilobytes(site.pid, "VmHWM") / 1024)
    return {"peak for 10,000, MB": peaks[0], "peak for 100,000, times that": peaks[1] / peaks[0]}


async def inspection(bench: Bench) -> Figures:
    """Awkward artifacts, at the largest size against a tenth of it. Linear time gives 10."""
    if not settings.configured:
        settings.configure()
    from core.inspection import inspect  # marking its kinds for translation needs settings

    inspect("Waits until Kingfisher is warm.")
    units = ["a", "://a:", "sk-", "-----BEGIN ", "eyJaaaaaaaaaa", "://" + "a:" * 90, "token=", "key ", "4111 ", "DE44 "]
    units += ["password: a1 ", "cookie: a=", "mysql ", "-----BEGIN PRIVATE" + " KEY-----\nQz7wKp\n", "é"]

    def seconds(text: str, times: int = 1) -> float:
        return min(timeit.repeat(partial(inspect, text), number=times, repeat=3, timer=time.process_time)) / times

    pairs = [(seconds(text := unit * (26_214 // len(unit)), 10), seconds(text * 10)) for unit in units]
    line = "I have looked at the migration, and it is fine. Could you run the billing tests again on staging? " * 2
    return {
        "a plain line, µs": 1e6 * seconds(line, 1000),
        "256 KiB of source, ms": 1000 * seconds((Path(__file__).read_text() * 40)[:262_140]),
        "worst 256 KiB, ms": 1000 * max(large for _, large in pairs),
        "worst growth at ten times the size": max(large / small for small, large in pairs),
    }
