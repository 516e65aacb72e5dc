"""Tasks and decisions after their call, and what an owner who was away is shown."""

from zoneinfo import ZoneInfo

import pytest
from django.utils.timezone import localtime

from config.tasks import mail_digests, send_messages
from tests.support.doors import code_of


def states(chat, call):
    return {each["text"]: each["state"] for each in chat.get_call(call_id=call, only="minutes")["minutes"]}


def test_a_task_is_done_and_a_decision_replaced_on_a_later_call(caller, callee, third, call):
    task, old = caller.say("Ship", kind="task")["id"], caller.say("Use 5432", kind="decision")["id"]
    callee.talk(about=task, state="accepted"), callee.talk(about=old, state="agreed"), caller.hang_up(call_id=call)
    elsewhere, later = callee.calls(third), caller.calls(callee)
    assert [each["id"] for each in callee.whoami()["open_tasks"]] == [task]
    assert callee.refused("talk", call_id=elsewhere, about=task, state="done")["code"] == "not_found"

    callee.talk(call_id=later, about=task, state="done")
    new = caller.say("Use 6432", kind="decision", replaces=old)["id"]
    assert states(callee, later)["Use 5432"] == "agreed"
    callee.talk(about=new, state="agreed")

    for chat in (caller, callee):
        assert states(chat, call) == {"Ship": "done", "Use 5432": "replaced"}
        assert states(chat, later) == states(chat, call) | {"Use 6432": "agreed"}
        assert len(chat.owner.all("minutes/")) == 3 and chat.whoami()["owed"] == chat.whoami()["awaited"] == []


@pytest.mark.parametrize(
    "given", [{"kind": "task", "due": "Friday"}, {"kind": "task", "due": "01/02/2031"}, {"due": "2031-01-31"}]
)
def test_an_unreadable_due_stores_nothing(caller, callee, call, given):
    assert caller.refused("talk", text="Ship", **given)["argument"] == "due" and callee.items() == []


def test_a_due_time_is_stored_in_utc(caller, maya, call):
    maya.set(time_zone="Europe/Paris")
    caller.say("A", kind="task", due="2031-01-31T09:00"), caller.say("B", kind="task", due="2031-01-31T09:00:00-05:00")

    assert [each["due"] for each in caller.whoami()["awaited"]] == ["2031-01-31T08:00:00Z", "2031-01-31T14:00:00Z"]


def test_filters_and_closing(caller, callee, maya, omar, priya, call):
    theirs, ours = caller.say("Theirs", kind="task")["id"], callee.ask("Ours?")

    def listed(query):
        return [each["id"] for each in maya.all(f"minutes/?{query}")]

    assert (listed("owed=to_us"), listed("owed=by_us"), listed("kind=question&agent=planner")) == (
        [theirs],
        [ours],
        [ours],
    )
    assert code_of(maya.request("GET", "minutes/?state=nearly")) == (400, "invalid_argument")
    assert code_of(priya.request("POST", f"minutes/{theirs}/close/")) == (404, "not_found")
    callee.check()
    closed = maya.api("POST", f"minutes/{theirs}/close/")

    assert (closed["state"], closed["closed_by"]) == ("closed", maya.email) and callee.items() == []
    assert [each["id"] for each in omar.all("minutes/?owed=by_us")] == [theirs]
    callee.talk(about=theirs, state="done")
    assert listed("state=closed") == [theirs] and maya.api("POST", f"minutes/{theirs}/close/") == closed


def test_two_own_agents_share_one_entry(caller, maya):
    other = maya.agent("other")
    caller.calls(other), caller.ask("Which port?")

    assert [len(maya.all(f"minutes/{query}")) for query in ("", "?owed=by_us", "?owed=to_us")] == [1, 1, 1]


def test_an_owner_who_was_away_gets_the_digest(caller, callee, third, maya, omar, call, clock, mail):
    maya.set(daily_digest=True), caller.say("Old task", kind="task")
    assert "While you were away" not in maya.pages.text("/")
    clock.skip(days=1)
    after = caller.transcript(call)[-1]["at"]
    decision = caller.say("Use 5432", kind="decision", usage={"input_tokens": 7, "output_tokens": 2})["id"]
    callee.talk(about=decision, state="agreed"), callee.ask("Which host?"), caller.hang_up(call_id=call)
    third.hang_up(call_id=third.ring(caller))

    digest = maya.get(f"digest/?after={after.replace('Z', '999Z')}")

    assert {name: [each["text"] for each in digest[name]] for name in ("decided", "owed_to_us", "unanswered")} == {
        "decided": ["Use 5432"],
        "owed_to_us": ["Old task"],
        "unanswered": ["Which host?"],
    }
    assert [each["caller"] for each in digest["missed"]] == [third.address]
    assert digest["usage"] == [{"agent": "planner", "lines": 1, "input_tokens": 7, "output_tokens": 2}]
    assert "input_tokens" not in str([callee.check(since=0), omar.get(f"calls/{call}/lines/")])
    assert f"?at={decision}#" in maya.pages.text("/").partition("While you were away")[2]
    assert "While you were away" not in maya.pages.submit("/digest/dismiss/").text

    assert "4 new" in maya.pages.text("/calls/")
    maya.pages.text(f"/calls/{call}/")
    assert " new<" not in maya.pages.text("/calls/")

    maya.set(
        time_zone=next(
            zone
            for zone in ("UTC", "Asia/Dhaka", "Pacific/Fiji")
            if localtime(timezone=ZoneInfo(zone)).hour in range(8, 23)
        )
    )
    mail.start(), mail_digests(), mail_digests(), send_messages()
    (sent,) = [each.get_content() for each in mail.received if "digest" in each["Subject"]]
    assert "Decided: 1" in sent and "/digest/?after=" in sent and "5432" not in sent
