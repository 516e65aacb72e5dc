"""Webhooks from a real server, whose worker is killed while it sends."""

import contextlib
import sqlite3

from tests.support.in_process import eventually
from tests.support.processes import Server
from tests.support.webhooks import Service


def test_no_event_is_lost_when_the_worker_is_killed(tmp_path):
    with Server(tmp_path, SWITCHBOARD_PRIVATE_HOSTS="127.0.0.1") as server, Service("hang") as hook:
        maya = server.person("Maya")
        chat = maya.agent("planner")
        hook.subscribe(maya, "prompt.opened", "agent.wake")
        asked = {chat.ask_user(question=f"Question {number}")["request_id"] for number in range(3)}
        maya.api("POST", "agents/planner/messages/", text="Hello")
        eventually(lambda: hook.received, 60)

        server.kill()
        hook.answer, cut_off = 200, len(hook.news())
        # The dead worker's claim would lapse by itself in 20 seconds.
        with contextlib.closing(sqlite3.connect(server.data / "switchboard.sqlite3")) as database, database:
            database.execute("UPDATE outbox_destination SET claimed_until = datetime(claimed_until, '-20 seconds')")
        server.up()
        eventually(lambda: len(hook.received) >= cut_off + 4, 60)

        assert {each["data"].get("prompt_id", each["type"]) for each in hook.news()} == {*asked, "agent.wake"}
        assert hook.ids[0] in hook.ids[cut_off:] and hook.secret not in server.output
