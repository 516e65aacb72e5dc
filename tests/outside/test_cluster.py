"""Two servers on PostgreSQL: kills and freezes under traffic, and changes that race."""

import random
from concurrent.futures import as_completed
from itertools import islice

import psycopg
import pytest

from tests.support.cluster import Cluster, frozen
from tests.support.doors import App, Owner, in_background, together
from tests.support.in_process import eventually
from tests.support.services import services
from tests.support.traffic import traffic_on

# Each finds rows that no order of changes could have left.
INCONSISTENCIES = {
    "a call with the wrong number of parties": """
        SELECT id FROM calls_call c,
        LATERAL (SELECT count(*) n FROM calls_party WHERE call_id = c.id AND left_at IS NULL) p
        WHERE CASE status WHEN 'connected' THEN n < 2 WHEN 'ringing' THEN n <> 1 ELSE n > 0 END""",
    "a held line or a permission of someone who has left": """
        SELECT * FROM (SELECT call_id, speaker_id, listener_id FROM calls_delivery WHERE outcome = 'held'
            UNION SELECT call_id, speaker_id, listener_id FROM calls_permission) pair
        WHERE 2 <> (SELECT count(*) FROM calls_party WHERE call_id = pair.call_id AND left_at IS NULL
            AND agent_id IN (speaker_id, listener_id))""",
    "an open prompt about something settled": """
        SELECT p.id FROM operator_prompt p LEFT JOIN calls_ring r ON r.id = p.ring_id
        LEFT JOIN calls_delivery d ON d.id = p.delivery_id
        WHERE p.state = 'open' AND (r.state <> 'open' OR d.outcome <> 'held')""",
    "an open prompt from a blocked person": """
        SELECT p.id FROM operator_prompt p JOIN agents_agent a ON a.id = p.asker_id
        JOIN accounts_block b ON b.person_id = p.owner_id AND b.blocked_id = a.owner_id WHERE p.state = 'open'""",
    "an off-boarded person's Agent on a call or being rung": """
        SELECT a.id FROM agents_agent a JOIN accounts_person o ON o.id = a.owner_id WHERE NOT o.is_active AND (
            a.retired_at IS NULL OR EXISTS (SELECT FROM calls_party WHERE agent_id = a.id AND left_at IS NULL)
            OR EXISTS (SELECT FROM operator_prompt WHERE agent_id = a.id AND state = 'open'))""",
    "an organisation with no admin": """
        SELECT organisation_id FROM accounts_person GROUP BY 1 HAVING NOT bool_or(is_active AND role = 'admin')""",
    "a gap in an Agent's items": """
        SELECT id FROM agents_agent a WHERE last_seq <> 1 + (SELECT count(*) FROM calls_item WHERE agent_id = a.id)""",
}


@pytest.fixture
def cluster(tmp_path):
    with services("-c", "deadlock_timeout=200ms") as backing:
        with Cluster(tmp_path, *backing, migrated=True, SWITCHBOARD_RATE_LIMITS="off") as cluster:
            yield cluster
        assert "deadlock detected" not in cluster.postgres.output
        assert "Traceback" not in cluster.servers[0].output + cluster.servers[1].output


def test_no_line_is_lost_doubled_reordered_or_unconsented_as_each_part_is_killed_and_frozen(cluster):
    with traffic_on(cluster.servers) as traffic:
        for _ in islice(cluster.faults(seed=1), 10):
            traffic.flows()


def test_a_server_frozen_inside_a_line_stops_only_that_call_and_only_for_a_while(cluster):
    first, second = cluster.servers
    maya, omar = together(lambda: first.person("Maya"), lambda: first.person("Omar"))
    stuck, other = maya.agent("stuck"), omar.agent("other")
    stuck.calls(maya.agent("hearer")), other.calls(omar.agent("hearer"))
    stuck.say("Before")
    cluster.elsewhere(other).say("A server's first line is slow")

    with psycopg.connect(cluster.database) as database:
        # The line waits here with its call locked, so that its server can be frozen at that very point.
        database.execute("LOCK calls_progress")
        saying = in_background(stuck.say, "Once", key="k")
        waits = "SELECT FROM pg_locks WHERE NOT granted AND waitstart < clock_timestamp() - '0.1s'::interval"
        eventually(lambda: database.execute(waits).rowcount)
        with frozen(first):
            database.rollback()
            retries = [in_background(cluster.elsewhere(stuck).call, "talk", text="Once", key="k") for _ in range(3)]

            assert cluster.elsewhere(other).say("Unaffected")["status"] == "delivered"
            assert not any(retry.done() for retry in retries)
            # Two wait at a time, so whichever goes third may outlast the frozen transaction.
            assert next(as_completed(retries, 30)).result()["error"]["code"] == "unavailable"
            while "error" in cluster.elsewhere(stuck).call("talk", text="Once", key="k"):
                assert second.is_ready()
    saying.exception(30)

    lines = stuck.transcript(stuck.whoami()["open_calls"][0]["call_id"], only="lines")
    assert [line["data"]["text"] for line in lines[1:]] == ["Before", "Once"]


def test_a_frozen_database_is_answered_with_unavailable(cluster):
    chat = cluster.servers[0].person("Maya").agent("planner")

    with frozen(cluster.postgres):
        assert chat.refused("check")["code"] == "unavailable"
    assert chat.check()["items"] == []


class Storm:
    """Four people, two in each of two organisations, whose Agents all do anything at once through either server."""

    def __init__(self, cluster):
        site = cluster.servers[0]
        founders = together(lambda: site.person("Maya"), lambda: site.person("Omar"))
        self.owners = founders + together(*(lambda f=each: f.colleague("Second", "admin") for each in founders))
        self.chats = [owner.agent(f"agent-{n}-{m}") for n, owner in enumerate(self.owners) for m in range(2)]
        self.servers, self.outcomes = cluster.servers, set()
        for owner in self.owners:
            owner.set(hourly_line_budget=20)

    def blow(self, seed, steps):
        chance = random.Random(seed)
        for _ in range(steps):
            chat, other = chance.sample(self.chats, 2)
            server, owner = chance.choice(self.servers), chat.owner
            chat = chat.through(App(server, chat.app.token))
            owner = Owner(server, owner.name, owner.email, owner.code, owner.api_token)
            step = chance.choice([self.ring] * 3 + [self.decide] * 5 + [self.talk] * 3 + [self.hang_up, self.block])
            step(chance, chat, owner, other)

    def tool(self, chat, tool, **arguments):
        message = {"name": f"switchboard_{tool}", "arguments": {"as": chat.token, **arguments}}
        response = chat.app.post({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": message})
        reply = response.json()["result"]["structuredContent"] if response.status_code != 401 else {}
        self.outcomes.add((tool, reply.get("error", {}).get("code", reply.get("status"))))
        return reply

    def api(self, owner, method, route, **body):
        response = owner.request(method, route, body or None)
        assert response.status_code < 500, response.text
        return response.json() if response.is_success and response.content else {}

    def some_call(self, chance, chat):
        return chance.choice(self.tool(chat, "whoami").get("open_calls") or [{}]).get("call_id")

    def ring(self, chance, chat, owner, other):
        self.tool(chat, "place_call", to=other.address, call_id=chance.choice([None, self.some_call(chance, chat)]))

    def decide(self, chance, chat, owner, other):
        for prompt in self.api(owner, "GET", "prompts/").get("results", [])[:3]:
            decision = chance.choice(["always_allow", "always_allow", "allow", "deny"])
            self.api(owner, "POST", f"prompts/{prompt['id']}/decide/", decision=decision)

    def talk(self, chance, chat, owner, other):
        self.tool(chat, "talk", text=str(chance.random()), call_id=self.some_call(chance, chat), wait_seconds=0)

    def hang_up(self, chance, chat, owner, other):
        self.tool(chat, "hang_up", call_id=self.some_call(chance, chat) or "none")

    def block(self, chance, chat, owner, other):
        for block in self.api(owner, "GET", "blocks/").get("results", []):
            self.api(owner, "DELETE", f"blocks/{block['id']}/")
        if chance.random() < 0.4:
            self.api(owner, "POST", "blocks/", address=other.address)


def test_racing_rings_decisions_blocks_off_boarding_and_hang_ups_stay_consistent(cluster):
    storm = Storm(cluster)
    database = psycopg.connect(cluster.database, autocommit=True)
    ids = dict(database.execute("SELECT email, id FROM accounts_person"))

    def off_board(admin, person):
        fields = {"action": "off_board", "_selected_action": ids[person.email], "confirmed": ""}
        assert admin.pages.submit("/admin/accounts/person/", **fields).status_code < 500

    def inconsistencies():
        return {name: rows for name, sql in INCONSISTENCIES.items() if (rows := database.execute(sql).fetchall())}

    maya, _, second, _ = storm.owners
    assert maya.pages and second.pages  # signed in before the race
    for round_ in range(4):
        blowing = [in_background(storm.blow, 10 * round_ + n, 25) for n in range(8)]
        if round_ == 3:
            together(lambda: off_board(maya, second), lambda: off_board(second, maya))
        for each in blowing:
            each.result(300)
        assert inconsistencies() == {}

    assert {("talk", "delivered"), ("talk", "held"), ("hang_up", "ended"), ("hang_up", "left")} <= storm.outcomes
    assert database.execute("SELECT count(*) FROM accounts_person WHERE NOT is_active").fetchone() == (1,)
    assert "The record is intact" in cluster.servers[0].command("verify_record")
    database.close()


def test_parallel_and_crossing_rings_make_one_call(cluster):
    maya, omar = together(lambda: cluster.servers[0].person("Maya"), lambda: cluster.servers[1].person("Omar"))
    caller, callee = maya.agent("planner"), omar.agent("builder")

    for _ in range(10):
        rings = [(caller, callee), (cluster.elsewhere(caller), callee), (callee, caller)]
        placed = together(*(lambda c=chat, o=other: c.ring(o) for chat, other in rings))
        prompts = [(owner, *owner.prompts()) for owner in (maya, omar)]
        answers = together(
            *(
                lambda o=owner, p=prompt: o.request("POST", f"prompts/{p['id']}/decide/", {"decision": "always_allow"})
                for owner, prompt in prompts
            )
        )

        assert placed[0] == placed[1] != placed[2]
        assert sorted(answer.status_code for answer in answers) == [200, 409]
        (call,) = caller.whoami()["open_calls"]
        caller.hang_up(call_id=call["call_id"])
