"""A reply that never arrives loses no line."""

import pytest

from calls import reading, transcripts
from tests.support.doors import statuses, texts, tool_call
from tests.support.in_process import abandonable, eventually, let_the_loop_run


def named(reply):
    return [line["start"] for line in reply["unconfirmed"]["lines"]]


def test_the_next_read_names_what_a_lost_reply_held_once(caller, callee, call):
    said = [caller.say(f"{n} " + "é" * 100) for n in range(20)]
    callee.check()  # lost

    reply = callee.check()

    assert reply["items"] == []
    assert reply["unconfirmed"]["lines"] == [
        {"id": said[n]["id"], "sender": caller.address, "start": f"{n} " + "é" * 58} for n in range(5)
    ]
    assert "unconfirmed" not in callee.check()
    assert [item["id"] for item in callee.items(since=reply["unconfirmed"]["since"])] == [each["id"] for each in said]


def test_a_line_that_marks_unconfirmed_lines_says_how_to_read_them_and_so_does_its_retry(caller, callee, call):
    callee.say("Hello")
    caller.say("One"), caller.say("Two")
    callee.check()  # lost

    first, retry = callee.say("Anyone there?", key="k"), callee.say("Anyone there?", key="k")

    notice = first["unconfirmed"]
    assert named(first) == ["One", "Two"] and retry["unconfirmed"] == notice
    assert callee.hears(since=notice["since"], include_handled=notice["include_handled"]) == ["One", "Two"]
    assert "unconfirmed" not in callee.say("Found them")


def test_a_first_line_marks_one_lost_line_and_names_them_all(caller, callee, call):
    caller.say("One"), caller.say("Two")
    callee.check()  # lost

    assert named(callee.say("Hello")) == ["One", "Two"]


@pytest.mark.parametrize("tool, arguments", [("check", {}), ("listen", {"wait_seconds": 0}), ("talk", {"text": "Hi"})])
def test_passing_the_cursor_confirms(caller, callee, call, tool, arguments):
    caller.say("One")

    replies = [callee.call(tool, since=callee.check()["cursor"], **arguments), callee.check(), callee.say("Reply")]

    assert not any("unconfirmed" in reply for reply in replies)


def test_a_listen_waits_on_and_then_gives_the_notice_with_its_news(caller, callee, call):
    caller.say("Lost")
    callee.check()

    assert named(callee.listen(wait_seconds=0.2)) == ["Lost"]
    caller.say("Also lost")
    callee.check()
    caller.say("New")
    reply = callee.listen()
    assert (named(reply), texts(reply["items"])) == (["Also lost"], ["New"])


def test_a_new_chat_is_told_of_its_own_lost_catch_up(caller, callee, call):
    caller.say("Owed")
    callee.check(since=callee.check()["cursor"])
    fresh = callee.in_new_chat()

    assert "unconfirmed" not in fresh.check()  # lost
    assert named(fresh.check()) == ["Owed"]


def test_another_app_is_not_told_of_lines_that_it_was_never_handed(caller, callee, call, omar):
    phone = callee.in_new_chat(omar.add_app())
    phone.check()
    caller.say("One")
    callee.check()

    assert "unconfirmed" not in phone.check() | phone.check()


@pytest.mark.parametrize("tool", ["check", "listen", "get_call"])
def test_a_reply_that_could_not_be_sent_hands_nothing(caller, callee, call, monkeypatch, tool):
    module, reached = transcripts if tool == "get_call" else reading, []

    def leave_then_hand(**arguments):
        eventually(lambda: requests)[0].cancel()
        let_the_loop_run()
        try:
            hand(**arguments)
        finally:
            reached.append(True)

    caller.say("Hello")
    hand, requests = module.hand, []
    with monkeypatch.context() as leaving:
        leaving.setattr(module, "hand", leave_then_hand)
        requests.append(abandonable(callee.app, tool_call(tool, {"as": callee.token, "call_id": call})))
        eventually(lambda: reached)

    assert not [text for text in statuses(caller.transcript(call)) if "receipt" in text]
    assert [item["state"] for item in callee.items()] == ["new"]
