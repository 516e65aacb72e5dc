"""A provider's first sync, which looks each person up and creates them. It is linear if both ratios are near 1."""

import json
import statistics
import time
from urllib.parse import urlencode

from benchmarks.bench import Bench
from benchmarks.client import Connection
from benchmarks.measures import Figures
from tests.support.scim import USER, Provider


async def scim(bench: Bench, people: int = 5000) -> Figures:
    with bench.site(pairs=1) as site:
        provider, connection = Provider(site.server.person("Admin")), Connection(site.server.port)
        site.opened.append(connection)
        provider.create("warm-up@acme.test"), provider.find('userName eq "warm-up@acme.test"')
        headers = "".join(f"{name}: {value}\r\n" for name, value in provider.headers.items())
        times: dict[str, list[float]] = {"look-up": [], "create": []}

        async def timed(step: str, line: str, body: bytes = b"") -> dict[str, object]:
            began = time.perf_counter()
            reply = await connection.request(line, headers, body)
            times[step].append(1000 * (time.perf_counter() - began))
            return dict(json.loads(reply))

        for number in range(people):
            email = f"person{number}@acme.test"
            query = urlencode({"filter": f'userName eq "{email}"' if number % 2 else f'externalId eq "{number}"'})
            assert (await timed("look-up", f"GET /scim/v2/Users?{query}"))["totalResults"] == 0
            user = {"schemas": [USER], "userName": email, "externalId": str(number), "displayName": f"Person {number}"}
            assert (await timed("create", "POST /scim/v2/Users", json.dumps(user).encode()))["active"]

    figures, tenth = {f"seconds for {people:,} people": sum(map(sum, times.values())) / 1000}, people // 10
    for step, each in times.items():
        first, last = statistics.mean(each[:tenth]), statistics.mean(each[-tenth:])
        figures[f"{step}, first {tenth}, ms each"], figures[f"{step}, last {tenth}, ms each"] = first, last
        figures[f"{step}, last over first"] = last / first
    return figures
