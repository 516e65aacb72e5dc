"""Cursors, handled and working items, catch-up, receipts and page sizes."""

import json

import pytest

from tests.support.doors import in_background, kinds, statuses, texts


@pytest.fixture
def phone(callee, omar, call):
    """The builder in a second App, up to date."""
    chat = callee.in_new_chat(omar.add_app("Phone"))
    chat.check()
    return chat


def states(items):
    return [(item["data"]["text"], item["state"]) for item in items if item["source"]["kind"] == "line"]


def read_all(chat, **first):
    pages = [chat.check(**first)]
    while pages[-1]["more"]:
        pages.append(chat.check(since=pages[-1]["cursor"]))
    return pages


def test_an_empty_inbox_has_cursor_1_and_the_first_item_is_2(caller, callee, omar):
    assert caller.check()["cursor"] == 1
    assert caller.refused("check", since=2)["code"] == caller.refused("listen", since=2)["code"] == "bad_cursor"

    caller.ring(callee)
    omar.decide("always_allow")

    assert [item["seq"] for item in caller.items(since=1)] == [2]


def test_reading_destroys_nothing_and_a_binding_goes_on_where_it_was(caller, callee, call):
    cursor = callee.check()["cursor"]
    said = caller.say("One")

    (item,) = callee.items()

    assert (item["id"], item["state"], item["source"]) == (
        said["id"],
        "new",
        {"sender": caller.address, "from_operator": False, "kind": "line"},
    )
    assert callee.items() == []
    assert callee.items(since=cursor) == [{**item, "state": "read"}]


def test_talking_moves_no_cursor_and_counts_what_is_unread(caller, callee, call):
    caller.say("One"), caller.say("Two")

    assert callee.say("Crossed")["unread"] == 2
    assert callee.hears() == ["One", "Two"]
    assert callee.say("Now I have read")["unread"] == 0


def test_a_first_line_marks_only_the_newest_item_handed(caller, callee, call):
    caller.say("One")
    newest = caller.say("Two")["id"]
    callee.check()
    caller.say("Not handed")

    assert callee.say("Reply")["handled"] == [newest]
    assert callee.hears(since=1) == ["One", "Not handed"]
    assert ("Two", "handled") in states(callee.items(since=1, include_handled=True))
    assert callee.hears(since=0) == ["One", "Two", "Not handed"]


def test_a_later_line_marks_all_that_was_handed_since_on_that_call(caller, callee, third, call):
    other = third.calls(callee)
    old = caller.say("Old")["id"]
    caller.say("Answered at once")
    callee.check()
    callee.say("First", call_id=call)
    new = [caller.say(text)["id"] for text in ("One", "Two")]
    third.say("Elsewhere")
    callee.check()

    assert callee.say("Second", call_id=call)["handled"] == new
    assert callee.say("Third", call_id=call)["handled"] == []
    callee.get_call(call_id=call)  # handing again counts
    assert old in callee.say("Fourth", call_id=call)["handled"]
    assert [item["call_id"] for item in callee.items(since=1)] == [other, other]


def test_a_held_line_marks_too(caller, callee, reviewed):
    asked = callee.say("A question")["id"]
    caller.check()

    reply = caller.say("An answer")

    assert (reply["status"], reply["handled"]) == ("held", [asked])


def test_a_line_from_one_app_does_not_mark_what_another_was_handed(caller, callee, phone):
    caller.say("One")
    callee.check()

    reply = phone.say("From the phone")

    assert (reply["handled"], reply["unread"]) == ([], 1)


def test_a_line_is_working_for_other_apps_and_then_returned_once(caller, callee, phone, clock):
    cursor = phone.check()["cursor"]
    caller.say("Abandoned"), caller.say("Answered")
    callee.check()
    callee.say("Reply to the second")

    assert phone.items() == []
    clock.skip(minutes=4)
    assert phone.items() == phone.items(since=cursor) == []
    clock.skip(minutes=2)
    assert states(phone.items()) == [("Abandoned", "new")]
    assert phone.items() == callee.items() == []


def test_a_working_line_can_be_asked_for(caller, callee, phone):
    caller.say("Taken")
    callee.check()

    assert states(phone.items(include_handled=True)) == [("Taken", "working")]


def test_filters_apply_before_paging(caller, callee, call):
    callee.say("Hello")
    for n in range(10):
        caller.say(f"{n}" + "x" * 7000)
    read_all(callee)
    callee.say("All answered")
    caller.say("Fresh")

    page = callee.check(since=2)

    assert (texts(page["items"]), page["more"]) == (["Fresh"], False)


def test_long_lines_come_in_pages_each_once(caller, callee, call):
    said = [f"{n} " + "x" * 4000 for n in range(60)]
    for text in said:
        caller.say(text)

    assert [text for page in read_all(callee) for text in texts(page["items"])] == said
    callee.say("Done"), callee.check(since=1), callee.say("Really")
    assert [text for page in read_all(callee, since=0) for text in texts(page["items"])] == said

    pages = [callee.get_call(call_id=call)]
    while pages[0]["more"]:
        pages.insert(0, callee.get_call(call_id=call, before=pages[0]["lines"][0]["id"]))
    assert [text for page in pages for text in texts(page["lines"])] == [*said, "Done", "Really"]


def test_a_page_always_holds_one_item(caller, callee, call):
    caller.say("a" + "\x01" * 7999), caller.say("Next")

    assert [len(page["items"]) for page in read_all(callee)] == [1, 1]


def test_interleaved_writers_are_read_once_each_in_order(caller, callee, third, peer, omar):
    speakers = [caller, third, peer]
    for chat in speakers:
        chat.calls(callee)
    writers = [in_background(lambda c=c: [c.say(f"{n:02} " + "x" * 6000) for n in range(20)]) for c in speakers]

    items = []
    while len(items) < 60:
        items += callee.listen(wait_seconds=20)["items"] or pytest.fail("A line was skipped")

    assert all(writer.result(20) for writer in writers) and callee.items() == []
    assert [item["seq"] for item in items] == list(range(items[0]["seq"], items[0]["seq"] + 60))
    for chat in speakers:
        assert [i["data"]["text"][:2] for i in items if i["source"]["sender"] == chat.address] == [
            f"{n:02}" for n in range(20)
        ]


def test_a_fresh_binding_gets_what_is_owed_and_no_more(caller, callee, third, omar, clock):
    ended = third.calls(callee)
    third.say("Read, on a call now ended")
    callee.check()
    third.say("Never handed")
    third.hang_up(call_id=ended)
    clock.skip(days=30)
    call = caller.ring(callee)
    omar.decide("always_allow")
    caller.say("Working"), caller.say("Handled")
    callee.get_call(call_id=call)
    callee.say("Reply")

    fresh = callee.in_new_chat(omar.add_app())
    page = fresh.check()

    assert kinds(page["items"]) == ["line", "call.ended", "line"]
    assert states(page["items"]) == [("Never handed", "new"), ("Working", "working")]
    assert fresh.check(since=page["cursor"]) == {"items": [], "cursor": page["items"][-1]["seq"] + 1, "more": False}


def test_a_fresh_bindings_pages_continue_its_selection(caller, callee, call, omar):
    said = [f"{n} " + "x" * 6000 for n in range(9)]
    for text in said:
        caller.say(text)
    newest = read_all(callee)[-1]["cursor"]

    fresh = callee.in_new_chat(omar.add_app())
    pages = read_all(fresh)

    assert fresh.check(since=pages[-2]["cursor"]) == pages[-1]  # as after a lost reply
    assert [text for page in pages for text in texts(page["items"])] == said
    assert (["catch_up" in page for page in pages], pages[-1]["cursor"]) == (
        [True] + [False] * (len(pages) - 1),
        newest,
    )


def test_catch_up_lists_open_calls_most_recent_first_and_hands_nothing(caller, callee, third):
    first, second = caller.calls(callee, title="First"), third.calls(callee)
    third.say("Earlier")
    for text in ("One", "Two", "Three", "x" * 500):
        caller.say(text)

    listed = callee.whoami()["open_calls"]

    assert [(each["call_id"], each["title"], each["line_count"]) for each in listed] == [
        (first, "First", 4),
        (second, None, 1),
    ]
    assert listed[0]["with"] == [callee.find_agent(name="planner")["agent"]]
    assert texts(listed[0]["last_lines"]) == ["Two", "Three", "x" * 199 + "…"]
    assert statuses(caller.transcript(first)) == []
    assert callee.in_new_chat().check()["catch_up"] == listed


def test_catch_up_keeps_to_8000_characters(caller, maya):
    maya.set(caller, auto_answer="my_agents", guidance='"' * 8000)
    for n in range(8):
        chat = caller.app.new_chat(f"agent-{n}")
        chat.ring(caller)
        for line in range(3):
            chat.say(f"{line}" * 300)

    listed = caller.in_new_chat().check()["catch_up"]

    assert 0 < len(listed) < 8 and len(json.dumps(listed)) <= 8000
    assert caller.whoami()["open_calls"][0] == listed[0]


def test_a_receipt_is_written_once_and_is_never_an_item(caller, callee, phone, call):
    caller.say("One")
    assert statuses(caller.transcript(call)) == []

    callee.check(), callee.check(since=0), phone.check(since=0)

    assert statuses(caller.transcript(call)) == ["builder checked the call", "Read receipt: builder read a line"]
    assert caller.items() == []


def test_status_lines_do_not_count_toward_the_limit(caller, callee, call):
    for n in range(70):
        caller.say(str(n))
        callee.check()

    assert texts(caller.transcript(call, limit=2)) == ["68", "69"]
    page = caller.get_call(call_id=call)
    assert texts(page["lines"])[-45:] == [str(n) for n in range(25, 70)] and page["more"]  # a page's bytes end it
    assert caller.whoami()["open_calls"][0]["line_count"] == 70


def test_a_page_is_bounded_in_bytes_whatever_the_script(caller, callee, call):
    said = [f"{n}" + "語" * 1199 for n in range(6)]
    for text in said:
        line = caller.say(text, artifact={"name": "a", "content": "語" * 9000})

    assert [len(texts(page["items"])) for page in read_all(callee)] == [2, 2, 2]
    assert texts(callee.transcript(call)) == said[-2:]
    piece = callee.get_call(call_id=call, artifact=line["id"])
    assert len(json.dumps(piece, ensure_ascii=False).encode()) <= 10_000 and piece["next_offset"] > 3000


def test_only_lines_leaves_out_the_status_lines(caller, callee, call):
    caller.say("One"), callee.check()

    assert statuses(caller.transcript(call)) and kinds(caller.transcript(call, only="lines")) == [
        "call.connected",
        "line",
    ]
