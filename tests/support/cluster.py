"""Two servers and a worker on PostgreSQL and Redis, and the ways in which each can fail."""

import contextlib
import os
import random
import signal
import time
from pathlib import Path

from tests.support.doors import App, together
from tests.support.in_process import eventually
from tests.support.processes import Process, Server


@contextlib.contextmanager
def frozen(process):
    """With its children, since PostgreSQL has one for each connection."""
    pid = process.process.pid
    os.kill(pid, signal.SIGSTOP)
    children = [int(each) for file in Path(f"/proc/{pid}/task").glob("*/children") for each in file.read_text().split()]
    _signal_all(children, signal.SIGSTOP)
    try:
        yield
    finally:
        _signal_all([*children, pid], signal.SIGCONT)


def _signal_all(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


@contextlib.contextmanager
def killed(process):
    # SIGQUIT is PostgreSQL's crash: it takes its children along, and writes no checkpoint.
    process.stop(signal.SIGQUIT if "postgres" in process.arguments[0] else signal.SIGKILL)
    yield
    getattr(process, "up", process.start)()


class Cluster:
    def __init__(self, folder, postgres, redis, *, migrated=False, processes=1, **more):
        self.postgres, self.redis = postgres, redis
        self.database = postgres.migrated_database() if migrated else postgres.new_database()
        shared = {"DATABASE_URL": self.database, "REDIS_URL": redis.url, "SWITCHBOARD_SECRET_KEY": "shared" * 9, **more}
        self.servers = [Server(folder, "--processes", str(count), **shared) for count in (processes, 1)]
        self.worker = Process([self.servers[0].program, "worker"], folder / "worker.log", **self.servers[0].options)

    def __enter__(self):
        # All at once, which on an empty database also shows that they migrate safely together.
        try:
            self.worker.start()
            together(*[server.up for server in self.servers])
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in (*self.servers, self.worker):
            process.kill()

    def health(self, **expected):
        def reached():
            return all(expected.items() <= server.http.get("/healthz").json().items() for server in self.servers)

        eventually(reached, 60)

    def elsewhere(self, chat):
        return chat.through(App(self.servers[1], chat.app.token))

    def faults(self, seed):
        """Kills and freezes each part once in every ten, in a seeded order. Yields after each has recovered."""
        chance = random.Random(seed)
        parts = [*self.servers, self.worker, self.redis, self.postgres]
        every = [(how, part) for how in (killed, frozen) for part in parts]
        while True:
            for how, part in chance.sample(every, len(every)):
                with how(part):
                    time.sleep(chance.choice([0.5, 2, 5, 12]) if how is frozen else chance.random())
                yield
