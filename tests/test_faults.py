"""Real processes, killed and restarted under traffic."""

import contextlib
import signal
import time

import psycopg
import pytest
from playwright.sync_api import expect

from core import limits
from tests.support.doors import App, in_background, kinds, texts, together, tool_call
from tests.support.in_process import eventually
from tests.support.processes import Process, Server
from tests.support.services import services
from tests.support.traffic import Traffic


class Cluster:
    def __init__(self, folder, postgres, redis, **more):
        self.postgres, self.redis, self.database = postgres, redis, postgres.new_database()
        shared = {"DATABASE_URL": self.database, "REDIS_URL": redis.url, "SWITCHBOARD_SECRET_KEY": "shared" * 9, **more}
        self.servers = [Server(folder, **shared) for _ in range(2)]
        self.worker = Process([self.servers[0].program, "worker"], folder / "worker.log", **self.servers[0].options)

    def __enter__(self):
        # All at once on an empty database, so each start-up also shows that they migrate safely together.
        self.worker.start()
        together(*[server.up for server in self.servers])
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


@pytest.fixture(scope="module")
def backing():
    with services() as running:
        yield running


@contextlib.contextmanager
def traffic_on(servers):
    traffic = Traffic(servers)
    try:
        traffic.flows()
        yield traffic
        traffic.flows()
        traffic.finish()
    finally:
        traffic.over.set()
    assert "The record is intact" in servers[0].command("verify_record")


def test_nothing_is_lost_or_doubled_as_each_part_of_a_cluster_fails(tmp_path, backing):
    with Cluster(tmp_path, *backing, SWITCHBOARD_RATE_LIMITS="off") as cluster, traffic_on(cluster.servers) as traffic:
        for server in cluster.servers:
            server.kill()
            traffic.flows()
            server.up()

        cluster.worker.kill()
        traffic.flows()
        cluster.health(status="degraded", sweeps="late")
        cluster.worker.start()
        cluster.health(status="ok")

        cluster.redis.kill()
        traffic.flows()
        cluster.health(status="degraded", redis="down")
        cluster.redis.up()
        cluster.health(status="ok")

        cluster.postgres.stop(signal.SIGQUIT)  # no checkpoint, as in a crash
        cluster.health(status="down", database="down")
        cluster.postgres.up()
        cluster.health(status="ok")

    assert "deadlock" not in cluster.postgres.output
    assert "Traceback" not in cluster.servers[0].output + cluster.servers[1].output


def test_nothing_is_lost_or_doubled_when_the_sqlite_server_is_killed(tmp_path):
    with Server(tmp_path, SWITCHBOARD_RATE_LIMITS="off") as server, traffic_on([server]) as traffic:
        for _ in range(3):
            server.kill()
            server.up()
            traffic.flows()


def parked_on(chat):
    listening = in_background(chat.call, "listen")
    time.sleep(1)
    assert not listening.done()
    return listening


def test_wake_ups_pages_revocation_deadlines_and_limits_cross_processes(tmp_path, backing, tabs):
    with Cluster(tmp_path, *backing) as cluster:
        first, second = cluster.servers
        maya, omar = together(lambda: first.person("Maya"), lambda: second.person("Omar"))
        caller, callee, page = maya.agent("planner"), omar.agent("builder"), tabs.signed_in(omar)

        caller.ring(callee)
        page.get_by_role("button", name="Answer", exact=True).click()
        expect(page.get_by_text("Connected with")).to_be_visible()
        caller.check(), callee.check()
        listening = parked_on(callee)
        caller.say("Across")
        assert texts(listening.result(10)["items"]) == ["Across"]

        listening = parked_on(caller)
        caller.ask_user(question="May I?")
        with psycopg.connect(cluster.database) as database:
            database.execute("UPDATE operator_prompt SET expires_at = now() WHERE kind = 'question'")
        assert kinds(listening.result(10)["items"]) == ["response.permission"]  # from the worker

        cluster.redis.kill()
        listening = parked_on(callee)
        assert caller.say("Without Redis")["status"] == "delivered"
        assert texts(listening.result(20)["items"]) == ["Without Redis"]
        cluster.redis.up()
        cluster.health(status="ok")

        listening = parked_on(cluster.elsewhere(caller))
        maya.api("POST", "agents/planner/reconnect/")
        assert listening.result(10)["status"] == "question"

        token, message = maya.add_app().token, tool_call("monitor_recipe", {"app": "none"})
        calls = [App(cluster.servers[n % 2], token).post(message) for n in range(limits.TOOL_CALLS_A_MINUTE + 2)]
        assert ["rate_limited" in each.text for each in calls[-3:]] == [False, True, True]


def test_two_servers_without_redis_are_refused(tmp_path, backing):
    for settings, reason in [({}, "this SQLite file"), ({"DATABASE_URL": backing[0].new_database()}, "set REDIS_URL")]:
        with Server(tmp_path, **settings) as server:
            refused = server.run("serve", "--port", "0")
        assert refused.returncode == 1 and reason in refused.stderr and len(refused.stderr.splitlines()) == 1
