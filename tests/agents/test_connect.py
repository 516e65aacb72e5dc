import pytest

from tests.support.doors import App, together

QUESTION = (
    "This chat is not connected as a Switchboard agent. Would you like to connect as a new or existing agent? If this "
    "chat was already an agent, answer existing: its token keeps working, so there is no need to press Reconnect."
)


@pytest.fixture
def app(maya):
    return maya.add_app()


def test_without_an_attempt_nothing_is_created(app, maya, caller):
    reply = app.call("connect", intent="yes", name="eager", token=caller.token)

    assert (reply["status"], reply["message"]) == ("question", QUESTION)
    assert [agent["name"] for agent in maya.all("agents/")] == ["planner"]


def test_any_tool_starts_the_exchange(app):
    question = app.call("check")

    assert question["message"] == QUESTION
    assert app.call("connect", attempt=question["attempt"], intent="new")["status"] == "connected"


def test_success_says_who_the_chat_is_and_what_to_do_first(app, maya):
    reply = app.new_chat("planner").connected

    assert reply["address"] == f"planner@{maya.code}.switchboard"
    assert reply["sentence"].startswith("This chat is now planner.") and "/rename planner" in reply["sentence"]
    assert len(reply["next"]) == 8
    assert reply["guidance"]["text"] == "" and "grants nothing" in reply["guidance"]["about"]
    assert "Rename Chat" in maya.add_app(product="cursor").new_chat("other").connected["sentence"]


@pytest.mark.parametrize(
    "given, name",
    [
        ("Zoé's Helper", "zoes-helper"),
        ("  Søren’s_QA bot!! ", "sorens-qa-bot"),
        ("x" * 60, "x" * 40),
        (None, "maya-lindqvist-claude-code"),
        ("助手", "zhu-shou"),
        ("?!", "maya-lindqvist-claude-code"),
    ],
)
def test_a_name_becomes_a_slug_and_a_taken_one_is_numbered(app, given, name):
    assert app.new_chat(given).name == name
    assert app.new_chat(given).name == f"{name[:38]}-2"


def test_an_automated_request_makes_no_agent_but_an_unknown_origin_may(app):
    attempt = app.attempt()

    refused = app.call("connect", attempt=attempt, intent="new", context='{"origin": "automated", "hook": "x"}')

    assert refused["error"]["code"] == "automated_request"
    assert app.call("connect", attempt=attempt, intent="new", context={"origin": "unknown"})["status"] == "connected"


def test_existing_asks_for_the_token_and_keeps_the_attempt(app, caller, callee, maya):
    maya.set(caller, guidance="Be brief.")
    attempt = app.attempt()

    for token in (None, "sbt_wrong", callee.token):
        reply = app.call("connect", attempt=attempt, intent="existing", token=token)
        assert (reply["status"], reply["attempt"]) == ("needs_token", attempt)
        assert "Only if it is lost" in reply["message"]
    reply = app.call("connect", attempt=attempt, intent="existing", token=caller.token)

    assert (reply["address"], reply["guidance"]["text"]) == (caller.address, "Be brief.")
    assert "token" not in reply
    assert caller.whoami()["name"] == "planner"


def test_a_per_agent_url_names_its_agent_and_needs_no_token(site, caller):
    bound = App(site, None, path=f"{caller.app.path}/{caller.token}")
    question = bound.call("connect")

    assert "planner" in question["message"]
    assert bound.call("connect", attempt=question["attempt"], intent="new")["error"]["code"] == "already_bound"
    assert bound.call("connect", attempt=question["attempt"], intent="existing")["address"] == caller.address


def test_repeating_an_attempt_in_parallel_makes_one_agent(app, maya):
    attempt = app.attempt()

    replies = together(*[lambda: app.call("connect", attempt=attempt, intent="new", name="planner")] * 8)

    assert replies == [replies[0]] * 8 and replies[0]["status"] == "connected"
    assert len(maya.all("agents/")) == 1


def test_repeating_existing_does_not_make_the_binding_fresh_again(app, caller):
    arguments = {"attempt": app.attempt(), "intent": "existing", "token": caller.token}
    first = app.call("connect", **arguments)
    assert "catch_up" in caller.through(app).check()

    assert app.call("connect", **arguments) == first
    assert "catch_up" not in caller.through(app).check()


def test_a_finished_attempt_cannot_be_changed_or_outlive_a_reconnect(app, maya):
    arguments = {"attempt": app.attempt(), "intent": "new", "name": "planner"}
    app.call("connect", **arguments)

    assert app.call("connect", **{**arguments, "name": "other"})["error"]["code"] == "attempt_used"
    maya.api("POST", "agents/planner/reconnect/")
    assert app.call("connect", **arguments)["error"]["code"] == "attempt_used"


def test_an_attempt_lasts_15_minutes_through_its_own_app(app, maya, clock):
    attempt, late = app.attempt(), app.attempt()
    assert maya.add_app().call("connect", attempt=attempt, intent="new")["error"]["code"] == "not_found"

    clock.skip(minutes=14)
    assert app.call("connect", attempt=attempt, intent="new")["status"] == "connected"
    clock.skip(minutes=2)
    for each in (attempt, late):
        assert app.call("connect", attempt=each, intent="new")["error"]["code"] == "attempt_expired"


def test_next_steps_put_the_monitor_question_off_until_a_first_call(maya, noor):
    others = [noor.agent(f"other-{n}") for n in range(4)]
    first = maya.agent("planner")
    steps = first.connected["next_steps"]

    assert (len(steps["agents"]), steps["more"], steps["invite_url"]) == (3, True, maya.get("me/")["invite_url"])
    assert "Would you like me to set up a Monitor?" not in first.connected["next"][3]

    first.ring(others[0])
    assert "next_steps" in first.in_new_chat().connected
    first.calls(others[1])
    later = maya.agent("later").connected
    assert "next_steps" not in later and "Would you like me to set up a Monitor?" in later["next"][3]


def test_whoami_describes_the_agent(site, caller, maya):
    maya.set(silence_minutes=10)

    me = caller.whoami()

    assert (me["host"], me["site"], me["owner"]) == (f"{maya.code}.switchboard", site.url, "Maya Lindqvist")
    assert me["listen"] == {"silenceMinutes": 10, "capMinutes": 120, "monitorMinutes": 720}
    assert (me["purpose"], me["open_calls"], me["open_questions"]) == ("Plans releases", [], [])
