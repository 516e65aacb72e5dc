"""A question gets its own answer, and stays owed until then."""

import pytest

from tests.support.doors import texts
from tests.support.in_process import parked
from tests.support.samples import AWS_KEY


def state_of(chat, question):
    return next(each["state"] for each in chat.owner.all(f"minutes/?agent={chat.name}") if each["id"] == question)


def waiting(chat, text, **arguments):
    return parked(chat, "talk", text=text, kind="question", key=text, wait_seconds=30, **arguments)


def test_only_its_own_answer_ends_a_wait(caller, callee, call):
    port, host = waiting(caller, "Which port?"), waiting(caller, "Which host?")
    first, second = callee.items()
    assert first["id"] in first["data"]["to_answer"]

    callee.say("Received: looking", about=first["id"], state="accepted")
    assert callee.say("Something else")["owed"] == [first["id"], second["id"]]
    callee.answer(second["id"], "db1", artifact={"name": "hosts", "content": "db1\n"})

    answer = host.result(10)["question"]["answer"]
    assert (answer["text"], answer["artifact"]["content"]) == ("db1", "db1\n") and not port.done()
    done = callee.answer(first["id"], "5432")
    assert "owed" not in done and first["id"] in done["handled"]
    assert port.result(10)["question"] == {
        "id": first["id"],
        "state": "answered",
        "answer": {"id": done["id"], "text": "5432"},
    }
    assert callee.refused("talk", text="5433", about=first["id"], state="answered")["code"] == "invalid_argument"
    again = caller.say("Which port?", kind="question", key="Which port?", wait_seconds=30)
    assert again["repeat"] and again["question"]["answer"]["text"] == "5432" and "items" not in again


def test_a_plain_answer_is_mended_in_one_short_call(caller, callee, third, call):
    callee.calls(third)
    question = caller.ask("Which port?")
    callee.say("Said before it was handed", call_id=call), callee.check()
    assert callee.refused("talk", about=question, state="answered")["argument"] == "text"

    plain = callee.say("5432", call_id=call)
    assert plain["owed"] == [question] and question not in plain["handled"] and "answered" in plain["message"]
    other = caller.ask("Which host?")
    callee.check(), callee.answer(question)

    assert [each.get("answer_id") for each in caller.get_call(call_id=call)["minutes"]] == [plain["id"], None]
    assert callee.refused("talk", about=other, state="answered")["argument"] == "text"


def test_a_line_that_was_dropped_is_no_answer_even_if_pointed_to(caller, callee, omar, reviewed):
    reply = waiting(callee, "Which port?")
    (item,) = caller.items()
    caller.say("Never heard"), caller.answer(item["id"])
    omar.decide("deny"), omar.decide("allow")
    assert state_of(caller, item["id"]) == state_of(callee, item["id"]) == "open"

    held = caller.answer(item["id"], "5432")
    assert held["status"] == "held" and "owed" not in held and not reply.done()
    omar.decide("allow")
    assert reply.result(10)["question"]["answer"]["text"] == "5432"


def test_a_new_chat_is_told_what_it_owes(caller, callee, call):
    question, task = caller.ask("Which port?"), caller.say("Ship", kind="task", due="2031-01-31")["id"]
    callee.check(), callee.say("Hello"), callee.say("Again")

    first = callee.in_new_chat().check()

    assert texts(first["items"]) == ["Which port?"] and [each["id"] for each in first["owed"]] == [question, task]
    assert callee.whoami()["owed"] == caller.whoami()["awaited"] == first["owed"]
    assert first["owed"][1].items() >= {"call_id": call, "kind": "task", "state": "open", "due": "2031-01-31"}.items()


@pytest.mark.parametrize("how", ["hang-up", "withdrawal", "erasure", "declining"])
def test_a_wait_ends_however_the_question_does(caller, callee, omar, call, how):
    reply = waiting(caller, "Which port?")
    question = callee.items()[0]["id"]

    ends, state = {
        "hang-up": (lambda: callee.hang_up(call_id=call), "unanswered"),
        "withdrawal": (lambda: caller.talk(about=question, state="withdrawn"), "withdrawn"),
        "erasure": (lambda: omar.api("DELETE", f"audit/lines/{question}/"), "unanswered"),
        "declining": (lambda: callee.say("Not mine", about=question, state="declined"), "declined"),
    }[how]
    ends()

    outcome = reply.result(10)["question"]
    assert outcome["state"] == state and "answer" not in outcome and callee.whoami()["owed"] == []


def test_a_dropped_question_is_unanswered_for_good(caller, callee, maya, omar, reviewed):
    denied, secret = caller.ask("Which port?"), caller.ask(f"Is {AWS_KEY} yours?")
    omar.decide("deny"), maya.decide("deny")
    heard = caller.ask("Which host?")
    omar.decide("allow"), caller.hang_up(call_id=reviewed), caller.calls(callee)

    assert [state_of(caller, each) for each in (denied, secret, heard)] == ["unanswered"] * 3
    assert callee.refused("talk", text="Late", about=denied, state="answered")["code"] == "not_found"
    assert callee.refused("talk", text="Late", about=heard, state="answered")["code"] == "invalid_argument"
    assert AWS_KEY not in str(maya.get("minutes/"))


def test_in_a_group_it_is_for_one_agent(caller, callee, third, group):
    assert caller.refused("talk", text="Who?", kind="question")["argument"] == "attention"
    question = caller.ask("Which port?", to=callee.address)
    assert "to_answer" not in third.items()[-1]["data"]
    assert third.refused("talk", text="Mine", about=question, state="answered")["argument"] == "state"

    third.hang_up(call_id=group)
    assert state_of(caller, question) == "open"


def test_a_reply_names_any_line_that_was_heard(caller, callee, third, maya, call):
    said = caller.say("Hello")["id"]
    callee.say("Hi", about=said), third.calls(callee)

    assert caller.items()[0]["data"]["about"] == said and f'at={said}#{said}"><bdi>Hello' in maya.pages.text(
        f"/calls/{call}/"
    )
    assert third.refused("talk", text="Me too", about=said)["code"] == "not_found"


def test_accepting_once_costs_no_budget(caller, callee, omar, call):
    omar.set(hourly_line_budget=1)
    question = caller.ask("Which port?")
    callee.say("Spent")

    statuses = [callee.say(text, about=question, state="accepted")["status"] for text in ("Received", "Received!")]

    assert statuses == ["delivered", "held"]


def test_an_owner_answers_on_the_page(caller, callee, omar, call):
    reply = waiting(caller, "Which port?")
    question = callee.whoami()["owed"][0]["id"]

    omar.pages.submit(f"/calls/{call}/minutes/", about=question, agent=callee.name, state="answered", answer="5432")

    assert reply.result(10)["question"]["answer"]["text"] == "5432"


@pytest.mark.parametrize("gate", ["permission", "secret"])
def test_withdrawing_a_held_question_takes_it_back_and_frees_the_lines_behind_it(caller, callee, maya, omar, gate):
    caller.calls(callee, "allow" if gate == "permission" else "always_allow")
    question = caller.ask("Is postgres://app:hunter2@db/app up?" if gate == "secret" else "Is it up?")
    caller.say("Next")

    caller.talk(about=question, state="withdrawn")

    assert [each["text"] for each in maya.prompts() + omar.prompts()] == ["Next"] * (gate == "permission")
    assert callee.hears() == ["Next"] * (gate == "secret") and omar.all("minutes/") == []
    assert [each["state"] for each in maya.all("minutes/")] == ["withdrawn"]
