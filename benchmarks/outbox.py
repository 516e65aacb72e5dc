"""One organisation's webhook, and `talk`, while other organisations have 1,000 deliveries stuck on dead receivers."""

import asyncio
import contextlib
import itertools
import random
import statistics
import time
from typing import Any

from benchmarks.bench import Bench, Site
from benchmarks.client import Connection
from benchmarks.measures import Figures, Step, _rate, talking
from tests.support.receivers import Receiver

_ORGANISATIONS, _WEBHOOKS, _PROMPTS = 5, 10, 20


def _prompting(site: Site, name: str, urls: list[str]) -> Any:
    """An Agent whose every line opens a prompt, of which these addresses are told."""
    owner = site.server.person(name)
    speaker = owner.agent("speaker")
    speaker.calls(owner.agent("listener"), "allow")
    for url in urls:
        owner.api("POST", "webhooks/", url=url, events=["prompt.opened"])
    return speaker


async def _milliseconds_to_leave(speaker: Any, receiver: Receiver) -> float:
    """The median of twelve, each at a different point of the worker's beat."""
    times, chance = [], random.Random(1)
    for _ in range(12):
        await asyncio.sleep(0.5 + chance.random())
        count = len(receiver.received)
        speaker.say(f"Line {count}")
        began = time.perf_counter()
        while len(receiver.received) == count:
            await asyncio.sleep(0.002)
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


async def _share(site: Site, floor: list[Step]) -> float:
    speakers = site.connections("speakers")
    real = [talking(each) for each in speakers]
    await _rate(real, 1)
    return statistics.median([await _rate(real, 4) / await _rate(floor, 3) for _ in range(3)])


async def outbox(bench: Bench) -> Figures:
    with (
        bench.floor() as port,
        bench.site(pairs=16, SWITCHBOARD_PRIVATE_HOSTS="127.0.0.1") as site,
        site.worker(),
        Receiver() as well,
        Receiver("hang") as hung,
        contextlib.closing(Receiver()) as down,
    ):
        dead = [f"{(hung if n % 5 else down).url}/{n}" for n in range(_WEBHOOKS)]
        stuck = [_prompting(site, f"Stuck {n}", dead) for n in range(_ORGANISATIONS)]
        speaker = _prompting(site, "Well", [well.url])
        idle = await _milliseconds_to_leave(speaker, well)
        idle_share = await _share(site, [talking(Connection(port)) for _ in range(16)])

        for each, n in itertools.product(stuck, range(_PROMPTS)):
            each.say(f"Line {n}")
        beside = await _milliseconds_to_leave(speaker, well)
        share = await _share(site, [talking(Connection(port)) for _ in range(16)])
        assert len(hung.received) >= _ORGANISATIONS * _WEBHOOKS * 4 // 5
    return {
        "a webhook leaves, idle, ms": idle,
        "beside 1,000 stuck, times that": beside / idle,
        "talk's share of the floor, idle": idle_share,
        "talk's share beside 1,000 stuck": share,
    }
