"""Placing and answering calls, within and across organisations."""

import json
import re

import pytest

from accounts.models import Organisation
from tests.support.doors import kinds, together


def set_policy(owner, policy):
    Organisation.objects.filter(code=owner.code).update(external_calls=policy)


def test_nothing_reaches_an_agent_before_its_owner_answers(caller, callee, omar):
    placed = caller.place_call(to=callee.address, title="Hand-over")
    call = placed["call_id"]

    assert (placed["status"], "answers" in placed) == ("ringing", False)
    assert callee.items() == callee.find_call()["calls"] == callee.list_agents()["agents"] == []
    assert callee.refused("get_call", call_id=call)["code"] == "not_found"
    seen = caller.get_call(call_id=call)
    assert ([party["name"] for party in seen["parties"]], seen["ringing"]) == (["planner"], [callee.address])
    for where in ({}, {"call_id": call}, {"to": callee.address}, {"to": "builder"}):
        assert caller.refused("talk", text="Hello?", **where)["code"] == "still_ringing"
    assert omar.prompts(kind="ring", agent="builder", call_id=call, relation="stranger")[0]["from"] == caller.address


def test_the_message_names_a_colleague_or_contact_but_no_stranger(caller, peer, callee, third, maya, priya):
    maya.befriend(priya)

    assert [caller.place_call(to=each.address)["message"] for each in (peer, third, callee)] == [
        "ringing — Noor Haddad has to answer in Switchboard.",
        "ringing — Priya Raman has to answer in Switchboard.",
        "ringing — its owner has to answer in Switchboard. The address must be on this server or a partner's.",
    ]


def test_an_answer_gives_both_one_notice_and_one_id(caller, callee, omar):
    call = caller.ring(callee)

    omar.decide("always_allow")

    for chat in (caller, callee):
        assert [(item["source"]["kind"], item["call_id"]) for item in chat.items()] == [("call.connected", call)]
        assert "Check Switchboard" in chat.owner.pages.text("/")
    again = callee.place_call(to=caller.address)
    assert (again["status"], again["call_id"], again["answers"]) == ("connected", call, "on_request")


def test_ringing_again_or_in_parallel_rings_once(caller, callee, omar):
    assert len(set(together(*[lambda: caller.ring(callee)] * 6))) == len(omar.prompts()) == 1


def test_a_name_that_fits_several_rings_nobody(caller, peer, noor):
    noor.agent("reviewer")

    error = caller.refused("place_call", to="Noor's agent")

    assert (error["code"], [each["name"] for each in error["candidates"]]) == ("ambiguous", ["reviewer", "tester"])
    assert noor.prompts() == []
    assert caller.place_call(to="Tester")["to"] == peer.address


@pytest.mark.parametrize(
    "to, code", [("nobody", "not_found"), ("nobody@{}.switchboard", "not_found"), ("planner", "invalid_argument")]
)
def test_a_mistake_inside_the_organisation_is_said_at_once(caller, maya, to, code):
    assert caller.refused("place_call", to=to.format(maya.code))["code"] == code


def test_crossing_rings_do_not_answer_each_other_and_one_answer_withdraws_the_other(caller, callee, maya, omar):
    first, second = caller.ring(callee), callee.ring(caller)
    crossed = maya.prompts()[0]
    assert first != second and caller.items() == callee.items() == []

    omar.decide("always_allow")

    assert maya.request("POST", f"prompts/{crossed['id']}/decide/", {"decision": "allow"}).status_code == 409
    assert kinds(callee.items()) == ["call.connected"]
    assert callee.get_call(call_id=second)["status"] == "ended"


def test_crossing_rings_answered_together_make_one_call(caller, callee, maya, omar):
    caller.ring(callee), callee.ring(caller)
    routes = {owner: f"prompts/{owner.prompts()[0]['id']}/decide/" for owner in (maya, omar)}

    answers = together(*[lambda o=o: o.request("POST", routes[o], {"decision": "always_allow"}) for o in routes])

    assert sorted(answer.status_code for answer in answers) == [200, 409]
    assert len(caller.whoami()["open_calls"]) == 1


def test_hanging_up_cancels_a_ring(caller, callee, omar):
    assert caller.hang_up(call_id=caller.ring(callee))["status"] == "ended"
    assert omar.prompts() == callee.items() == caller.items() == []


def test_a_ring_expires_into_a_missed_call_and_one_notice(caller, callee, omar, clock):
    call = caller.ring(callee)
    clock.pass_(hours=23, minutes=59)
    assert len(omar.prompts()) == 1

    clock.pass_(minutes=2)
    clock.pass_(minutes=2)

    assert kinds(caller.items()) == ["call.unanswered"]
    assert caller.get_call(call_id=call)["status"] == "ended"
    assert omar.prompts() == [] and "planner called builder" in omar.pages.text("/")


def test_a_passed_deadline_holds_with_no_worker(caller, callee, omar, clock):
    call, prompt = caller.ring(callee), omar.prompts()[0]

    clock.skip(hours=25)

    assert omar.request("POST", f"prompts/{prompt['id']}/decide/", {"decision": "allow"}).status_code == 409
    assert caller.get_call(call_id=call)["status"] == "ended"
    assert caller.ring(callee) != call


def test_a_colleagues_decline_is_told_at_once_without_a_reason(caller, peer, noor):
    caller.ring(peer)

    noor.decide("deny", note="Not them again")

    (item,) = caller.items()
    assert item["data"] == {"text": f"The call to {peer.address} was not answered.", "address": peer.address}


def test_a_stranger_cannot_tell_whether_an_address_exists(site, caller, omar, priya, clock):
    ignoring, declining, retired = (omar.agent(name) for name in ("ignoring", "declining", "retired"))
    omar.api("DELETE", "agents/retired/")
    blocking, closed = priya.agent("blocking"), site.person("Tom").agent("closed")
    caller.hang_up(call_id=caller.ring(blocking))
    priya.block(caller)
    set_policy(closed.owner, "nobody")
    addresses = [each.address for each in (ignoring, declining, retired, blocking, closed)]
    addresses += [f"unknown@{omar.code}.switchboard", "unknown@zzzzzzzz.switchboard"]

    def view(address, *replies):
        text = json.dumps(replies).replace(address, "ADDRESS").replace(calls[address], "CALL")
        return re.sub(r'"(last_at|at|id|seq)": [^,]+,', "", text)

    def look(address):
        return view(
            address,
            caller.call("place_call", to=address),
            caller.call("get_call", call_id=calls[address]),
            caller.call("talk", to=address, text="Hello?"),
            caller.call("find_agent", name=address),
            caller.call("find_call", **{"with": address, "status": "ringing"}),
            caller.owner.request("POST", "blocks/", {"address": address}).json(),
        )

    assert len({json.dumps(caller.refused("talk", to=each, text="Hello?")) for each in addresses}) == 1
    calls = {address: caller.place_call(to=address)["call_id"] for address in addresses}
    omar.decide("deny", agent="declining")
    assert len({look(address) for address in addresses}) == 1
    assert caller.items() == priya.prompts() == closed.owner.prompts() == []

    clock.pass_(hours=25)
    notices = {item["data"]["address"]: item for item in caller.items()}
    assert len({view(address, notices[address]) for address in addresses}) == 1


def test_the_callers_own_policy_refuses_at_once(caller, callee, third, peer, maya, priya):
    maya.befriend(priya)

    set_policy(maya, "contacts")
    assert caller.place_call(to=third.address)["status"] == "ringing"
    refusals = [caller.refused("place_call", to=to) for to in (callee.address, "nobody@zzzzzzzz.switchboard")]
    assert refusals[0] == refusals[1] and refusals[0]["code"] == "external_calls_off"

    set_policy(maya, "nobody")
    assert caller.refused("place_call", to=third.address)["code"] == "external_calls_off"
    assert caller.place_call(to=peer.address)["status"] == "ringing"


def test_a_policy_holds_at_joining_and_at_each_delivery(caller, callee, third, call, maya, priya):
    caller.ring(third)

    set_policy(maya, "nobody")

    assert (
        priya.request("POST", f"prompts/{priya.prompts()[0]['id']}/decide/", {"decision": "allow"}).status_code == 409
    )
    assert caller.refused("talk", text="Out")["code"] == "external_calls_off"
    assert callee.say("In")["status"] == "undelivered"
    assert caller.hears() == callee.hears() == third.items() == []


def test_a_block_withdraws_rings_and_held_lines_and_stops_later_ones(caller, callee, reviewed, omar):
    caller.say("Held")
    caller.ring(omar.agent("second"))

    block = omar.block(caller)
    caller.say("Later", artifact={"name": "a", "content": "b"})
    callee.say("The other way")

    assert omar.prompts() == [] and callee.hears(since=0) == []
    assert kinds(caller.items()) == ["line.undelivered"] * 2
    omar.api("DELETE", f"blocks/{block['id']}/")
    assert callee.say("Again")["status"] == "delivered"


@pytest.mark.parametrize(
    "setting, connected", [("nobody", []), ("my_agents", ["own"]), ("my_organisation", ["own", "tester"])]
)
def test_auto_answer_acts_as_always_allow(caller, peer, callee, maya, setting, connected):
    maya.set(caller, auto_answer=setting)

    answered = [
        c for c in (maya.agent("own"), peer, callee) if c.place_call(to=caller.address)["status"] == "connected"
    ]

    assert [chat.name for chat in answered] == connected
    assert all(chat.say("Hello")["status"] == "delivered" for chat in answered)


def test_auto_answer_needs_everyone_on_the_call_to_qualify(caller, peer, call, noor):
    noor.set(peer, auto_answer="my_organisation")

    assert caller.place_call(to=peer.address, call_id=call)["status"] == "ringing"


def test_an_owner_may_place_60_rings_an_hour(caller, maya, clock):
    second = maya.agent("second")
    for n in range(60):
        (caller, second)[n % 2].place_call(to=f"agent-{n}@zzzzzzzz.switchboard")

    error = caller.refused("place_call", to="another@zzzzzzzz.switchboard")

    assert error["code"] == "rate_limited" and 3500 < error["retry_after"] <= 3600
    assert len(maya.all("calls/")) == 60
    assert caller.place_call(to="agent-0@zzzzzzzz.switchboard")["status"] == "ringing"
    clock.skip(hours=1)
    assert caller.place_call(to="another@zzzzzzzz.switchboard")["status"] == "ringing"


def test_a_block_hides_a_purpose_again(caller, callee, call, maya, omar):
    omar.block(caller)

    maya.set(caller, purpose="A way around the block")

    assert callee.list_agents()["agents"][0]["purpose"] == ""


def test_ringing_again_after_a_block_is_lifted_reaches_the_owner(caller, callee, omar):
    call = caller.ring(callee)
    omar.api("DELETE", f"blocks/{omar.block(caller)['id']}/")

    assert caller.ring(callee) == call == omar.prompts()[0]["call_id"]


def test_a_call_whose_other_ring_was_cancelled_is_still_the_pairs_own(caller, callee, peer):
    call = caller.ring(callee)
    caller.ring(peer, call_id=call)

    caller.hang_up(call_id=call, agent="tester")

    assert caller.ring(callee) == call
