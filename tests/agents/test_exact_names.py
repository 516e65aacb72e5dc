"""Words and rings go only to an address or an exact name."""

import pytest

from switchboard_operator.lines import talk
from tests.support.guests import Guest


def candidates(refusal):
    return [each["address"] for each in refusal["candidates"]]


def every_refusal(chat, name, call):
    attempts = [{"to": name}, {"to": name, "call_id": call}, {"attention": [name], "call_id": call}]
    refusals = [chat.refused("talk", text="Our prices", **each) for each in attempts]
    return [*refusals, chat.refused("place_call", to=name)]


@pytest.mark.parametrize("outsider", ["sales", "sales-partner"])
@pytest.mark.parametrize("fate", ["retired", "unlisted", "listed"])
def test_a_colleagues_name_never_reaches_an_outsider(caller, noor, omar, outsider, fate):
    ours, theirs = noor.agent("sales"), omar.agent(outsider)
    call = caller.calls(theirs)
    if fate == "retired":
        noor.api("DELETE", "agents/sales/")
    elif fate == "unlisted":
        noor.set(ours, listed=False)

    for where in [{"to": "sales"}, {"to": "Sales", "call_id": call}, {"attention": ["sales"]}]:
        assert theirs.address in candidates(caller.refused("talk", text="Our prices", **where))
    assert caller.call("place_call", to="sales").get("to") == (
        ours.address if (fate, outsider) == ("listed", "sales-partner") else None
    )
    assert theirs.hears() == [] and caller.say("Hello", to=theirs.address)["status"] == "delivered"


def test_nor_does_a_colleagues_own_name_or_a_name_that_an_outsider_takes_from_us(site, caller, maya, noor):
    maya.colleague("Zoé Martin"), noor.set(noor.agent("sales"), listed=False)
    for person, agent, names in [("Noor Khan", "zoe", ["Noor", "zoe"]), ("Sales Team", "rep", ["the sales agent"])]:
        theirs = site.person(person).agent(agent)
        call = caller.calls(theirs)
        for name in names:
            assert [candidates(each) for each in every_refusal(caller, name, call)] == [[theirs.address]] * 4
        assert caller.say("Hello", to=person)["call_id"] == call


def test_only_a_whole_name_or_an_owners_first_name_will_do(caller, callee, third, maya, call):
    for name in ("build", "Diallo", "Om", "Omar's builder"):
        for refusal in every_refusal(caller, name, call):
            assert (refusal["code"], candidates(refusal)) == ("ambiguous", [callee.address])
    assert caller.refused("place_call", to=third.address, also=["build"])["code"] == "ambiguous"
    for route, body in [
        ("calls/", {"agent": "planner", "to": "build"}),
        (f"calls/{call}/lines/", {"text": "Hi", "attention": ["build"]}),
    ]:
        assert candidates(maya.request("POST", route, body).json()["error"]) == [callee.address]
    assert f"that you mean: {callee.address}" in maya.pages.submit("/calls/new/", agent="planner", to="build").text
    assert third.owner.prompts() == []

    exact = ["Builder", "omar", "Omar Diallo", "Omar's agent", "l'agent d'Omar"]
    for name in exact:
        caller.say(name, to=name)
    assert callee.hears() == exact


def test_a_guests_name_is_not_a_first_name(caller, maya):
    guest = Guest(caller, "Sales Partner")
    guest.send("Hello"), maya.decide("always_allow")

    assert candidates(caller.refused("talk", text="Our prices", to="sales")) == [guest.address]


def test_a_namesake_never_takes_the_place_of_one_that_is_rung_or_has_left(caller, callee, omar, priya):
    namesake = priya.agent("builder")
    other, call = caller.calls(namesake), caller.ring(callee)
    assert caller.refused("talk", text="For Omar's", to="builder")["code"] == "still_ringing"

    omar.decide("always_allow"), callee.hang_up(call_id=call)
    assert candidates(caller.refused("talk", text="For Omar's", to="builder")) == [namesake.address, callee.address]
    caller.say("For Priya's", to="builder", call_id=other)
    assert namesake.hears() == ["For Priya's"]


def test_a_line_is_not_said_if_its_addressee_leaves_as_it_is_routed(caller, callee, third, group, monkeypatch):
    lock_call = talk.lock_call

    def after_a_hang_up(call_id):
        locked = lock_call(call_id)
        del locked.parties[next(each.id for each in locked.agents if each.address == callee.address)]
        return locked

    monkeypatch.setattr(talk, "lock_call", after_a_hang_up)

    assert caller.refused("talk", text="For the builder", to=callee.address)["code"] == "wrong_call"
    assert third.hears() == []
