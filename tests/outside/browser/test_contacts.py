"""Past parties and contacts, in a real browser."""

from playwright.sync_api import expect

from tests.support.browsing import faults_on
from tests.support.doors import together


def test_past_partners_become_contacts_on_a_small_phone(server, tabs):
    maya, omar = together(lambda: server.person("Maya Lindqvist"), lambda: server.person("Omar Diallo"))
    caller, callee = maya.agent("planner"), omar.agent("builder")
    call = caller.calls(callee)
    caller.say("Hello"), caller.hang_up(call_id=call), caller.ring(callee)
    phone = {"viewport": {"width": 320, "height": 700}}
    asker, asked = tabs.signed_in(maya, **phone), tabs.signed_in(omar, **phone)

    asker.goto("/contacts/")
    asker.get_by_role("button", name="Add as contact").click()
    expect(asked.get_by_text("Maya Lindqvist asks to be your contact")).to_be_visible()
    expect(asked.get_by_text("You have spoken before")).to_be_visible()
    faults = faults_on(asker, ["/contacts/"]) + faults_on(asked, ["/"])
    asked.get_by_role("button", name="Add as contact").click()

    asker.set_viewport_size(phone["viewport"])
    switch = asker.get_by_role("switch", name="Auto-answer")
    switch.click()
    expect(switch).to_be_checked()
    name = asker.locator("#contacts").get_by_text("Omar Diallo", exact=True).first
    assert name.bounding_box()["height"] < 30  # on one line
    assert asker.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert faults + faults_on(asker, ["/contacts/"]) == []
