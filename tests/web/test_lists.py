"""A list that is asked for honours a parameter or refuses it, and a list that is sent has its length checked first."""

import re

from tests.support.long_lists import TOO_LONG, long_requests


def ids(owner, query):
    return [call["id"] for call in owner.all(f"calls/?{query}")]


def test_calls_are_filtered_by_status_and_after(caller, callee, third, maya, priya, clock):
    ended = caller.calls(callee, title="Billing")
    caller.hang_up(call_id=ended)
    clock.skip(hours=1)
    connected, ringing = caller.calls(callee, title="Billing"), caller.ring(third)
    placed = maya.get(f"calls/{connected}/")["created_at"]

    for status, call in {"ended": ended, "connected": connected, "ringing": ringing}.items():
        assert ids(maya, f"status={status}") == [call]
    assert ids(maya, f"after={placed}") == [ringing, connected]
    assert ids(maya, f"after={ringing}") == [connected, ended]
    assert ids(maya, "status=ended&q=billing") == [ended]
    for query in ("status=open", "after=yesterday", f"after={ended}", "status=ended&status=ringing"):
        assert priya.request("GET", f"calls/?{query}").json()["error"]["argument"] == query.partition("=")[0]


def test_a_call_has_ended_for_an_owner_once_all_their_agents_have_left(caller, group, maya):
    writer = maya.agent("writer")
    caller.calls(writer, call_id=group)
    writer.hang_up(call_id=group)
    assert (ids(maya, "status=connected"), ids(maya, "status=ended")) == ([group], [])
    caller.hang_up(call_id=group)
    assert (ids(maya, "status=connected"), ids(maya, "status=ended")) == ([], [group])


def test_every_route_refuses_a_parameter_that_it_does_not_have(maya):
    for path, methods in maya.get("schema/")["paths"].items():
        route = re.sub(r"\{\w+\}", "x", path.removeprefix("/api/v1/"))
        for method in methods:
            response = maya.request(method.upper(), f"{route}?colour=red")
            assert (response.status_code, response.json()["error"]["argument"]) == (400, "colour"), (method, path)


def test_a_list_with_one_page_refuses_a_cursor(call, maya):
    assert maya.request("GET", f"calls/{call}/minutes/?cursor=x").json()["error"]["argument"] == "cursor"


def test_each_door_refuses_a_list_for_its_length(caller, callee, call, maya):
    for name, send in long_requests(maya, caller, call, 700_000).items():
        assert TOO_LONG.search(send()), name
    assert callee.hears() == [] and maya.prompts() == []
