"""The long poll, its window and its two clocks."""

import threading

import pytest
from django.db import connection

from calls import reading
from core import limits
from core.hub import hub
from mcp_gateway.dispatch import cancellation_topic
from tests.support.doors import in_background, statuses, texts, tool_call
from tests.support.in_process import abandonable, eventually, let_the_loop_run, parked


def test_a_parked_listen_returns_as_soon_as_there_is_a_line(caller, callee, call):
    listening = parked(callee)

    said = caller.say("Hello")

    assert said["recipients"][0]["answers"] == "listening"
    assert texts(listening.result(15)["items"]) == ["Hello"]


def test_neither_a_receipt_nor_a_held_line_ends_a_listen(caller, callee, reviewed):
    callee.say("Read me")
    listening = parked(callee, wait_seconds=3)

    caller.check(), caller.say("Held")

    reply = listening.result(15)
    assert (reply["items"], reply["listen"]["state"], reply["listen"]["reason"]) == ([], "listening", None)


def test_a_wait_is_cut_to_the_limit_and_a_fresh_binding_catches_up(callee, call, monkeypatch):
    monkeypatch.setattr(limits, "WAIT_MOST", 0.2)

    assert callee.in_new_chat().listen(wait_seconds=3600)["catch_up"][0]["call_id"] == call


def test_a_listen_reads_again_before_it_times_out(caller, callee, call, monkeypatch):
    listening = parked(callee, wait_seconds=3)
    monkeypatch.setattr(hub, "publish", lambda topics: 1 / 0)

    assert caller.say("The wake-up is lost")["status"] == "delivered"
    assert texts(listening.result(15)["items"]) == ["The wake-up is lost"]


# SQLite's writers take turns, so there nothing can be revoked while a read waits for its lock.
@pytest.mark.parametrize("meanwhile", ["cancelled", "disconnected"] + ["revoked"] * (connection.vendor != "sqlite"))
def test_a_listen_that_ends_while_it_waits_for_its_lock_is_handed_nothing(
    caller, callee, call, omar, monkeypatch, meanwhile
):
    def dawdle(binding):
        monkeypatch.undo()
        if meanwhile == "revoked":
            in_background(omar.api, "DELETE", f"apps/{callee.app.id}/").result(15)
        elif meanwhile == "cancelled":
            hub.publish([cancellation_topic(binding.app_id, "r1")])
        else:
            listening.cancel()
        let_the_loop_run()
        try:
            return reading.lock_binding(binding)
        finally:
            has_locked.set()

    has_locked = threading.Event()
    elsewhere = callee.in_new_chat(omar.add_app())
    elsewhere.check()
    listening = abandonable(callee.app, tool_call("listen", {"as": callee.token}, "r1"))
    eventually(lambda: hub.waiting_under("agent:") and "builder is listening" in statuses(caller.transcript(call)))
    monkeypatch.setattr(reading, "lock_binding", dawdle)

    caller.say("Hello")

    eventually(listening.done)
    assert has_locked.wait(15)  # the look outlives its request, and the next must queue behind it
    assert [item["state"] for item in elsewhere.items()] == ["new"]


def test_a_listen_cancelled_by_notification_is_handed_nothing(caller, callee, call):
    neighbour = callee.app.new_chat("neighbour")
    listening = in_background(callee.app.post, tool_call("listen", {"as": callee.token}, "r1"))
    eventually(lambda: "builder is listening" in statuses(caller.transcript(call)))

    in_background(callee.app.post, tool_call("listen", {"as": neighbour.token, "wait_seconds": 9}, "r1"))  # the same id
    eventually(lambda: callee.find_agent(name="neighbour")["agent"]["answers"] == "listening")

    callee.app.post({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "r1"}})
    listening.result(15)
    caller.say("Hello")

    assert [item["state"] for item in callee.items()] == ["new"]


def test_parked_listens_are_capped_per_agent(callee, monkeypatch):
    monkeypatch.setattr(limits, "PARKED_POLLS_PER_AGENT", 2)
    listens = [parked(callee), parked(callee)]

    assert callee.refused("listen")["code"] == "too_many"
    callee.pause()
    assert [each.result(5)["listen"]["reason"] for each in listens] == ["paused"] * 2
