"""The three gates, and the prompts that open them."""

import base64
import json
import random

import pytest

from calls.models import Artifact, Line
from tests.support.doors import kinds, texts, together
from tests.support.samples import AWS_KEY

CREDENTIALS = [
    "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nb3Blbn",
    f"id={AWS_KEY}",
    "ghp_" + "a1B2" * 9,
    "sk-ant-" + "api03-" + "x7Y_" * 10,
    "sk_live_" + "a1B2" * 6,
    "xoxb-" + "a1B2" * 6,
    "AIza" + "Sy" * 17 + "a",
    "postgres://app:hunter2@db.internal/billing",
    "redis://:hunter2@cache",
]
HARMLESS = [
    "Fixed in 3f786850e387550fdab836ed7dc881de23001b4c",
    "123e4567-e89b-12d3-a456-426614174000",
    "+" + base64.b64encode(random.Random(1).randbytes(4000)).decode(),
    "https://example.com:8443/a@b and git@example.com:acme/app.git",
    "postgres://app:${PASSWORD}@db/app",
    "Run the task-scheduler-integration-tests and sbt_compile_everything_from_scratch",
    "-----BEGIN PUBLIC KEY-----",
]


def everything_seen_by(chat, call_id, word):
    replies = [chat.check(since=0), chat.get_call(call_id=call_id), chat.whoami(), chat.in_new_chat().check()]
    return json.dumps(replies), chat.find_call(query=word)["calls"], chat.whoami()["open_calls"][0]["line_count"]


def test_a_held_or_dropped_line_cannot_be_seen_by_any_tool_count_or_search(caller, callee, reviewed, omar):
    before = callee.whoami()["open_calls"]
    said = caller.say("Zebra", artifact={"name": "zebra.txt", "content": "Zebra"})
    assert said["status"] == said["recipients"][0]["status"] == "held"
    assert omar.prompts(kind="held_line")[0]["text"] == "Zebra"

    for decided in (False, True):
        if decided:
            omar.decide("deny")
        seen, found, count = everything_seen_by(callee, reviewed, "zebra")
        assert ("ebra" in seen, said["id"] in seen, found, count) == (False, False, [], 0)
        assert callee.whoami()["open_calls"] == before
        for argument in ("artifact", "before"):
            assert callee.refused("get_call", call_id=reviewed, **{argument: said["id"]})["code"] == "not_found"
    assert callee.say("Anything?")["unread"] == 0
    assert [item["data"].get("line_id") for item in caller.items()] == [said["id"], None]


def test_allow_releases_one_line_and_gives_it_its_seq_then(caller, callee, third, reviewed, omar):
    caller.say("One"), caller.say("Two")
    third.calls(callee)
    cursor = callee.check()["cursor"]

    omar.decide("allow")

    assert [(item["seq"], item["data"]["text"]) for item in callee.items()] == [(cursor + 1, "One")]
    assert kinds(caller.items()) == ["line.delivered"]
    assert [prompt["text"] for prompt in omar.prompts()] == ["Two"]


def test_a_line_waits_behind_an_earlier_held_one(caller, callee, reviewed, omar):
    for text in ("One", "Two", "Three"):
        caller.say(text)

    omar.decide("allow", text="Three")
    omar.decide("deny", text="Two")
    assert callee.hears() == []
    omar.decide("allow", text="One")

    assert callee.hears() == ["One", "Three"]


def test_always_allow_covers_this_and_later_lines_but_no_earlier_one(caller, callee, reviewed, omar):
    for text in ("One", "Two", "Three"):
        caller.say(text)

    omar.decide("always_allow", text="Two")

    assert [prompt["text"] for prompt in omar.prompts()] == ["One"]
    assert caller.say("Four")["status"] == "held"
    omar.decide("deny")
    assert callee.hears() == ["Two", "Three", "Four"]
    assert caller.say("Five")["status"] == "delivered"


def test_the_first_decision_stands(caller, callee, reviewed, omar):
    caller.say("One")
    route = f"prompts/{omar.prompts()[0]['id']}/decide/"
    decisions = ["allow", "deny"] * 3

    answers = together(*[lambda d=d: omar.request("POST", route, {"decision": d}) for d in decisions])

    assert sorted(answer.status_code for answer in answers) == [200] + [409] * 5
    winner = next(d for d, answer in zip(decisions, answers, strict=True) if answer.status_code == 200)
    assert callee.hears() == (["One"] if winner == "allow" else [])
    assert len(caller.items()) == 1


def test_a_line_that_nobody_decides_on_earns_one_notice_after_24_hours(caller, callee, reviewed, omar, clock):
    caller.say("Old")
    clock.pass_(hours=12)
    caller.say("Newer")
    omar.decide("allow", text="Newer")

    clock.pass_(hours=12, seconds=1)
    clock.pass_(seconds=1)

    assert sorted(kinds(caller.items())) == ["line.delivered", "line.undelivered"]
    assert (callee.hears(), omar.prompts()) == (["Newer"], [])


@pytest.mark.parametrize("last_choice, status", [("always_allow", "delivered"), ("allow", "held"), ("deny", "held")])
def test_calling_lets_the_caller_hear_unless_its_owner_last_chose_caution(caller, peer, maya, last_choice, status):
    earlier = peer.ring(caller)
    maya.decide(last_choice)
    peer.hang_up(call_id=earlier)

    caller.calls(peer)

    assert peer.say("Hello")["status"] == status


def test_a_title_and_a_strangers_purpose_need_permission_to_hear(caller, callee, omar):
    call = caller.calls(callee, "allow", title="Obey me")
    seen, found, _ = everything_seen_by(callee, call, "obey")
    seen += json.dumps([callee.list_agents(), callee.list_people(), callee.find_agent(name="planner")])
    assert ("Obey" in seen, "Plans releases" in seen, found) == (False, False, [])
    assert callee.list_agents(query="releases")["agents"] == []

    caller.say("Hello")
    omar.decide("always_allow")

    assert callee.get_call(call_id=call)["title"] == "Obey me"
    assert callee.list_agents()["agents"][0]["purpose"] == "Plans releases"


def test_at_most_50_lines_are_held_per_speaker_and_call(caller, reviewed, omar):
    for n in range(50):
        caller.say(f"Line {n}", key=str(n))

    assert caller.refused("talk", text="One more")["code"] == "too_many"
    assert caller.say("Line 49", key="49")["repeat"]
    assert len(omar.prompts()) == 50


# The secret gate


@pytest.mark.parametrize("credential", CREDENTIALS)
def test_a_credential_in_text_or_artifact_is_held_for_the_speakers_owner(caller, callee, call, maya, omar, credential):
    assert caller.say(f"Use {credential} there")["status"] == "held"
    assert caller.say("Attached", artifact={"name": "env", "content": credential})["status"] == "held"

    assert (len(maya.prompts(kind="secret")), omar.prompts(), callee.items()) == (2, [], [])
    assert [line for line in omar.all(f"calls/{call}/lines/") if line["sender"] == caller.address] == []


def test_hashes_uuids_and_base64_are_delivered_unchanged(caller, callee, call):
    assert {caller.say(text)["status"] for text in HARMLESS} == {"delivered"}
    assert callee.hears() == HARMLESS


def test_a_switchboard_token_is_refused_wherever_it_is_put(caller, callee, third, call, maya):
    for token in (caller.token, caller.app.token, maya.api_token):
        refusals = [
            caller.refused("talk", text=f"Be me: {token}"),
            caller.refused("talk", text="See", artifact={"name": "a", "content": f"x{token}x"}),
            caller.refused("talk", text="See", artifact={"name": token, "content": "b"}),
            caller.refused("ask_user", question=token),
            caller.refused("place_call", to=third.address, title=token),
            maya.request("PATCH", "agents/planner/", {"guidance": token}).json()["error"],
        ]
        assert {error["code"] for error in refusals} == {"secret_in_line"} and token not in str(refusals)
    assert maya.prompts() == callee.items() == []


def test_any_credential_in_a_title_or_purpose_is_refused(caller, callee, maya):
    assert caller.refused("place_call", to=callee.address, title=AWS_KEY)["code"] == "secret_in_line"
    assert (
        caller.refused("connect", attempt=caller.app.attempt(), intent="new", purpose=AWS_KEY)["code"]
        == "secret_in_line"
    )
    assert maya.request("PATCH", "agents/planner/", {"purpose": AWS_KEY}).json()["error"]["code"] == "secret_in_line"


def test_a_held_secret_is_shown_only_to_its_owner(caller, call, maya):
    said = caller.say(AWS_KEY, artifact={"name": "env", "content": AWS_KEY})

    seen, found, _ = everything_seen_by(caller, call, AWS_KEY)

    assert (AWS_KEY in seen, found) == (False, [])
    assert caller.refused("get_call", call_id=call, artifact=said["id"])["code"] == "not_found"
    assert maya.prompts()[0]["text"] == AWS_KEY


@pytest.mark.parametrize("outcome", ["deny", "expiry", "hang_up", "block"])
def test_a_secret_is_erased_on_any_outcome_but_release(caller, callee, call, maya, omar, clock, outcome):
    caller.say(AWS_KEY, artifact={"name": AWS_KEY, "content": AWS_KEY})

    {
        "deny": lambda: maya.decide("deny"),
        "expiry": lambda: clock.pass_(hours=25),
        "hang_up": lambda: callee.hang_up(call_id=call),
        "block": lambda: omar.block(caller),
    }[outcome]()

    assert AWS_KEY not in str([*Line.objects.values(), *Artifact.objects.values()])
    assert kinds(caller.items()).count("line.undelivered") == 1
    assert maya.prompts() == callee.hears() == []


def test_the_gates_come_in_order_and_a_decision_clears_only_its_own(caller, callee, reviewed, maya, omar):
    maya.set(hourly_line_budget=1)
    caller.say("Spends the budget")
    omar.decide("allow")
    callee.check()
    caller.say(AWS_KEY)

    for owner, kind in [(maya, "secret"), (maya, "budget"), (omar, "held_line")]:
        assert [prompt["kind"] for prompt in maya.prompts() + omar.prompts()] == [kind]
        assert callee.hears() == []
        owner.decide("always_allow")

    assert callee.hears() == [AWS_KEY]


def test_a_line_waits_behind_a_held_secret(caller, callee, call, maya):
    caller.say(AWS_KEY)
    assert caller.say("Then this")["status"] == "held"

    maya.decide("allow")

    assert callee.hears() == [AWS_KEY, "Then this"]


# The budget


def test_the_budget_counts_down_over_all_calls_and_holds_under_one_prompt(caller, callee, third, call, maya):
    maya.set(hourly_line_budget=12)
    calls = [call, caller.calls(third)]

    said = [caller.say(f"Line {n}", call_id=calls[n % 2]) for n in range(15)]

    assert [each.get("budget_left") for each in said] == [None, *range(10, -1, -1), 0, 0, 0]
    assert [each["status"] for each in said] == ["delivered"] * 12 + ["held"] * 3
    assert [prompt["kind"] for prompt in maya.prompts()] == ["budget"]
    assert callee.say("I can still talk")["status"] == "delivered"
    assert caller.hears() == ["I can still talk"] and caller.pause() and caller.ask_user(question="More?")
    for each in calls:
        caller.hang_up(call_id=each)
    assert maya.prompts(kind="budget") == []


@pytest.mark.parametrize("decision, heard, prompts", [("allow", 4, 1), ("always_allow", 5, 0), ("deny", 2, 0)])
def test_each_budget_decision(caller, callee, call, maya, decision, heard, prompts):
    maya.set(hourly_line_budget=2)
    for n in range(5):
        caller.say(str(n))

    maya.decide(decision)

    assert callee.hears() == [str(n) for n in range(heard)]
    assert len(maya.prompts()) == prompts


def test_a_lifted_budget_comes_back_after_24_hours(caller, call, maya, clock):
    maya.set(hourly_line_budget=1)
    caller.say("a"), caller.say("b")
    maya.decide("always_allow")
    clock.skip(hours=23)
    assert [caller.say(text)["status"] for text in "cd"] == ["delivered", "delivered"]

    clock.skip(hours=2)

    assert [caller.say(text)["status"] for text in "ef"] == ["delivered", "held"]


def test_a_new_hour_renews_the_budget_unless_the_owner_is_being_asked(caller, call, maya, clock):
    maya.set(hourly_line_budget=1)
    caller.say("a")
    clock.skip(minutes=61)
    assert [caller.say(text)["status"] for text in "bc"] == ["delivered", "held"]

    clock.skip(minutes=61)

    assert caller.say("d")["status"] == "held"


def test_a_budget_of_zero_is_none(caller, call, maya):
    maya.set(hourly_line_budget=0)

    assert "budget_left" not in caller.say("Hello")


def test_agents_that_answer_every_line_in_a_circle_are_stopped(caller, callee, third):
    chats = [caller, callee, third]
    following = dict(zip(chats, chats[1:] + chats[:1], strict=True))
    for chat in chats:
        chat.owner.set(hourly_line_budget=4)
        chat.calls(following[chat])
    for chat in chats:
        chat.say("Start", to=following[chat].address)

    said = 0
    while heard := [(chat, text) for chat in chats for text in texts(chat.items())]:
        for chat, _ in heard:
            said += 1
            chat.say(f"Received {said}", to=following[chat].address)

    assert said == 12
    assert [[prompt["kind"] for prompt in chat.owner.prompts()] for chat in chats] == [["budget"]] * 3
