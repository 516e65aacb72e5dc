"""The three URLs, tokens, Reconnect, revocation and retirement."""

import re

import pytest

from tests.support.doors import App, Chat, kinds, tool_call
from tests.support.in_process import parked


def per_agent_url(chat):
    return App(chat.app.site, None, path=f"{chat.app.path}/{chat.token}")


def without_attempt(reply):
    return {**reply, "attempt": None}


def test_all_three_urls_reach_the_same_agent(site, caller):
    by_header = App(site, None, path="/mcp").post(
        tool_call("whoami", {"as": caller.token}), authorization=f"Bearer {caller.app.token}"
    )

    assert by_header.json()["result"]["structuredContent"]["address"] == caller.address
    assert caller.whoami()["address"] == caller.address
    assert per_agent_url(caller).call("whoami")["address"] == caller.address


@pytest.mark.parametrize("method", ["tools/call", "tools/list", "initialize"])
def test_without_a_valid_app_the_answer_is_a_challenge(site, caller, maya, method):
    message = {**tool_call("whoami", {}), "method": method}
    for path, token in [("/mcp", ""), ("/mcp/t/sba_madeup", ""), ("/mcp", caller.token), ("/mcp", maya.api_token)]:
        response = App(site, None, path=path).post(message, authorization=f"Bearer {token}")
        assert response.status_code == 401
        assert "/.well-known/oauth-protected-resource/mcp" in response.headers["www-authenticate"]


def test_a_per_agent_url_refuses_to_be_another_agent(caller, maya):
    bound, other = per_agent_url(caller), maya.agent("other")

    assert other.through(bound).refused("whoami")["code"] == "already_bound"
    assert caller.through(bound).whoami()["name"] == "planner"


def test_someone_elses_token_gets_the_reply_of_a_made_up_one(caller, peer):
    stolen = caller.through(peer.app).call("check")
    made_up = peer.app.call("check", **{"as": "sbt_" + "a" * 32})

    assert stolen["status"] == "question"
    assert without_attempt(stolen) == without_attempt(made_up)


def test_a_token_works_through_another_app_of_its_owner_and_that_is_recorded(caller, maya):
    elsewhere = caller.through(maya.add_app("Phone", "claude"))

    assert elsewhere.whoami()["app"]["name"] == elsewhere.whoami()["app"]["name"] == "Phone"
    assert maya.pages.text("/agents/planner/").count("First used through another App") == 1


def test_two_chats_on_one_app_stay_two_agents(caller):
    second = caller.app.new_chat("second")

    assert [chat.whoami()["name"] for chat in (caller, second, caller)] == ["planner", "second", "planner"]


def test_tokens_have_their_prefixes_and_160_bits(caller, maya):
    for prefix, token in [("sba", caller.app.token), ("sbt", caller.token), ("sbp", maya.api_token)]:
        assert re.fullmatch(f"{prefix}_[a-z2-7]{{32}}", token)
    assert "sba_" not in str(maya.get("apps/")) and "sbt_" not in str(maya.get("agents/"))


def test_reconnect_ends_the_old_token_and_its_parked_listen(caller, maya):
    listening = parked(caller)

    new = maya.api("POST", "agents/planner/reconnect/")

    assert listening.result(5)["status"] == caller.call("whoami")["status"] == "question"
    assert new["sentence"] == f"Use Switchboard and connect this chat with token {new['token']}"
    assert Chat(caller.app, new["token"], caller.connected).whoami()["address"] == caller.address


def test_the_next_reconnect_ends_the_last_ones_url(site, caller, maya):
    first = App(site, None, path=maya.api("POST", "agents/planner/reconnect/")["url"])
    assert first.call("whoami")["name"] == "planner"

    maya.api("POST", "agents/planner/reconnect/")

    assert first.post(tool_call("whoami", {})).status_code == 401


def test_a_per_agent_url_with_a_dead_token_acts_as_the_app_url(caller, maya):
    stale, other = per_agent_url(caller), maya.agent("other")
    maya.api("POST", "agents/planner/reconnect/")

    assert stale.call("whoami")["status"] == "question"
    assert other.through(stale).whoami()["name"] == "other"


def test_revoking_an_app_acts_at_once(caller, maya):
    listening = parked(caller)

    maya.api("DELETE", f"apps/{caller.app.id}/")

    with pytest.raises(AssertionError, match="unauthorized"):
        listening.result(5)
    assert caller.app.post(tool_call("rules", {})).status_code == 401
    assert caller.through(maya.add_app()).whoami()["name"] == "planner"


def test_a_retired_agent_leaves_its_calls_and_keeps_its_address(caller, callee, call, maya):
    caller.say("Goodbye")

    maya.api("DELETE", "agents/planner/")

    assert caller.call("whoami")["status"] == "question"
    assert kinds(callee.items()) == ["line", "call.ended"]
    assert "Goodbye" in [line["text"] for line in maya.all(f"calls/{call}/lines/")]
    assert maya.agent("planner").name == "planner-2"


def test_no_credential_of_an_ai_opens_the_api_or_the_pages(site, caller):
    for token in (caller.token, caller.app.token, caller.app.attempt()):
        headers = {"authorization": f"Bearer {token}"}
        refused = site.http.get("/api/v1/prompts/", headers=headers)
        assert (refused.status_code, refused.json()["error"]["code"]) == (401, "unauthorized")
        assert site.http.get("/agents/", headers=headers).headers["location"].startswith("/accounts/login/")
