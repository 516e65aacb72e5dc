"""Runs the benchmarks on throw-away databases, with durable commits. It needs Linux, and a quiet machine."""

import argparse
import asyncio
import contextlib
import resource
from collections.abc import Iterator

from benchmarks import measures
from benchmarks.archives import archives
from benchmarks.bench import Bench
from benchmarks.faults import faults
from benchmarks.files import files, pictures, uploaders
from benchmarks.hosts import hosts
from benchmarks.isolation import isolation
from benchmarks.lists import lists
from benchmarks.monitors import monitors
from benchmarks.outbox import outbox
from benchmarks.partners import partner_faults, partners
from benchmarks.retention import retention
from benchmarks.scim import scim
from benchmarks.search import search
from benchmarks.start import start
from tests.support.services import services

NAMES = ("talk", "rules", "wake", "parked", "deadlines", "history", "minutes", "export", "inspection")
MEASURES = {name: getattr(measures, name) for name in NAMES}
MEASURES |= {
    measure.__name__: measure for measure in (monitors, search, isolation, files, outbox, retention, scim, faults)
}
MEASURES |= {
    measure.__name__: measure
    for measure in (archives, lists, partners, partner_faults, hosts, uploaders, pictures, start)
}


@contextlib.contextmanager
def bench_on(database: str) -> Iterator[Bench]:
    if database == "sqlite":
        yield Bench(dict)
        return
    with services() as (postgres, redis):
        shared = {"REDIS_URL": redis.url, "SWITCHBOARD_SECRET_KEY": "benchmarks" * 5}
        yield Bench(lambda: {"DATABASE_URL": postgres.new_database(), **shared})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], help="default: both")
    parser.add_argument("--only", nargs="+", choices=list(MEASURES), default=list(MEASURES))
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    for database in [options.database] if options.database else ["sqlite", "postgresql"]:
        with bench_on(database) as bench:
            for name in options.only:
                for figure, value in asyncio.run(MEASURES[name](bench)).items():
                    print(f"{database:11}{name:15}{figure:42}{value:9.2f}", flush=True)


main()
