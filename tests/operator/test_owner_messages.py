"""Owners speak on calls, message their Agents, place calls, and review what their Agents say."""

import json

import pytest
from django.core.management import CommandError

from calls.models import Line
from tests.support.doors import kinds, texts, together
from tests.support.in_process import parked

CREDENTIAL = "postgres://app:hunter2@db/app"


def test_a_private_message_wakes_its_agent_and_reaches_nobody_else(site, caller, callee, call, maya, omar):
    listening = parked(caller)

    maya.speak(call, "Stop: whisper", private=True)

    (item,) = listening.result(15)["items"]
    assert item["source"] == {"sender": "operator", "from_operator": True, "kind": "owner.message", "person": True}
    assert (item["data"]["text"], item["call_id"]) == ("Stop: whisper", call)
    theirs = [
        callee.check(since=0),
        callee.get_call(call_id=call),
        callee.find_call(query="whisper")["calls"],
        omar.all(f"calls/{call}/lines/"),
        omar.all("audit/lines/"),
        omar.all("audit/events/"),
        [omar.pages.text(path) for path in (f"/calls/{call}/", f"/audit/calls/{call}/", "/audit/lines.csv")],
    ]
    assert "whisper" not in json.dumps(theirs) and omar.all("calls/?q=whisper") == []
    assert callee.whoami()["open_calls"][0]["line_count"] == 0
    assert "Stop: whisper" in maya.pages.text(f"/audit/calls/{call}/")


def test_a_message_on_no_call_is_said_once_and_is_not_lost_with_a_reply(caller, maya):
    def send(text="Stop"):
        return maya.request("POST", "agents/planner/messages/", {"text": text, "key": "k"})

    assert len({response.json()["id"] for response in together(send, send)}) == 1
    assert send("Go").json()["error"]["code"] == "key_reused"
    assert [(item["call_id"], item["data"]["text"]) for item in caller.items()] == [(None, "Stop")]
    assert caller.check()["unconfirmed"]["lines"][0]["start"] == "Stop"


def test_the_audit_names_the_person_and_has_private_messages(caller, callee, call, maya, omar):
    maya.speak(call, "Aloud"), maya.pages.submit("/agents/planner/message/", text="Aside"), caller.say("Mine")

    def rows(owner, query=""):
        return [(row["text"], row["person"], row["private"]) for row in owner.all(f"audit/lines/?{query}")]

    aloud, aside, mine = ("Aloud", maya.name, False), ("Aside", maya.name, True), ("Mine", None, False)
    assert rows(maya) == rows(maya, "agent=planner") == rows(maya, "direction=out") == [aloud, aside, mine]
    assert (rows(maya, "external=false"), rows(omar)) == ([aside], [aloud, mine])
    assert "Private message" in maya.pages.text("/audit/lines/") and "Aside" in maya.pages.text("/agents/planner/")


def test_the_pages_keep_what_was_typed_when_it_is_refused(caller, callee, third, maya, omar, priya):
    long = maya.pages.submit("/agents/planner/message/", text="x" * 8001)
    unknown = maya.pages.submit("/calls/new/", agent="planner", to="nobody", title="Billing")
    assert (
        "x" * 8001 in long.text and "8,000" in long.text and "Billing" in unknown.text and "invite link" in unknown.text
    )

    pages = [
        maya.pages.submit("/calls/new/", agent="planner", to=f"{callee.address}, {third.address}") for _ in range(2)
    ]

    assert pages[0].url == pages[1].url and len(omar.prompts()) == len(priya.prompts()) == 1


def test_no_credential_that_an_ai_holds_can_speak_as_its_owner(site, caller, call):
    for token in (caller.token, caller.app.token):
        for route in ("agents/planner/messages/", f"calls/{call}/lines/"):
            headers = {"authorization": f"Bearer {token}"}
            assert site.http.post(f"/api/v1/{route}", json={"text": "Go"}, headers=headers).status_code == 401
    assert caller.items() == []


@pytest.mark.parametrize("private", [True, False])
def test_an_owners_words_are_sealed(site, caller, call, maya, private):
    line = Line.objects.filter(public_id=maya.speak(call, "Stop", private=private)["id"])
    assert "intact" in site.command("verify_record")

    line.update(person=None)

    with pytest.raises(CommandError):
        site.command("verify_record")


def test_an_owners_line_reaches_everyone_and_costs_no_budget(caller, callee, call, maya):
    maya.set(hourly_line_budget=1)
    maya.set(caller, review_outgoing="always")

    said = [maya.speak(call, text, key=text) for text in ("One", "Two", "Two")]

    assert [(each["status"], each["repeat"]) for each in said] == [("delivered", False)] * 2 + [("delivered", True)]
    for chat in (caller, callee):
        items = chat.items()
        assert texts(items) == ["One", "Two"]
        assert items[0]["source"] == {"sender": caller.address, "from_operator": False, "kind": "line", "person": True}


def test_an_owners_line_passes_the_secret_gate_and_each_permission(caller, callee, reviewed, maya, omar):
    assert maya.speak(reviewed, CREDENTIAL)["status"] == "held"
    assert caller.items() == [] and omar.prompts() == []

    maya.decide("allow", kind="secret")
    assert (caller.hears(), callee.hears()) == ([CREDENTIAL], [])
    omar.decide("allow")

    assert callee.hears() == [CREDENTIAL] and caller.items() == []


def test_an_owner_with_two_agents_on_a_call_says_which(caller, callee, call, maya, omar):
    second = maya.agent("second")
    caller.calls(second, call_id=call)

    def refusal(owner, **fields):
        return owner.request("POST", f"calls/{call}/lines/", {"text": "Hi"} | fields).json()["error"]["code"]

    assert [refusal(maya), refusal(omar, agent="second"), refusal(omar, text="x" * 8001), refusal(omar, text=" ")] == [
        "ambiguous",
        "not_found",
        "too_large",
        "invalid_argument",
    ]
    maya.speak(call, "For you", agent="second", private=True)
    assert (kinds(second.items()), caller.items()) == (["owner.message"], [])
    callee.hang_up(call_id=call)
    assert refusal(omar) == "call_ended"


def test_an_owner_places_a_call_and_adds_an_agent(caller, callee, third, maya, omar, priya):
    call = maya.api("POST", "calls/", agent="planner", to=callee.address, title="Billing")["call_id"]
    omar.decide("always_allow")
    assert maya.api("POST", "calls/", agent="planner", to=third.address, call_id=call)["call_id"] == call
    priya.decide("always_allow")

    assert len(caller.get_call(call_id=call)["parties"]) == 3
    assert omar.request("POST", "calls/", {"agent": "planner", "to": third.address}).status_code == 404


@pytest.mark.parametrize(
    "setting, inside, outside",
    [("never", None, None), ("outsiders", None, "outgoing"), ("always", "outgoing", "outgoing")],
)
def test_outgoing_review_holds_by_who_would_hear(caller, peer, callee, call, maya, setting, inside, outside):
    with_peer = caller.calls(peer)
    maya.set(caller, review_outgoing=setting)

    said = [caller.say("Hello", call_id=each) for each in (with_peer, call)]

    assert [each["recipients"][0].get("reason") for each in said] == [inside, outside]


def test_each_outgoing_decision(caller, callee, reviewed, maya, omar):
    maya.api("PATCH", f"calls/{reviewed}/", review_outgoing=True)
    for text in ("Sent", "Dropped", "And the rest", "Too"):
        caller.say(text)
    assert omar.prompts() == [] and maya.get(f"calls/{reviewed}/")["reviewed"] == ["planner"]

    maya.decide("allow"), maya.decide("deny", note="Not yet"), maya.decide("always_allow")
    omar.decide("always_allow")
    caller.say("Later")

    assert callee.hears() == ["Sent", "And the rest", "Too", "Later"] and maya.prompts() == []
    assert [item["data"].get("note") for item in caller.items() if item["source"]["kind"] == "line.undelivered"] == [
        "Not yet"
    ]
    assert maya.get(f"calls/{reviewed}/")["reviewed"] == []


def test_outgoing_comes_between_the_secret_and_the_budget_and_ends_with_the_call(caller, callee, call, maya):
    maya.set(hourly_line_budget=1)
    caller.say("Spent")
    maya.set(caller, review_outgoing="always")
    caller.say(CREDENTIAL)

    assert [maya.decide("allow")["kind"] for _ in range(3)] == ["secret", "outgoing", "budget"]
    caller.say("Overtaken"), callee.hang_up(call_id=call)
    assert callee.hears() == ["Spent", CREDENTIAL] and maya.prompts() == []


def test_an_agent_is_told_once_when_its_guidance_or_project_changes(caller, peer, maya):
    maya.set(caller, guidance="Be brief"), maya.set(caller, guidance="Be brief", purpose="Plans")
    maya.api("POST", "projects/", name="Launch", plan="Ship", members=[{"agent": "planner", "role": "Plans"}])
    maya.api("PATCH", "projects/Launch/", plan="Ship")
    maya.api("PATCH", "projects/Launch/", members=[{"agent": "tester", "role": "Tests"}])
    maya.api("POST", "projects/Launch/decisions/", text="Friday")

    assert kinds(caller.items()) == ["guidance.changed", "project.changed", "project.changed"]
    assert [item["data"]["project"] for item in peer.items()] == ["Launch", "Launch"]
