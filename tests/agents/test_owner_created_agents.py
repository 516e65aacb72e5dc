"""Agents that an owner makes on a page or by the API."""

import re

from core import limits
from tests.support.doors import App, Chat, texts, tool_call
from tests.support.filling import form_on


def by_url(site, url):
    return App(site, None, path=url)


def as_bearer(site, token, tool="whoami", **arguments):
    return App(site, None, path="/mcp").post(tool_call(tool, arguments), authorization=f"Bearer {token}")


def reply_of(response):
    return response.json()["result"]["structuredContent"]


def test_its_url_and_its_token_each_work_at_once_through_a_call(site, maya, callee):
    made = maya.api("POST", "agents/", name="Zoé's Bot", purpose="Builds", guidance="Be brief")
    assert made.keys() == {"name", "address", "token", "url"}
    assert made["address"] == f"zoes-bot@{maya.code}.switchboard"
    program = by_url(site, made["url"])

    me = program.call("whoami")
    assert (me["name"], me["purpose"], me["guidance"]["text"]) == ("zoes-bot", "Builds", "Be brief")
    assert reply_of(as_bearer(site, made["token"])) == me
    assert program.call("check")["items"] == []

    callee.place_call(to=made["address"])
    maya.decide("always_allow", kind="ring")
    callee.say("Is it green?")
    assert texts(reply_of(as_bearer(site, made["token"], "check"))["items"]) == ["Is it green?"]
    assert program.call("talk", text="It is")["status"] == "delivered"
    assert callee.hears() == ["It is"]

    assert Chat(maya.add_app(), made["token"], made).whoami()["name"] == "zoes-bot"
    other = maya.agent("other")
    assert reply_of(as_bearer(site, made["token"], **{"as": other.token}))["error"]["code"] == "already_bound"
    assert site.http.get("/api/v1/me/", headers={"authorization": f"Bearer {made['token']}"}).status_code == 401


def test_reconnect_replaces_both_and_revoking_or_retiring_ends_both(site, maya, caller):
    def statuses(given):
        by_path = by_url(site, given["url"]).post(tool_call("whoami", {}))
        return by_path.status_code, as_bearer(site, given["token"]).status_code

    first = maya.api("POST", "agents/", name="bot")
    second = maya.api("POST", "agents/bot/reconnect/")
    assert (statuses(first), statuses(second)) == ((401, 401), (200, 200))

    maya.api("DELETE", f"apps/{maya.all('apps/')[0]['id']}/")
    assert statuses(second) == (401, 401)
    third = maya.api("POST", "agents/bot/reconnect/")
    assert statuses(third) == (200, 200)
    maya.api("DELETE", "agents/bot/")
    assert statuses(third) == (401, 401)

    # A chat's token sits in its transcript, so it never opens MCP alone.
    assert statuses(maya.api("POST", f"agents/{caller.name}/reconnect/")) == (200, 401)


def test_it_follows_the_rules_of_connect_and_a_refusal_stores_nothing(maya, peer, monkeypatch):
    for body, code in [
        ({}, "invalid_argument"),
        ({"name": " "}, "invalid_argument"),
        ({"name": "a\0"}, "invalid_argument"),
        ({"name": "a" * 201}, "too_large"),
        ({"name": "bot", "purpose": peer.token}, "secret_in_line"),
        ({"name": "bot", "guidance": "a" * 8001}, "too_large"),
        ({"name": "bot", "listed": False}, "invalid_argument"),
    ]:
        assert maya.request("POST", "agents/", body).json()["error"]["code"] == code, body
    assert maya.all("agents/") == maya.all("apps/") == []

    names = [maya.api("POST", "agents/", name=name)["name"] for name in (peer.name, "?!")]
    assert names == ["tester-2", "maya-lindqvist-agent"]
    monkeypatch.setattr(limits, "AGENTS_PER_OWNER", 2)
    refusal = maya.request("POST", "agents/", {"name": "bot"}).json()["error"]
    assert refusal == {"code": "too_many", "message": "You have 2 Agents, the limit. Retire one under Agents."}


def test_the_form_shows_the_token_once_and_every_page_knows_the_agent(site, maya):
    refused = form_on(maya.pages, "/agents/", having="name").send(name="bot", purpose="a" * 201, guidance="Kept")
    assert refused.status_code == 400 and "Kept" in refused.text and 'class="aside" open' in refused.text

    form = form_on(maya.pages, "/agents/", having="name")
    tokens = {re.search("sbt_[a-z0-9]+", form.send(name="bot", guidance="Be brief").text)[0] for _ in range(2)}
    (token,) = tokens
    assert reply_of(as_bearer(site, token))["name"] == "bot"
    assert [agent["name"] for agent in maya.all("agents/")] == ["bot"]

    pages = ["/", "/agents/", "/agents/bot/", "/apps/", "/audit/", "/audit/agents/bot/", "/audit/events/"]
    for path in [*pages, "/admin/agents/agent/", "/admin/agents/app/"]:
        assert token not in maya.pages.text(path)
    assert "Made by you" in maya.pages.text("/agents/bot/")
    (created,) = [event for event in maya.all("audit/events/") if event["kind"] == "agent.created"]
    assert created["actor"] == maya.email and "made the Agent" in created["text"]
    site.command("verify_record")  # which raises if it finds a fault
    assert "Or use its token" in maya.pages.submit("/agents/bot/reconnect/").text
