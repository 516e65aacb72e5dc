"""PostgreSQL behind PgBouncer, and a Redis that is shared with another app or reached over TLS."""

import contextlib
import os
import socket
import subprocess

import pytest
import redis
from celery import Celery

from core.cache import SharedCache
from tests.support.in_process import eventually
from tests.support.outages import KEY, frozen, health_becomes, on_a_call
from tests.support.processes import Process, Server, free_port, require
from tests.support.services import Redis, services


@contextlib.contextmanager
def server_and_worker(folder, **settings):
    with Server(folder, **settings, **KEY) as server:
        worker = Process([server.program, "worker"], folder / "worker.log", **server.options).start()
        try:
            yield server, worker
        finally:
            worker.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_behind_pgbouncer_in_session_mode(tmp_path):
    with services() as (postgres, cache), contextlib.ExitStack() as running:
        port, folder = free_port(), postgres.log.parent
        (folder / "users").write_text('"postgres" ""\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {folder}/users\npool_mode = session\n"
        )
        command = [require("pgbouncer", also_in=["/usr/sbin"]), folder / "pgbouncer.ini"]
        pooler = Process(command, tmp_path / "pgbouncer.log", **{"user": "postgres"} if os.geteuid() == 0 else {})
        running.callback(pooler.start().kill)
        eventually(lambda: is_listening(port))
        database = postgres.new_database().replace(str(postgres.port), str(port))
        server, _ = running.enter_context(server_and_worker(tmp_path, DATABASE_URL=database, REDIS_URL=cache.url))
        caller, callee = on_a_call(server)

        for restarted in (False, True):  # the second server is handed sessions on which the first prepared statements
            if restarted:
                server.kill(), server.up()
            said = [caller.say(f"Line {number}") and f"Line {number}" for number in range(5)]
            assert callee.hears() == said

        health_becomes(server, 200, status="ok", sweeps="ok")
        assert "The record is intact" in server.command("verify_record")
        assert "ERROR" not in server.output + postgres.output and "unsupported" not in pooler.output


@pytest.fixture
def cache(tmp_path):
    running = Redis(tmp_path)
    yield running
    running.kill()


def test_another_celery_app_keeps_its_tasks(tmp_path, cache):
    with Celery("other", broker=cache.up().url, set_as_current=False) as other:
        other.send_task("other.invoice")
    client = redis.Redis.from_url(cache.url)
    theirs = set(client.keys())

    with server_and_worker(tmp_path, REDIS_URL=cache.url, CELERY_BROKER_URL=f"{cache.url}/5") as (server, _):
        on_a_call(server)
        health_becomes(server, 200, status="ok", sweeps="ok")
        ours = {*client.keys(), *client.pubsub_channels()} - theirs

    assert client.llen("celery") == 1 and list(client.info("keyspace")) == ["db0"]
    assert ours and all(name.startswith(b"switchboard:") for name in ours)


def test_a_password_and_other_options_in_the_query(tmp_path, cache):
    client = redis.Redis.from_url(cache.up().url)
    client.config_set("requirepass", "a;b/c")
    url = f"{cache.url}?password=a%3Bb%2Fc&db=2&socket_keepalive=true"

    with server_and_worker(tmp_path, REDIS_URL=url) as (server, _):
        health_becomes(server, 200, status="ok", sweeps="ok")

    assert list(client.info("keyspace")) == ["db2"]


@pytest.mark.parametrize("certificate", ["trusted", "untrusted", "for another host"])
def test_every_client_checks_the_certificate_of_redis(tmp_path, cache, certificate):
    pem, key, port = tmp_path / "redis.pem", tmp_path / "redis.key", free_port()
    name = "DNS:redis.invalid" if certificate == "for another host" else "IP:127.0.0.1"
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key]
    names = ["-subj", "/CN=redis", "-addext", f"subjectAltName={name}"]
    subprocess.run([require("openssl"), "req", "-x509", *new_key, *names, "-out", pem], check=True)
    cache.arguments += ["--tls-port", str(port), "--tls-cert-file", pem, "--tls-key-file", key]
    cache.arguments += ["--tls-auth-clients", "no"]
    plain = redis.Redis.from_url(cache.up().url)
    trust = {} if certificate == "untrusted" else {"SSL_CERT_FILE": str(pem)}

    with server_and_worker(tmp_path, REDIS_URL=f"rediss://127.0.0.1:{port}", **trust) as (server, worker):
        on_a_call(server)
        if certificate == "trusted":
            health_becomes(server, 200, status="ok", sweeps="ok")
        else:
            health_becomes(server, 200, redis="down")
            eventually(lambda: "certificate verify failed" in worker.output, 60)

    # One command each of Celery, the channel layer and the cache.
    used = [f"cmdstat_{command}" in plain.info("commandstats") for command in ("brpop", "subscribe", "get")]
    assert used == [certificate == "trusted"] * 3


def test_only_the_first_request_waits_for_a_frozen_redis(cache, monkeypatch):
    shared, asked = SharedCache(cache.up().url, {}), []
    shared.set("count", 100)
    ask = redis.Redis.execute_command
    monkeypatch.setattr(redis.Redis, "execute_command", lambda *a, **k: asked.append(a[1]) or ask(*a, **k))

    with frozen(cache.process.pid):
        shared.add("count", 0)
        eventually(lambda: asked.count("PING") >= 3)
        assert [shared.incr("count") for _ in range(3)] == [1, 2, 3]
        assert [command for command in asked if command != "PING"] == ["SET"]

    eventually(lambda: shared.get("count") == 100)
