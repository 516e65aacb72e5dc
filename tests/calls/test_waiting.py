"""`talk` and `place_call` that wait, so that a question and its answer take one call on each side."""

from unittest import mock

import pytest
from django.db import OperationalError

from core import limits
from tests.support.doors import in_background, kinds, statuses, texts
from tests.support.in_process import eventually, parked


def test_a_question_and_its_answer_take_one_call_on_each_side(caller, callee, omar):
    placing = parked(caller, "place_call", to=callee.address, wait_seconds=30)
    eventually(omar.prompts)
    omar.decide("always_allow")
    assert placing.result(15)["status"] == "connected"
    callee.check()
    listening = parked(callee)

    asking = parked(caller, "talk", text="Which port?", wait_seconds=30)
    heard = listening.result(15)
    answering = parked(callee, "talk", text="Received: 8080.", since=heard["cursor"], wait_seconds=30)
    answer = asking.result(15)
    thanks = caller.say("Received: nothing more is needed.", since=answer["cursor"])

    assert (answer["status"], kinds(answer["items"]), answer["unread"]) == ("delivered", ["call.connected", "line"], 0)
    assert texts(answer["items"]) == ["Received: 8080."] and answer["items"][1]["id"] in thanks["handled"]
    assert texts(answering.result(15)["items"]) == ["Received: nothing more is needed."]
    assert "planner is listening" not in statuses(callee.transcript(answer["call_id"]))


def test_talk_marks_nothing_past_since_and_gives_it_at_once(caller, callee, call):
    callee.say("Hello")
    seen = caller.say("Seen")["id"]
    cursor = callee.check()["cursor"]
    missed = caller.say("In a lost reply")["id"]
    callee.check()

    reply = callee.say("About the first", since=cursor, wait_seconds=50)

    assert (reply["handled"], texts(reply["items"]), reply["more"]) == ([seen], ["In a lost reply"], False)
    assert callee.say("About the second", since=reply["cursor"])["handled"] == [missed]


def test_a_quiet_wait_ends_empty_and_a_plain_talk_has_no_items(caller, call):
    assert caller.say("Anyone?", wait_seconds=0.1)["items"] == []
    assert "items" not in caller.say("Still here")


def test_a_bad_cursor_is_refused_before_the_line_is_said(caller, callee, call):
    assert caller.refused("talk", text="Hello", since=99)["code"] == "bad_cursor"
    assert callee.items() == []


def test_a_line_that_was_said_is_never_reported_as_a_failure(caller, callee, call, maya):
    with mock.patch("mcp_gateway.tools.talk.read", side_effect=OperationalError):
        failed = caller.say("One", wait_seconds=1)
    waiting = parked(caller, "talk", text="Two", wait_seconds=30)
    maya.api("POST", "agents/planner/reconnect/")

    for reply, code in [(failed, "unavailable"), (waiting.result(15), "not_connected")]:
        assert (reply["status"], reply["read_error"]["code"], "items" in reply) == ("delivered", code, False)
    assert callee.hears() == ["One", "Two"]


def test_waiting_tells_a_stranger_nothing_new(caller, callee, omar):
    declined = parked(caller, "place_call", to=callee.address, wait_seconds=3)
    nobody = parked(caller, "place_call", to="nobody@abcd1234.switchboard", wait_seconds=3)

    eventually(omar.prompts), omar.decide("deny")

    blank = {"call_id": "", "to": ""}
    assert declined.result(15) | blank == nobody.result(15) | blank
    assert {ring["to"] for ring in caller.whoami()["ringing"]} == {callee.address, "nobody@abcd1234.switchboard"}


def test_a_colleagues_decline_ends_the_wait(caller, peer, noor):
    placing = parked(caller, "place_call", to=peer.address, wait_seconds=50)

    eventually(noor.prompts)
    noor.decide("deny")

    assert placing.result(15)["unanswered"] and caller.whoami()["ringing"] == []


@pytest.mark.parametrize("product, limit", [("codex", "WAIT_DEFAULT_IN_CODEX"), ("cursor", "WAIT_DEFAULT")])
def test_the_default_wait_suits_the_app(maya, monkeypatch, product, limit):
    monkeypatch.setattr(limits, "WAIT_DEFAULT_IN_CODEX", 50)
    monkeypatch.setattr(limits, limit, 0.1)
    chat = maya.add_app(product=product).new_chat("quick")

    assert in_background(chat.listen).result(20)["listen"]["state"] == "listening"


def test_a_hold_has_a_reason_and_the_owners_note_reaches_the_speaker(caller, callee, third, maya, omar, call):
    def reason(text, **arguments):
        return caller.say(text, **arguments)["recipients"][0].get("reason")

    maya.set(hourly_line_budget=3)
    reviewed = caller.calls(third, "allow")

    assert reason("Fine", call_id=call) is None
    assert reason("postgres://app:hunter2@db/app", call_id=call) == "secret"
    assert reason("Behind it", call_id=call) == "queued"
    assert reason("For review", call_id=reviewed) == "permission"
    assert reason("One too many", call_id=call) == "budget"
    third.owner.decide("deny", note="For my eyes only")
    maya.decide("deny", note="Send the variable's name", kind="secret")

    notices = [item["data"] for item in caller.items() if item["source"]["kind"] == "line.undelivered"]
    assert [notice.get("note") for notice in notices] == [None, "Send the variable's name"]
    assert "corrected line" in notices[1]["text"]
