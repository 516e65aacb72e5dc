"""A real server whose disk, database, Redis or file descriptors fail, and then come back."""

import contextlib
import resource
import signal
import socket
import sqlite3
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest

from tests.support.in_process import eventually
from tests.support.outages import KEY, frozen, health_becomes, on_a_call
from tests.support.processes import Server, missing
from tests.support.services import Postgres, services


def recovers(server, caller, callee):
    health_becomes(server, 200, database="ok")
    caller.say(text := f"Back again {uuid.uuid4()}")  # the same words twice would count as a retry
    eventually(lambda: text in callee.hears())


@pytest.fixture
def small_disk():
    with tempfile.TemporaryDirectory(prefix="switchboard-disk-") as folder:
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=160m,mode=700", "tmpfs", folder]).returncode:
            missing("A way to mount a small disk")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def filled(disk):
    with (disk / "filler").open("wb", buffering=0) as filler, pytest.raises(OSError, match="No space"):
        while True:
            filler.write(bytes(1 << 20))
    yield
    (disk / "filler").unlink()


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_full_disk(tmp_path, small_disk, database):
    with contextlib.ExitStack() as running:
        settings = {"SWITCHBOARD_DATA_DIR": str(small_disk)}
        if database == "postgresql":
            postgres = Postgres(small_disk).up()
            running.callback(postgres.stop, signal.SIGQUIT)
            settings = {"DATABASE_URL": postgres.migrated_database(), **KEY}
        server = running.enter_context(Server(tmp_path, **settings))
        caller, callee = on_a_call(server)

        with filled(small_disk):
            health_becomes(server, 503, status="down", database="down")
            assert "No space left" in server.output or "disk is full" in server.output

        recovers(server, caller, callee)


def test_sqlite_locked_by_another_program(server):
    caller, callee = on_a_call(server)

    with contextlib.closing(sqlite3.connect(server.data / "switchboard.sqlite3")) as other:
        other.execute("BEGIN IMMEDIATE")
        health_becomes(server, 503, database="down")

    recovers(server, caller, callee)


def test_postgresql_frozen_or_read_only_and_redis_frozen(tmp_path):
    with (
        services() as (postgres, redis),
        Server(tmp_path, DATABASE_URL=postgres.migrated_database(), REDIS_URL=redis.url, **KEY) as server,
        psycopg.connect(postgres.url, autocommit=True) as admin,
    ):
        caller, callee = on_a_call(server)

        with frozen(postgres.process.pid):
            backends = [pid for (pid,) in admin.execute("SELECT pid FROM pg_stat_activity WHERE datname = 'd1'")]
            with frozen(*filter(lambda pid: Path(f"/proc/{pid}").exists(), backends)):
                health_becomes(server, 503, database="down")
        recovers(server, caller, callee)

        admin.execute("ALTER SYSTEM SET default_transaction_read_only = on"), admin.execute("SELECT pg_reload_conf()")
        health_becomes(server, 503, database="down")
        assert caller.refused("talk", text="Read-only")["code"] == "unavailable"
        admin.execute("ALTER SYSTEM RESET ALL"), admin.execute("SELECT pg_reload_conf()")
        recovers(server, caller, callee)

        with frozen(redis.process.pid):
            health_becomes(server, 200, status="degraded", redis="down")
            assert caller.say("Without Redis")["status"] == "delivered"
        health_becomes(server, 200, redis="ok")


def test_running_out_of_file_descriptors_is_logged_once(server):
    caller, callee = on_a_call(server)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (64, 64))

    with contextlib.ExitStack() as sockets:
        for _ in range(300):
            sockets.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        eventually(lambda: "limit of 64 open files (ulimit -n" in server.output)

    server.http = server.new_client()
    eventually(server.is_ready)
    recovers(server, caller, callee)
    health_becomes(server, 200, status="ok", sweeps="ok")
    assert server.output.count("Out of file descriptors") == 1
