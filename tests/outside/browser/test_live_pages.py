"""No update takes a click that was meant for something else, changes a draft's recipient, or clears what was typed."""

import pytest
from playwright.sync_api import expect

from tests.support.processes import Server

WIDE, NARROW = {"viewport": {"width": 1280, "height": 740}}, {"viewport": {"width": 375, "height": 740}}
PHONE = NARROW | {"has_touch": True, "is_mobile": True}
with_a_mouse = pytest.mark.parametrize("screen", [WIDE, NARROW], ids=["wide", "narrow"])
on_each_screen = pytest.mark.parametrize("screen", [WIDE, NARROW, PHONE], ids=["wide", "narrow", "touch"])


COUNT_TYPED = "[...document.querySelectorAll('textarea, input')].filter((each) => each.value === 'Typed').length"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("site"), SWITCHBOARD_RATE_LIMITS="off") as server:
        yield server


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def aim(page, screen, control):
    """Where the control is, once it can be pressed. A mouse goes there."""
    expect(control).to_be_enabled()
    control.scroll_into_view_if_needed()
    box = control.bounding_box()
    point = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    if screen is not PHONE:
        page.mouse.move(*point)
    return point


def press(page, screen, point):
    if screen is PHONE:
        page.touchscreen.tap(*point)
    else:
        page.mouse.down(), page.mouse.up()


def decisions_sent_by(page):
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    return sent


def settled(page):
    expect(page.locator("[aria-disabled]")).to_have_count(0)


def waiting(owner):
    return [prompt["text"] for prompt in owner.prompts()]


@on_each_screen
def test_a_prompt_that_arrives_above_a_ring_leaves_it_in_place(caller, callee, omar, tabs, screen):
    caller.ring(callee)
    page = tabs.signed_in(omar, **screen)
    point = aim(page, screen, button(page, "Answer"))

    callee.ask_user(question="May I delete the backups?")
    expect(page.locator(".prompt")).to_have_count(2)
    expect(button(page, "↑ New prompt")).to_be_in_viewport()
    settled(page)
    press(page, screen, point)

    page.wait_for_url("**/calls/*/")
    assert waiting(omar) == ["May I delete the backups?"]


@on_each_screen
def test_lines_and_prompts_that_arrive_on_a_call_leave_a_prompt_in_place(caller, callee, call, maya, tabs, screen):
    maya.set(caller, review_outgoing="always")
    caller.say("Meant")
    page = tabs.signed_in(maya, **screen)
    page.goto(f"/calls/{call}/")
    point = aim(page, screen, button(page, "Send it"))

    callee.say("A long line\n" * 12), caller.say("Not meant")
    expect(page.locator(".prompt")).to_have_count(2)
    settled(page)
    press(page, screen, point)

    expect(page.locator(".prompt")).to_have_count(1)
    assert callee.hears() == ["Meant"]


@on_each_screen
def test_a_ring_that_takes_the_place_of_another_takes_no_click(caller, callee, third, omar, tabs, screen):
    call = caller.ring(callee)
    page = tabs.signed_in(omar, **screen)
    point, sent = aim(page, screen, button(page, "Answer")), decisions_sent_by(page)
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 1"))

    caller.hang_up(call_id=call), third.ring(callee)
    expect(page.locator(".prompt")).to_contain_text(third.address)
    expect(button(page, "Answer")).to_be_disabled()
    press(page, screen, point)
    page.clock.resume()
    settled(page)
    if screen is not PHONE:  # however long the mouse has rested
        press(page, screen, point)
    assert not sent and len(omar.prompts()) == 1

    button(page, "Answer").click()
    page.wait_for_url("**/calls/*/")


@with_a_mouse
def test_a_prompt_that_vanishes_does_not_pull_the_next_under_the_mouse(caller, callee, third, omar, tabs, screen):
    call = caller.ring(callee)
    third.ring(callee)
    page = tabs.signed_in(omar, **screen)
    point, sent = aim(page, screen, button(page, "Answer").first), decisions_sent_by(page)
    place = button(page, "Answer").last.bounding_box()["y"]

    caller.hang_up(call_id=call)
    expect(page.locator(".prompt")).to_have_count(1)
    settled(page)
    press(page, screen, point)

    assert not sent
    if screen is WIDE:  # where it was in view
        assert button(page, "Answer").bounding_box()["y"] == pytest.approx(place, abs=1)


@pytest.mark.parametrize("by", ["mouse", "keyboard"])
def test_a_bundle_that_grows_decides_only_what_it_counted(caller, callee, call, maya, tabs, by):
    maya.set(caller, review_outgoing="always")
    for number in range(5):
        caller.say(f"Line {number}")
    page = tabs.signed_in(maya, **WIDE)
    drop_all = page.locator(".bundle button[value=deny]")
    aim(page, WIDE, drop_all) if by == "mouse" else drop_all.press("Shift")

    caller.say("Unseen")
    expect(page.locator(".bundle h2")).to_contain_text("6 lines")
    press(page, WIDE, None) if by == "mouse" else page.keyboard.press("Enter")

    expect(page.locator(".bundle")).to_have_count(0)
    assert waiting(maya) == ["Unseen"]


def test_the_second_half_of_a_double_click_decides_nothing_on_the_next_page(caller, callee, third, omar, tabs):
    caller.ring(callee), third.ring(callee)
    page = tabs.signed_in(omar, **WIDE)
    settled(page)
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 1"))
    button(page, "Decline").first.click()
    expect(page.locator(".prompt")).to_have_count(1)
    sent = decisions_sent_by(page)

    button(page, "Decline").click(force=True)

    assert not sent and len(omar.prompts()) == 1


def test_tab_and_enter_do_not_decide_a_ring_that_has_just_appeared(caller, callee, omar, tabs):
    page = tabs.signed_in(omar, **WIDE)
    page.locator("main").focus()
    sent = decisions_sent_by(page)
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 1"))

    caller.ring(callee)
    expect(button(page, "Answer")).to_be_disabled()
    page.keyboard.press("Tab"), page.keyboard.press("Enter")

    expect(button(page, "Answer")).to_be_focused()
    assert not sent and len(omar.prompts()) == 1


def test_a_note_outlives_its_prompt_being_bundled(caller, callee, call, maya, tabs):
    maya.set(caller, review_outgoing="always")
    caller.say("First")
    page = tabs.signed_in(maya, **NARROW)
    page.get_by_text("If you drop it, tell your Agent why").click()
    page.get_by_label("Note for planner").press_sequentially("Too")

    for number in range(4):
        caller.say(f"Line {number}")
    expect(page.locator(".bundle")).to_be_visible()
    page.keyboard.type(" blunt")
    page.locator("[data-outdated] button[value=deny]").click()

    expect(page.locator(".prompt")).to_have_count(4)
    assert "Too blunt" in str(caller.items())


@with_a_mouse
def test_a_draft_keeps_its_recipient_when_that_agent_leaves(caller, callee, call, maya, tabs, screen):
    page = tabs.signed_in(maya, **screen)
    page.goto(f"/calls/{call}/")
    page.get_by_label("Your message").fill("For planner alone")
    writer = maya.agent("writer")
    caller.calls(writer, call_id=call)

    caller.hang_up(call_id=call)

    for _ in ("live", "reloaded"):
        expect(page.locator("#own-agent :checked")).to_have_text("planner (left)")
        button(page, "Send privately").click()
        expect(page.get_by_role("alert")).to_contain_text("planner has left")
        page.reload()
    assert "For planner alone" not in str(writer.items())
    page.get_by_label("Which of your Agents").select_option("writer")
    button(page, "Send privately").click()
    expect(page.locator(".private")).to_contain_text("in private to writer")


def test_every_typed_text_outlives_an_update_a_refusal_and_another_form_on_its_page(caller, callee, call, maya, tabs):
    caller.ask_user(question="Which?", options=["One"]), caller.ask_user(question="Why?")
    page = tabs.signed_in(maya)
    for path in ("/", f"/calls/{call}/", "/contacts/", "/agents/planner/"):
        page.goto(path)
        fields = page.locator("form[method=post] :is(textarea, input[type=text]):visible").all()
        for field in fields:
            field.fill("Typed")
        with page.expect_response(lambda response: "hx-request" in response.request.headers):
            callee.say(f"An update on {path}"), caller.ask_user(question=f"On {path}?", call_id=call)
        assert fields and page.evaluate(COUNT_TYPED) >= len(fields), path
    page.get_by_label("Message", exact=True).fill("Hello"), button(page, "Send privately").click()
    expect(page.get_by_text("gets it when it next reads")).to_be_visible()
    expect(page.get_by_label("Guidance")).to_have_value("Typed")
    page.goto("/")
    for note in page.get_by_label("Note (optional)").all()[:2]:
        note.fill("Typed")
    button(page, "Yes").first.click()
    expect(page.get_by_text("You said yes.")).to_be_visible()
    expect(page.get_by_label("Note (optional)").first).to_have_value("Typed")
    page.reload()
    expect(page.get_by_label("Note (optional)").first).to_have_value("Typed")


def test_on_a_phone_the_header_takes_an_eighth_of_the_screen_at_most(maya, tabs):
    maya.set(language="fr")
    page = tabs.signed_in(maya, viewport={"width": 320, "height": 568})
    assert page.locator("header.side").bounding_box()["height"] <= 568 / 8
