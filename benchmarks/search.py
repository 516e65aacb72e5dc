"""A search over a million lines against one over 100,000. All are the searcher's own, on ten calls."""

import json
import statistics

from benchmarks.bench import Bench, Site
from benchmarks.measures import Figures, Step, milliseconds


def _steps(site: Site, kind: str) -> dict[str, Step]:
    """The common word is in nearly every line, and the rare one in two old lines of each call."""
    hearer, word = site.connections("hearers")[0], site.seeded["words"][kind]
    owner = f"Authorization: Bearer {site.seeded['personal_token']}\r\n"

    async def find_call() -> None:
        (call,) = (await hearer.tool("find_call", query=word))["calls"]
        assert word in call["matches"][0]["snippet"]

    async def calls_page() -> None:
        assert (await hearer.request(f"GET /calls/?q={word}", site.cookie)).count(b'class="found"') == 10

    async def audit() -> None:
        found = json.loads(await hearer.request(f"GET /api/v1/audit/lines/?q={word}", owner))["results"]
        assert len(found) == {"common": 100, "rare": 20}[kind]

    return {f"find_call, {kind}": find_call, f"Calls, {kind}": calls_page, f"Audit, {kind}": audit}


async def search(bench: Bench) -> Figures:
    """The two servers take turns."""
    with (
        bench.site(pairs=10, lines=100_000, prose=True) as small,
        bench.site(pairs=10, lines=1_000_000, prose=True) as large,
    ):
        both = [_steps(site, "rare") | _steps(site, "common") for site in (small, large)]
        times: dict[str, list[list[float]]] = {name: [[], []] for name in both[0]}
        for turn in range(30):
            for name, step in both[turn % 2].items():
                times[name][turn % 2].append(await milliseconds(step))
    figures = {}
    for name, (few, many) in times.items():
        figures[f"{name} at 100,000, ms"] = statistics.median(few)
        figures[f"{name} at 1,000,000, times"] = statistics.median(many) / statistics.median(few)
    return figures
