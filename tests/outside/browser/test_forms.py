"""Drafts and reloads, in a real browser."""

import re

from playwright.sync_api import expect

from tests.support.browsing import faults_on, serious_faults, sign_in


def test_a_draft_outlives_a_sign_out_and_a_token_outlives_a_reload(server, tabs):
    maya = server.person("Maya Lindqvist")
    planner = maya.agent("planner")
    page = tabs.signed_in(maya)
    page.goto("/agents/planner/")
    guidance = page.get_by_label("Guidance", exact=True)
    guidance.fill("A long draft")
    maya.set(planner, guidance="Written elsewhere", listed=False)

    other = page.context.new_page()
    other.goto("/")
    other.get_by_role("button", name="Sign out").click()
    page.wait_for_url(re.compile("/accounts/login/"))
    sign_in(page, maya)

    expect(guidance).to_have_value("A long draft")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".newer")).to_have_text("Written elsewhere")
    assert serious_faults(page) == []
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    expect(page.get_by_text("What you had typed is back")).to_have_count(0)
    assert {"guidance": "A long draft", "listed": False}.items() <= maya.get("agents/planner/").items()

    page.get_by_text("Reconnect", exact=True).click()
    page.get_by_role("button", name="Yes, reconnect").dblclick()
    shown = page.locator(".copy code", has_text="sbt_").first.inner_text()
    page.reload()
    expect(page.locator(".copy code").first).to_have_text(shown)
    assert planner.app.call("whoami", **{"as": shown})["name"] == "planner"

    maya.api("DELETE", "agents/planner/")
    assert faults_on(page, ["/agents/planner/"]) == []
