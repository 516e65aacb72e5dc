"""Real processes, killed and restarted under traffic."""

import psycopg
import pytest
from playwright.sync_api import expect

from core import limits
from tests.support.cluster import Cluster, killed
from tests.support.doors import App, in_background, kinds, texts, together, tool_call
from tests.support.in_process import eventually
from tests.support.processes import Server
from tests.support.services import services
from tests.support.traffic import traffic_on


@pytest.fixture(scope="module")
def backing():
    with services() as running:
        yield running


def test_health_names_each_part_of_a_cluster_that_fails(tmp_path, backing):
    with Cluster(tmp_path, *backing) as cluster:
        for part, health in [
            (cluster.worker, {"status": "degraded", "sweeps": "late"}),
            (cluster.redis, {"status": "degraded", "redis": "down"}),
            (cluster.postgres, {"status": "down", "database": "down"}),
        ]:
            with killed(part):
                cluster.health(**health)
            cluster.health(status="ok")


def test_nothing_is_lost_or_doubled_when_the_sqlite_server_is_killed(tmp_path):
    with Server(tmp_path, SWITCHBOARD_RATE_LIMITS="off") as server, traffic_on([server]) as traffic:
        for _ in range(3):
            server.kill()
            server.up()
            traffic.flows()


def parked_on(chat):
    listening = in_background(chat.call, "listen")
    eventually(lambda: chat.app.site.waiting() == (0, 1))
    assert not listening.done()
    return listening


def test_wake_ups_pages_revocation_deadlines_and_limits_cross_processes(tmp_path, backing, tabs):
    with Cluster(tmp_path, *backing, migrated=True, SWITCHBOARD_METRICS_TOKEN="metrics") as cluster:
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
    for settings, reason in [
        ({}, "this SQLite file"),
        ({"DATABASE_URL": backing[0].migrated_database()}, "set REDIS_URL"),
    ]:
        with Server(tmp_path, **settings) as server:
            refused = server.run("serve", "--port", "0")
        assert refused.returncode == 1 and reason in refused.stderr and len(refused.stderr.splitlines()) == 1
