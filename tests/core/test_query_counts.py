"""The hot paths' statements are pinned, and do not grow with history."""

import itertools
from unittest import mock

from django.db import connection

from agents.models import Agent
from calls.summaries import catch_up
from switchboard_operator.models import Prompt
from tests.support.queries import counting

SQLITE = connection.vendor == "sqlite"


def measure(caller, callee, number):
    steps = {
        "talk": lambda: caller.say("A line", key=f"measured {number}"),
        "check": callee.check,
        "check that confirms": callee.check,
        "empty check": callee.check,
        "empty listen": lambda: callee.listen(wait_seconds=0.05),
        "reply": lambda: callee.say("A reply"),
    }
    counts = {}
    for name, step in steps.items():
        with counting() as statements:
            step()
        counts[name] = len(statements)
    caller.check(), caller.say("Done"), callee.check(), callee.say("Done")
    return counts


def test_query_counts(caller, callee, call, maya, omar):
    measure(caller, callee, 0)  # opens the window, and makes the rows that a first use makes
    young = measure(caller, callee, 1)
    for n in range(50):
        caller.say(str(n)), callee.check(), callee.say(str(n))

    assert measure(caller, callee, 2) == young
    # On PostgreSQL the writes travel as one statement.
    busy = {"talk": 14, "check": 12, "reply": 18} if SQLITE else {"talk": 8, "check": 9, "reply": 9}
    assert young == {**busy, "check that confirms": 6, "empty check": 1, "empty listen": 2}


def test_an_empty_poll_writes_only_presence_and_at_most_every_30_seconds(callee, call, clock):
    callee.listen(wait_seconds=0)

    with counting() as statements:
        for _ in range(4):
            clock.skip(seconds=10)
            callee.listen(wait_seconds=0), callee.check()

    (write,) = [sql for sql in statements if not sql.startswith("SELECT")]
    assert 'SET "listen_polled_at"' in write


def test_a_hang_up_takes_the_same_statements_however_many_lines_are_held(caller, callee, third):
    def hang_up_with(lines):
        call = caller.calls(callee, "allow")
        caller.calls(third, "allow", call_id=call)
        for n in range(lines):
            caller.say(str(n))
        with counting() as statements:
            caller.hang_up(call_id=call)
        assert len([item for item in caller.items() if item["source"]["kind"] == "line.undelivered"]) == lines
        callee.hang_up(call_id=call)
        return len(statements)

    assert hang_up_with(2) == hang_up_with(15)


def test_a_hang_up_closes_prompts_without_loading_them(caller, callee):
    """Loading thousands of them would keep SQLite's write lock from other tenants."""
    call = caller.calls(callee, "allow")
    caller.say("One"), caller.say("Two")
    assert Prompt.objects.filter(state="open").count() == 2

    with mock.patch.object(Prompt, "from_db", wraps=Prompt.from_db) as loading:
        caller.hang_up(call_id=call)

    assert (loading.call_count, Prompt.objects.filter(state="open").count()) == (0, 0)


def test_lists_of_calls_take_the_same_few_queries_however_many_there_are(site, maya, noor, caller):
    def add_calls(numbers):
        for number in numbers:
            colleague = noor.agent(f"tester-{number}")
            caller.say("Hello", call_id=caller.calls(colleague))
            caller.ring(site.person(f"Stranger {number}").agent("builder"))

    def count():
        counts = {}
        for name, step in {
            "find_call": caller.find_call,
            "find_call, ringing": lambda: caller.find_call(status="ringing"),
            "catch_up": lambda: catch_up(Agent.objects.get(address=caller.address)),
            "Calls page": lambda: maya.pages.text("/calls/"),
            "Audit's calls": lambda: maya.pages.text("/audit/calls/"),
            "API": lambda: maya.get("calls/"),
        }.items():
            step()
            with counting() as statements:
                step()
            counts[name] = len(statements)
        return counts

    add_calls([0])
    few = count()
    add_calls([1, 2, 3])

    assert count() == few
    assert few == {
        "find_call": 9,
        "find_call, ringing": 9,
        "catch_up": 10,
        "Calls page": 18,
        "Audit's calls": 19,
        "API": 5,
    }
    assert len(caller.find_call(status="ringing")["calls"]) == len(caller.find_call(status="connected")["calls"]) == 4


def test_neither_rules_nor_more_agents_cost_a_statement(maya, caller, callee, call):
    def count(step):
        step()
        with counting() as statements:
            step()
        return len(statements)

    numbers = itertools.count()
    steps = [lambda: caller.say(str(next(numbers))), lambda: maya.get("agents/")]
    few = list(map(count, steps))
    for number, who in enumerate(["my_contacts", "my_agents", "my_organisation"]):
        maya.api("POST", "consent-rules/", action="line", who=who, effect="ask")
        maya.api("POST", "agents/", name=f"agent-{number}", guidance="Be brief")
    assert list(map(count, steps)) == few
