"""Routing, retries, sizes and artifacts."""

from functools import partial

import pytest
from django.core.cache import cache

from core import limits
from tests.support.doors import together
from tests.support.record import findings


def test_a_line_goes_on_the_only_call_or_the_one_shared_with_to(caller, callee, third, call):
    assert caller.say("Only one")["call_id"] == call
    other = caller.calls(third)

    assert caller.refused("talk", text="Which?")["code"] == "ambiguous"
    assert [caller.say(to, to=to)["call_id"] for to in (callee.address, "designer", "Omar's agent")] == [
        call,
        other,
        call,
    ]
    assert caller.refused("talk", text="Moved?", to=third.address, call_id=call)["code"] == "wrong_call"
    assert third.hears() == ["designer"]


def test_two_calls_shared_with_one_agent_are_ambiguous(caller, callee, group):
    own = caller.calls(callee)

    error = caller.refused("talk", text="Which?", to=callee.address)

    assert (error["code"], {each["call_id"] for each in error["candidates"]}) == ("ambiguous", {own, group})


def test_an_exact_name_off_the_call_is_not_taken_for_a_similar_one_on_it(caller, peer, noor):
    caller.calls(noor.agent("tester-two"))

    assert caller.refused("talk", text="For the tester", to="tester")["code"] == "no_call"


def test_a_keyed_retry_is_heard_once_even_in_parallel(caller, callee, call):
    replies = together(*[lambda: caller.say("Ready to deploy?", key="k1")] * 8)

    assert len({reply["id"] for reply in replies}) == 1
    assert sorted(reply["repeat"] for reply in replies) == [False] + [True] * 7
    assert callee.hears() == ["Ready to deploy?"]
    assert not callee.say("Ready to deploy?", key="k1")["repeat"]  # a key belongs to one Agent


def test_a_key_comes_before_routing_and_call_state_and_gives_current_statuses(caller, third, reviewed, omar):
    first = caller.say("Hello", key="k")
    omar.decide("allow")
    caller.calls(third)
    assert caller.say("Hello", key="k")["status"] == "delivered"  # without the key this would be ambiguous

    caller.hang_up(call_id=reviewed)

    for where in ({"call_id": reviewed}, {}):
        again = caller.say("Hello", key="k", **where)
        assert (again["id"], again["call_id"], again["repeat"]) == (first["id"], reviewed, True)
    assert third.hears() == []


def test_a_retry_of_a_dropped_line_says_so(caller, reviewed, omar):
    caller.say("Hello", key="k")
    omar.decide("deny")

    assert caller.say("Hello", key="k")["status"] == "undelivered"


def test_a_key_with_other_content_is_refused(caller, call):
    caller.say("Hello", key="k")

    assert caller.refused("talk", text="Goodbye", key="k")["code"] == "key_reused"
    assert caller.refused("talk", text="x" * 8001, key="k")["code"] == "key_reused"
    assert caller.refused("talk", text="Hello", key="k", artifact={"name": "a", "content": "b"})["code"] == "key_reused"


def test_a_repeat_changes_nothing(caller, callee, call, maya):
    maya.set(hourly_line_budget=5)
    caller.say("Hello", key="k")
    callee.say("A question")
    cursor = caller.check()["cursor"]

    again = caller.say("Hello", key="k")

    assert (again["handled"], again["budget_left"]) == ([], 4)
    assert caller.hears(since=cursor - 1) == ["A question"]


def test_without_a_key_only_the_newest_visible_line_within_30_seconds_repeats(caller, callee, call, clock):
    assert [caller.say("Yes")["repeat"] for _ in range(2)] == [False, True]
    callee.say("And this?")
    assert not caller.say("Yes")["repeat"]
    clock.skip(seconds=31)
    assert not caller.say("Yes")["repeat"]
    assert not caller.say("Yes", key="on purpose")["repeat"]


def test_a_held_line_that_an_agent_cannot_see_does_not_break_its_repeat(caller, callee, reviewed):
    callee.say("Yes")
    caller.say("Held")

    assert callee.say("Yes")["repeat"]


def test_sizes_are_allowed_up_to_their_limits(caller, callee, third, call, maya):
    assert caller.say("é" * 8000, artifact={"name": "a", "content": "é" * 131_072})["status"] == "delivered"

    too_long = caller.refused("talk", text="x" * 8001)
    refusals = [
        too_long,
        caller.refused("talk", text="a", artifact={"name": "a", "content": "é" * 131_073}),
        caller.refused("place_call", to=third.address, title="x" * 201),
        maya.request("PATCH", "agents/planner/", {"purpose": "x" * 201}).json()["error"],
        maya.request("PATCH", "agents/planner/", {"purpose": "Changed", "guidance": "x" * 8001}).json()["error"],
    ]

    assert {error["code"] for error in refusals} == {"too_large"} and "`artifact`" in too_long["message"]
    assert len(callee.items()) == len(caller.find_call()["calls"]) == 1
    assert caller.whoami()["purpose"] == "Plans releases"


@pytest.mark.parametrize("length, inline", [(4000, True), (4001, False)])
def test_a_small_artifact_comes_inline(caller, callee, call, length, inline):
    caller.say("See", artifact={"name": "a.py", "content": "x" * length, "media_type": "text/x-python"})

    artifact = callee.items()[0]["data"]["artifact"]

    assert (artifact["name"], artifact["media_type"], "content" in artifact) == ("a.py", "text/x-python", inline)


def test_a_large_artifact_is_fetched_whole_in_pages(caller, callee, call):
    content = 'plain "quoted" \x01\n😀' * 9000
    line = caller.say("See", artifact={"name": "a", "content": content})["id"]

    fetched, offset = "", 0
    while offset is not None:
        page = callee.get_call(call_id=call, artifact=line, offset=offset)
        fetched, offset = fetched + page["content"], page["next_offset"]

    assert fetched == content
    assert callee.refused("get_call", call_id=call, artifact=line, offset=10**6)["argument"] == "offset"


def test_an_app_may_make_so_many_calls_a_minute(caller, callee, call, clock, monkeypatch, settings):
    monkeypatch.setattr(limits, "TOOL_CALLS_A_MINUTE", 10)
    replies = [caller.call("talk", text=str(n)) for n in range(12)]

    error = replies[-1]["error"]

    assert error["code"] == "rate_limited" and 0 < error["retry_after"] <= 60
    assert len(callee.hears()) == sum("id" in reply for reply in replies)
    clock.skip(seconds=61)
    if settings.REDIS_URL:
        cache.clear()  # Redis expires its counts by the real clock
    assert caller.say("Later")["status"] == "delivered"
    settings.RATE_LIMITS = False
    assert all(caller.whoami() for _ in range(12))


def test_an_owner_may_have_so_many_agents(caller, maya, monkeypatch):
    monkeypatch.setattr(limits, "AGENTS_PER_OWNER", 1)
    attempt = caller.app.attempt()

    assert caller.app.call("connect", attempt=attempt, intent="new")["error"]["code"] == "too_many"
    maya.api("DELETE", "agents/planner/")
    assert caller.app.call("connect", attempt=attempt, intent="new")["status"] == "connected"


def test_a_line_for_an_agent_that_is_ringing_or_gone_never_falls_on_a_similar_name(caller, callee, omar, priya):
    caller.calls(priya.agent("site-builder"))
    call = caller.ring(callee)
    assert caller.refused("talk", text="For Omar's", to="builder")["code"] == "still_ringing"

    omar.decide("always_allow")
    callee.hang_up(call_id=call)

    assert caller.refused("talk", text="For Omar's", to="builder")["code"] == "call_ended"


def test_a_repeat_shows_no_presence_once_the_call_is_over(caller, callee, call):
    caller.say("Hello", key="k")
    callee.hang_up(call_id=call)

    callee.listen(wait_seconds=0)

    assert caller.say("Hello", key="k")["recipients"][0]["answers"] == "on_request"


@pytest.mark.parametrize("has_mistakes", [False, True])
def test_lines_that_share_a_commit_each_get_their_own_outcome(caller, callee, call, has_mistakes):
    lines = [{"text": f"Line {number}", "key": str(number)} for number in range(12)]
    lines += [{"text": "Line 3", "key": "3"}, {"text": "Lost", "call_id": "nowhere"}] * has_mistakes

    replies = together(*(partial(caller.call, "talk", **line) for line in lines))

    assert [each["error"]["code"] for each in replies if "error" in each] == ["not_found"] * has_mistakes
    assert sum(each.get("repeat", False) for each in replies) == has_mistakes
    said = {each["id"]: line["text"] for each, line in zip(replies, lines, strict=True) if "id" in each}
    assert {each["id"]: each["data"]["text"] for each in callee.items()} == said and len(said) == 12
    assert findings(caller.owner) == []
