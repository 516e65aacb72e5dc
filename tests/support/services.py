"""Throw-away PostgreSQL and Redis on loopback.

`python -m tests.support.services COMMAND...` runs a command with both, which is how the suite runs on them.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg
import redis

from tests.support.in_process import eventually
from tests.support.processes import FORGET_FIRST_START, Process, free_port, migrate, require


class Postgres(Process):
    _migrated = None  # a dump, made once for all the tests in this process

    def __init__(self, folder, *options):
        programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.port, user = free_port(), {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
        if user:
            shutil.chown(folder, "postgres")
        initdb = [require("initdb", also_in=programs), "-D", f"{folder}/data", "-U", "postgres", "-A", "trust"]
        subprocess.run(
            [*initdb, "-E", "UTF8", "--locale", "C.UTF-8", "-N"], check=True, capture_output=True, cwd=folder, **user
        )
        where = ["-D", f"{folder}/data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-N", "200"]
        super().__init__(
            [require("postgres", also_in=programs), *where, *options], f"{folder}/postgres.log", cwd=folder, **user
        )
        self.url, self.made = f"postgres://postgres@127.0.0.1:{self.port}", 0

    def up(self):
        def answers():
            with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self.url):
                return True

        self.start()
        eventually(answers, 60)
        return self

    def migrated_database(self):
        url = self.new_database()
        if Postgres._migrated is None:
            with tempfile.TemporaryDirectory() as folder:
                migrate(folder, DATABASE_URL=url)
            subprocess.run([require("psql"), "--quiet", "--command", FORGET_FIRST_START, url], check=True)
            Postgres._migrated = subprocess.check_output([require("pg_dump"), url])
        else:
            subprocess.run([require("psql"), url], input=Postgres._migrated, check=True, capture_output=True)
        return url

    def new_database(self):
        self.made += 1
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE d{self.made}")
        return f"{self.url}/d{self.made}"


class Redis(Process):
    def __init__(self, folder):
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}"
        command = [require("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        super().__init__(command, f"{folder}/redis.log", cwd=folder)

    def up(self):
        def answers():
            with contextlib.suppress(redis.RedisError), redis.Redis.from_url(self.url) as client:
                return client.ping()

        self.start()
        eventually(answers)
        return self


@contextlib.contextmanager
def services(*postgres_options):
    with tempfile.TemporaryDirectory(prefix="switchboard-services-") as folder, contextlib.ExitStack() as running:
        postgres, cache = Postgres(folder, *postgres_options), Redis(folder)
        running.callback(postgres.up().stop, signal.SIGQUIT)
        running.callback(cache.up().kill)
        yield postgres, cache


if __name__ == "__main__":
    with services("-c", "fsync=off") as (postgres, cache):
        urls = {"TEST_DATABASE_URL": f"{postgres.url}/postgres", "TEST_REDIS_URL": cache.url}
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | urls).returncode)
