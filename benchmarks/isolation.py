"""Another tenant's slowest `talk` while one tenant does something heavy or is stuck, against its idle median."""

import asyncio
import itertools
import random
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import psycopg

from benchmarks.bench import Bench, Site
from benchmarks.measures import Figures, milliseconds, talking
from tests.support.doors import together
from tests.support.scim import Provider

Disturbance = Callable[[], object]


def _hang_up_a_full_call(owner: Any, site: Site) -> Disturbance:
    """Sixteen Agents, and 5,625 held deliveries."""
    app = owner.add_app()
    host, *others = [app.new_chat(f"crowd-{n}", owner) for n in range(16)]
    call = None
    for chat in others:
        call = host.calls(chat, "allow", call_id=call)
    for chat, n in itertools.product([host, *others], range(25)):
        chat.say(str(n))
    return lambda: owner.api("POST", f"calls/{call}/hang-up/")


def _search(owner: Any, site: Site) -> Disturbance:
    speaker = owner.agent("searcher")
    speaker.calls(owner.agent("searched"))
    for n in range(600):
        speaker.say("a" * 7990, key=str(n))
    return lambda: together(*[lambda: speaker.find_call(query="a" * 199 + "é")] * 4)


def _compare_guidance(owner: Any, site: Site) -> Disturbance:
    chat, symbols = owner.agent("guided"), [chr(0x2600 + n) for n in range(53)]
    for separator in ",;":
        owner.set(chat, guidance=separator.join(itertools.islice(itertools.cycle(symbols), 4000)))
    owner.pages.text("/audit/agents/guided/")  # signs in, and compiles the templates
    return lambda: together(*[lambda: owner.pages.get("/audit/agents/guided/")] * 16)


def _nearly_match_a_pattern(owner: Any, site: Site) -> Disturbance:
    """One that is accepted, though RE2 must run all of its program for each character."""
    owner.api("PATCH", "organisation/", patterns=[{"name": "costly", "regex": "[abc]*a[abc]{900}z"}])
    speaker, lines = owner.agent("matched"), ["".join(random.Random(n).choices("abc", k=7_990)) for n in range(40)]
    speaker.calls(owner.agent("told"))
    return lambda: together(*[lambda some=lines[n::4]: list(map(speaker.say, some)) for n in range(4)])


def _provision(owner: Any, site: Site) -> Disturbance:
    provider = Provider(owner)
    provider.create("first@acme.test")  # loads what SCIM needs

    def write(writer: int) -> None:
        for number in range(15):
            provider.replace(provider.create(f"person-{writer}-{number}@acme.test"), active=False)

    return lambda: together(*[partial(write, writer) for writer in range(8)])


def _behind_a_lock(tool: str) -> Callable[[Any, Site], Disturbance]:
    """A connection holds the call's lock, as a frozen server would, until three requests have given up on it."""

    def prepare(owner: Any, site: Site) -> Disturbance:
        chat, other = owner.agent(f"stuck {tool}"), owner.agent(f"rung {tool}")
        call = chat.calls(owner.agent(f"beside {tool}"))
        arguments = {"text": "Again", "key": "k"} if tool == "talk" else {"to": other.address}

        def disturb() -> None:
            with psycopg.connect(site.server.environment["DATABASE_URL"]) as holder:
                holder.execute("SELECT FROM calls_call WHERE public_id = %s FOR NO KEY UPDATE", [call])
                refusals = together(*[lambda: chat.refused(tool, call_id=call, **arguments)] * 3)
                assert {each["code"] for each in refusals} == {"unavailable"}

        return disturb

    return prepare


_DISTURBANCES = {
    "hang-up": _hang_up_a_full_call,
    "search": _search,
    "guidance diff": _compare_guidance,
    "pattern": _nearly_match_a_pattern,
    "SCIM writers": _provision,
}
_ON_POSTGRESQL = {"talks behind a lock": _behind_a_lock("talk"), "rings behind a lock": _behind_a_lock("place_call")}


async def isolation(bench: Bench) -> Figures:
    with bench.site(pairs=1) as site:
        step, owner = talking(site.connections("speakers")[0]), site.server.person("Heavy")
        owner.set(hourly_line_budget=0)

        async def paced() -> float:
            await asyncio.sleep(0.01)
            return await milliseconds(step)

        figures = {}
        for name, prepare in (
            _DISTURBANCES | (_ON_POSTGRESQL if "DATABASE_URL" in site.server.environment else {})
        ).items():
            disturb = prepare(owner, site)
            site.opened[0].close()  # it may have sat idle for longer than the server keeps it
            idle = statistics.median([await paced() for _ in range(200)])
            disturbing, during = asyncio.ensure_future(asyncio.to_thread(disturb)), [await paced()]
            while not disturbing.done():
                during.append(await paced())
            await disturbing
            figures[f"{name}, times the idle median"] = max(during) / idle
        return {"idle median, ms": idle, **figures}
