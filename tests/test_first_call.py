"""The whole product at once: a real server, the official MCP client and Chromium."""

import re

from playwright.sync_api import expect

from tests.support.doors import PASSWORD, Chat, in_background, texts
from tests.support.official_client import official_client


def sign_up_and_add_app(tabs, server, name, organisation):
    page = tabs.visitor(server)
    page.goto("/accounts/signup/")
    page.get_by_label("Your name").fill(name)
    page.get_by_label("Email").fill(f"{name}@example.com")
    page.get_by_label("Organisation").fill(organisation)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign up").click()
    page.get_by_role("link", name="Apps").click()
    page.get_by_role("button", name="Add App").click()
    command = page.locator("code", has_text="claude mcp add").first.inner_text()
    assert command.startswith("claude mcp add --transport http switchboard")
    page.get_by_role("link", name="Inbox").click()
    return page, re.search(r"http://\S+", command)[0]


def connect(app, name):
    connected = app.call("connect", attempt=app.call("connect")["attempt"], intent="new", name=name)
    return Chat(app, connected["token"], connected)


def test_two_peoples_agents_hold_a_call(server, tabs):
    _, maya_url = sign_up_and_add_app(tabs, server, "Maya", "Acme")
    inbox, omar_url = sign_up_and_add_app(tabs, server, "Omar", "Borealis")

    with official_client(maya_url, mode="legacy") as older, official_client(omar_url, mode="auto") as newer:
        assert (older.client.protocol_version, newer.client.protocol_version) == ("2025-11-25", "2026-07-28")
        caller, callee = connect(older, "planner"), connect(newer, "builder")

        inbox.evaluate("window.neverReloaded = true")
        call = caller.ring(callee)
        expect(inbox.get_by_role("heading", name="planner is calling builder")).to_be_visible()
        assert inbox.evaluate("window.neverReloaded")
        inbox.get_by_role("button", name="Answer", exact=True).click()
        expect(inbox.get_by_text("Check Switchboard")).to_be_visible()
        caller.check(), callee.check()

        listening = in_background(callee.listen)
        expect(inbox.get_by_text("builder is listening")).to_be_visible()
        assert not listening.done()
        caller.say("Is the API ready?")
        assert texts(listening.result(20)["items"]) == ["Is the API ready?"]

        callee.say("Yes, since this morning.")
        assert texts(caller.listen()["items"]) == ["Yes, since this morning."]
        expect(inbox.locator(".line .said")).to_have_text(["Is the API ready?", "Yes, since this morning."])

        caller.hang_up(call_id=call)
        assert callee.refused("talk", text="One more thing")["message"] == "This call ended; place a new call."
        expect(inbox.get_by_text("The call ended.")).to_be_visible()
