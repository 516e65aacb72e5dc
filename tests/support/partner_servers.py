"""Two partners' servers, one on SQLite and one on PostgreSQL, and the ways in which they and their link can fail."""

import contextlib
import random
import time

from tests.support.cluster import frozen, killed
from tests.support.doors import together
from tests.support.in_process import eventually
from tests.support.processes import Process, Server
from tests.support.relays import CUTS, Relay
from tests.support.services import services

SETTINGS = {"SWITCHBOARD_PRIVATE_HOSTS": "127.0.0.1", "SWITCHBOARD_RATE_LIMITS": "off"}


def pair(here, there):
    """An admin on each, with no budget, whose organisations are partners."""
    owners = together(lambda: here.person("Maya"), lambda: there.person("Omar"))
    owners[1].api("POST", "partners/", link=owners[0].api("POST", "partners/")["link"])
    for owner in owners:
        owner.set(hourly_line_budget=0)
    return owners


def connect(caller, callee, decision="always_allow"):
    """As `Chat.calls`, but the ring and the answer each take a moment to cross."""
    call_id = caller.ring(callee)
    eventually(lambda: callee.owner.prompts(call_id=call_id), 60)
    callee.owner.decide(decision, call_id=call_id)
    eventually(caller.items, 60), callee.check()
    return call_id


class PartnerServers:
    """Each reaches the other through a relay. People and Agents reach them directly."""

    def __init__(self, folder, *postgres_options):
        self.folder, self.postgres_options = folder, postgres_options

    def __enter__(self):
        with contextlib.ExitStack() as running:
            self.postgres, self.redis = running.enter_context(services(*self.postgres_options))
            self.database = self.postgres.migrated_database()
            shared = {"DATABASE_URL": self.database, "REDIS_URL": self.redis.url, "SWITCHBOARD_SECRET_KEY": "two" * 18}
            self.relays, self.servers = [running.enter_context(Relay()) for _ in range(2)], []
            for relay, name, storage in zip(self.relays, ["sqlite", "postgresql"], [{}, shared], strict=True):
                (self.folder / name).mkdir()
                self.servers.append(Server(self.folder / name, SWITCHBOARD_SITE_URL=relay.url, **SETTINGS, **storage))
                relay.to_port = self.servers[-1].port
            there = self.servers[1]
            self.worker = Process([there.program, "worker"], self.folder / "worker.log", **there.options)
            running.callback(self.worker.start().kill)
            together(*(lambda server=server: running.enter_context(server) for server in self.servers))
            self.running = running.pop_all()
        return self

    def __exit__(self, *_):
        self.running.close()

    @contextlib.contextmanager
    def cut(self, how):
        with self.relays[0].cut(how), self.relays[1].cut(how):
            yield
            eventually(lambda: any(relay.spoiled for relay in self.relays), 60)

    def faults(self, seed, *, brief=False):
        """Each fault once in every round, in a seeded order. Yields its name once it is over.

        `brief` keeps them short, and spares PostgreSQL, Redis and the worker.
        """
        chance = random.Random(seed)
        parts = dict(zip(["the SQLite server", "the PostgreSQL server"], self.servers, strict=True))
        if not brief:
            parts |= {"the worker": self.worker, "Redis": self.redis, "PostgreSQL": self.postgres}
        every = [(f"{name} is {how.__name__}", how, part) for how in (killed, frozen) for name, part in parts.items()]
        every += [(f"the network {how}", self.cut, how) for how in CUTS]
        while True:
            for name, how, what in chance.sample(every, len(every)):
                with how(what):
                    time.sleep(chance.random() if how is killed else chance.choice([1, 4] if brief else [1, 4, 17]))
                yield name
