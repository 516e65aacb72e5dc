"""Group calls and hanging up."""

import json

import pytest

from tests.support.doors import kinds, statuses, texts, together


def test_a_ring_into_a_call_shows_who_is_on_it_and_the_others_are_told(caller, callee, third, call, priya):
    caller.say("Before you came")
    callee.check()

    assert callee.ring(third, call_id=call) == call
    prompt = priya.decide("always_allow")

    assert caller.address in prompt["text"] and callee.address in prompt["text"]
    assert [kinds(chat.items()) for chat in (caller, callee, third)] == [
        ["call.joined"],
        ["call.connected"],
        ["call.connected"],
    ]
    assert texts(third.transcript(call)) == third.find_call(query="Before")["calls"] == []
    assert "Before you came" not in json.dumps(priya.all(f"calls/{call}/lines/"))


def test_a_line_goes_to_each_listener_under_that_listeners_permission(caller, callee, third, group, omar):
    said = third.say("Hello all")

    assert said["status"] == "held"
    assert {each["address"]: each["status"] for each in said["recipients"]} == {
        caller.address: "delivered",
        callee.address: "held",
    }
    assert (caller.hears(), callee.hears()) == (["Hello all"], [])
    assert statuses(callee.transcript(group)) == []  # not even the other listener's receipt
    omar.decide("allow")
    assert [item["id"] for item in callee.items()] == [said["id"]]


def test_answering_hears_only_those_on_the_call_when_it_rang(caller, third, peer, call, priya):
    caller.ring(third, call_id=call)
    caller.calls(peer, call_id=call)
    priya.decide("always_allow")

    peer.say("From a latecomer"), caller.say("From the caller")

    assert third.hears() == ["From the caller"]


def test_a_lines_listeners_are_fixed_when_it_is_said(caller, callee, third, reviewed, omar):
    caller.say("Just for the builder")
    caller.calls(third, call_id=reviewed)

    omar.decide("allow", kind="held_line")

    assert (callee.hears(), third.hears(since=0)) == (["Just for the builder"], [])


def test_a_leaver_sees_nothing_after_and_the_others_are_told_once(caller, callee, third, peer, group, omar):
    caller.say("Before")
    third.say("Held for the builder")

    assert callee.hang_up(call_id=group)["status"] == callee.hang_up(call_id=group)["status"] == "left"
    caller.say("After")
    caller.calls(peer, call_id=group)

    assert sorted(kinds(third.items())) == ["call.joined", "call.left", "line", "line", "line.undelivered"]
    seen = callee.get_call(call_id=group)
    assert (seen["status"], texts(seen["lines"]), omar.prompts()) == ("ended", ["Before"], [])
    assert "tester" not in json.dumps([seen, omar.get(f"calls/{group}/"), omar.all("calls/?q=tester")])
    assert callee.refused("talk", text="Wait", call_id=group)["code"] == "call_ended"
    assert callee.refused("place_call", to=caller.address, call_id=group)["code"] == "call_ended"


def test_an_agent_rung_back_in_starts_without_permissions_or_the_gap(caller, callee, third, group):
    third.hang_up(call_id=group)
    caller.say("While you were out")

    callee.calls(third, "allow", call_id=group)

    assert caller.say("Welcome back")["status"] == third.say("Thanks")["status"] == "held"
    assert texts(third.transcript(group)) == ["Thanks"]


def test_the_call_ends_when_one_is_left_and_calling_again_is_a_new_call(caller, callee, third, reviewed, omar, priya):
    callee.say("Delivered"), caller.say("Held")
    callee.ring(third, call_id=reviewed)

    assert caller.hang_up(call_id=reviewed)["status"] == "ended"

    assert kinds(callee.items()) == ["call.ended"]
    assert kinds(caller.items()) == ["line", "line.undelivered"]
    assert omar.prompts() == priya.prompts() == []
    for where in ({}, {"to": caller.address}, {"call_id": reviewed}):
        assert callee.refused("talk", text="Hello?", **where) == {
            "code": "call_ended",
            "message": "This call ended; place a new call.",
        }
    again = caller.place_call(to=callee.address)
    assert again["status"] == "ringing" and again["call_id"] != reviewed


def test_hanging_up_withdraws_the_rings_that_the_leaver_placed(third, peer, group, noor):
    third.ring(peer, call_id=group)

    third.hang_up(call_id=group)

    assert noor.prompts() == []


@pytest.mark.parametrize("through", ["agent", "api"])
def test_only_the_host_may_hang_up_another_agent(caller, callee, third, group, maya, omar, through):
    route = f"calls/{group}/hang-up/"
    if through == "agent":
        assert callee.refused("hang_up", call_id=group, agent=third.address)["code"] == "not_host"
        removed = caller.hang_up(call_id=group, agent=third.address)
    else:
        assert omar.request("POST", route, {"agent": third.address}).json()["error"]["code"] == "not_host"
        removed = maya.api("POST", route, agent="designer")

    assert removed["status"] == "removed"
    assert kinds(third.items()) == kinds(callee.items()) == ["call.left"]
    assert [party["name"] for party in caller.get_call(call_id=group)["parties"]] == ["planner", "builder"]


def test_a_block_holds_for_every_pair_on_a_call(caller, callee, third, call, priya):
    third.hang_up(call_id=callee.calls(third))
    priya.block(callee)

    assert caller.place_call(to=third.address, call_id=call)["status"] == "ringing"
    assert priya.prompts() == []


def test_a_block_on_a_group_call_parts_only_that_pair(caller, callee, third, group, priya):
    priya.block(callee)

    callee.say("Hello")

    assert (caller.hears(), third.hears()) == (["Hello"], [])


def test_a_call_holds_16(caller, maya):
    chats = [caller.app.new_chat(f"agent-{n}", maya) for n in range(16)]
    call = None
    for chat in chats[:15]:
        maya.set(chat, auto_answer="my_agents")
        call = caller.ring(chat, call_id=call)

    assert caller.refused("place_call", to=chats[15].address, call_id=call)["code"] == "too_many"
    assert len(caller.say("Hello all")["recipients"]) == 15


def test_lines_and_a_hang_up_take_effect_in_one_order(caller, callee, call):
    lines = [lambda n=n: caller.call("talk", text=str(n)) for n in range(12)]

    replies = together(*lines[:6], lambda: callee.hang_up(call_id=call), *lines[6:])

    assert {item["id"] for item in callee.items()} == {reply["id"] for reply in replies if "id" in reply}
    assert {reply["error"]["code"] for reply in replies if "error" in reply} <= {"call_ended"}


def test_neither_side_reads_the_others_prompts_notes_or_guidance(caller, callee, reviewed, maya, omar):
    omar.set(callee, guidance="Private guidance")
    caller.say("One")
    omar.decide("deny", note="Private note")

    seen = json.dumps([caller.check(since=0), caller.get_call(call_id=reviewed), maya.all(f"calls/{reviewed}/lines/")])

    assert "Private" not in seen and "reviews each line" not in seen
    assert "reviews each line" in statuses(callee.transcript(reviewed))[0]


def test_removing_an_agent_twice_does_not_remove_a_similar_name(caller, peer, noor, call):
    caller.calls(peer, call_id=call), caller.calls(noor.agent("tester-2"), call_id=call)

    for _ in range(2):
        assert caller.hang_up(call_id=call, agent="tester")["status"] == "removed"

    assert [party["name"] for party in caller.get_call(call_id=call)["parties"]] == ["planner", "builder", "tester-2"]


def test_a_ring_shows_who_has_joined_since_and_only_its_caller_is_ringing(caller, callee, third, peer, call, noor):
    caller.ring(peer, call_id=call)

    caller.calls(third, call_id=call)

    assert third.address in noor.prompts()[0]["text"] and "Joined since it rang" in noor.pages.text("/")
    assert callee.refused("place_call", to=peer.address, call_id=call)["code"] == "still_ringing"


def test_a_search_does_not_find_those_who_left_before_one_joined(caller, callee, peer, group, noor):
    callee.hang_up(call_id=group)
    caller.calls(peer, call_id=group)

    assert [len(noor.all(f"calls/?q={name}")) for name in ("Omar", "Priya")] == [0, 1]
