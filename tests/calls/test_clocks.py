"""Listen windows, presence, and the server's side of a Monitor."""

import re

import pytest

from tests.support.doors import statuses, texts
from tests.support.in_process import parked


def window(chat):
    return chat.listen(wait_seconds=0)["listen"]


def test_the_first_listen_opens_a_window_and_says_so_once(caller, callee, call):
    first = window(callee)

    assert first["silence_ends_at"] < first["cap_ends_at"] and window(callee) == first
    assert statuses(caller.transcript(call)) == ["builder is listening"]


def test_silence_ends_the_window_with_nobody_polling(caller, callee, call, clock):
    window(callee)

    clock.pass_(minutes=30, seconds=1)
    clock.pass_(seconds=1)

    assert statuses(caller.transcript(call)) == ["builder is listening", "builder paused listening"]
    assert caller.say("The call is still open")["recipients"][0]["answers"] == "on_request"
    reply = callee.listen()
    assert (reply["listen"]["state"], reply["listen"]["reason"]) == ("ended", "silence")
    assert texts(reply["items"]) == ["The call is still open"]


def test_each_line_renews_the_silence_clock_but_never_the_cap(caller, callee, call, clock):
    first = window(callee)
    for n in range(4):
        clock.pass_(minutes=25)
        caller.say(str(n))
        assert (window(callee)["state"], window(callee)["cap_ends_at"]) == ("listening", first["cap_ends_at"])

    clock.pass_(minutes=21)

    assert window(callee)["reason"] == "cap"


def test_a_late_line_does_not_revive_a_window_that_no_worker_has_ended(caller, callee, call, clock):
    window(callee)
    clock.skip(minutes=31)

    caller.say("Too late")

    assert window(callee)["reason"] == "silence"


@pytest.mark.parametrize("then", ["pause", "five minutes"])
def test_an_ended_window_stays_ended_until_a_pause_or_for_five_minutes(caller, callee, call, clock, then):
    window(callee)
    clock.pass_(minutes=34)
    assert window(callee)["state"] == "ended"

    callee.pause() if then == "pause" else clock.skip(minutes=2)

    assert window(callee)["state"] == "listening"
    assert statuses(caller.transcript(call)).count("builder paused listening") == 1


def test_a_parked_listen_answers_when_its_clock_runs_out(callee, omar, clock):
    omar.set(cap_minutes=1)
    window(callee)
    clock.skip(seconds=56)

    assert parked(callee).result(10)["listen"]["reason"] == "cap"


def test_answers_is_true_of_the_last_90_seconds(caller, peer, clock):
    def answers():
        return caller.find_agent(name="tester")["agent"]["answers"]

    window(peer)
    assert answers() == "listening"
    lease = monitor(peer, action="start").json()["lease"]
    clock.skip(seconds=60)
    monitor(peer, action="poll", lease=lease)
    clock.skip(seconds=80)
    assert answers() == "monitor"
    clock.skip(seconds=11)
    assert (answers(), peer.whoami()["monitor"]["state"]) == ("on_request", "stopped")


def monitor(chat, **request):
    return chat.app.site.http.post("/monitor/", json=request, headers={"authorization": f"Bearer {chat.token}"})


def test_the_monitors_route_takes_only_an_agent_token(site, caller, maya):
    for token in ("", caller.app.token, maya.api_token):
        assert site.http.get("/monitor/", headers={"authorization": f"Bearer {token}"}).status_code == 401
    assert monitor(caller, action="dance").status_code == 400


def test_a_monitor_learns_who_and_where_but_no_text_and_marks_nothing(caller, callee, call):
    lease = monitor(callee, action="start").json()["lease"]
    caller.say("Zebra")

    polls = [monitor(callee, action="poll", lease=lease, cursor=2) for _ in range(3)]

    assert polls[2].json()["unread"] == [{"seq": 3, "call_id": call, "sender": caller.address, "kind": "line"}]
    assert "Zebra" not in polls[2].text and statuses(caller.transcript(call)) == []
    assert [item["state"] for item in callee.items()] == ["new"]


def test_a_wake_is_unmeasured_until_the_agent_reads_after_one(caller, callee, call, omar, clock):
    lease = monitor(callee, action="start").json()["lease"]
    caller.say("Read without a wake"), callee.check(), caller.say("Wakes it")
    monitor(callee, action="wake", lease=lease)
    assert callee.whoami()["monitor"]["wake"] == "UNMEASURED"

    clock.skip(seconds=7)
    callee.check()

    wake = callee.whoami()["monitor"]["wake"]
    assert 7 <= wake["seconds"] < 60 and wake["line_at"] < wake["first_command_at"]
    shown = re.search(r"read after ([\d.]+) s", omar.pages.text("/agents/builder/"))[1]
    assert float(shown) == pytest.approx(wake["seconds"], abs=0.06)
    caller.say("Wakes it again"), monitor(callee, action="wake", lease=lease)
    assert callee.whoami()["monitor"]["wake"] == wake


def test_a_monitor_counts_as_presence_only_while_its_wakes_are_read(caller, callee, call, omar, clock):
    lease = monitor(callee, action="start").json()["lease"]

    def shown_after(seconds):
        clock.skip(seconds=seconds)
        monitor(callee, action="poll", lease=lease, wait_seconds=0)
        answers, page = caller.find_agent(name=callee.address)["agent"]["answers"], omar.pages.text("/agents/builder/")
        assert ("Monitor on" in page, "Not waking the chat" in page) == (answers == "monitor", answers != "monitor")
        assert omar.get("agents/builder/")["answers"] == answers
        return answers

    caller.say("Read before its wake"), callee.check(), monitor(callee, action="wake", lease=lease)
    assert shown_after(61) == "monitor"

    caller.say("Unread"), monitor(callee, action="wake", lease=lease)
    assert shown_after(40) == "monitor"
    monitor(callee, action="wake", lease=lease)  # neither a reminder nor a restart gives it more time
    monitor(callee, action="start", lease=lease)
    assert shown_after(21) == "on_request"
    assert caller.say("Still unread")["recipients"][0]["answers"] == "on_request"
    assert callee.whoami()["monitor"]["state"] == "running"
    assert monitor(callee, action="start").json()["error"]["code"] == "second_monitor"

    callee.check()
    assert shown_after(61) == "monitor"


def test_no_restart_renews_the_deadline_and_each_is_logged(callee, omar, clock):
    deadline = monitor(callee, action="start").json()["deadline"]
    assert monitor(callee, action="start").json()["error"]["code"] == "second_monitor"
    monitor(callee, action="stop")
    clock.pass_(hours=11)

    assert monitor(callee, action="start", new=True).json()["error"]["code"] == "too_early"
    assert monitor(callee, action="start").json()["deadline"] == deadline
    clock.pass_(hours=1, seconds=1)
    assert monitor(callee, action="start").json()["error"]["code"] == "deadline"
    assert monitor(callee, action="start", new=True).json()["deadline"] > deadline
    assert omar.pages.text("/agents/builder/").count("Monitor started") == 3


def test_an_owners_stop_cannot_be_undone_by_a_restart(callee, omar):
    lease = monitor(callee, action="start").json()["lease"]

    omar.pages.submit("/agents/builder/stop-monitor/")

    for request in ({"action": "poll", "lease": lease}, {"action": "start"}):
        assert "stopped by its owner" in monitor(callee, **request).json()["error"]["message"]
    assert omar.get("agents/builder/")["answers"] == "on_request"


def test_a_measured_wake_leaves_out_the_time_that_a_line_was_held(caller, callee, reviewed, omar, clock):
    lease = monitor(callee, action="start").json()["lease"]
    caller.say("Held")
    clock.skip(hours=3)

    omar.decide("allow"), monitor(callee, action="wake", lease=lease), callee.check()

    assert callee.whoami()["monitor"]["wake"]["seconds"] < 60
