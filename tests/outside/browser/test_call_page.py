"""The call page as a place to work, wide and on a phone."""

import re
from functools import partial
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browsing import faults_on, serious_faults, tap
from tests.support.doors import in_background, together
from tests.support.processes import Server


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("site"), SWITCHBOARD_RATE_LIMITS="off") as server:
        yield server


@pytest.fixture(params=[1280, 375])
def opened(request, tabs):
    def open_as(owner, path="/"):
        page = tabs.signed_in(owner, viewport={"width": request.param, "height": 740})
        page.goto(path)
        return page

    return open_as


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def panel(page, name):
    """On a phone it takes a tap."""
    if (button := page.locator(f"#show-{name}")).is_visible():
        button.click()
    return page.locator(f"#{name}")


def top_of(locator):
    return pytest.approx(locator.bounding_box()["y"], abs=2)


def test_an_owner_stops_and_steers_a_listening_agent(caller, callee, call, maya, omar, opened):
    page = opened(maya, f"/calls/{call}/")
    box = page.get_by_label("Your message")
    caller.say("I will drop the payments table first.")
    listening = in_background(caller.listen, wait_seconds=30)

    box.fill("stop")
    page.get_by_role("button", name="Send privately").dblclick()

    (item,) = listening.result(30)["items"]
    assert (item["source"]["kind"], item["data"]["text"]) == ("owner.message", "stop")
    expect(page.locator(".private")).to_contain_text(re.compile(r"Maya Lindqvist in private to planner.*Read", re.S))
    expect(box).to_have_value("")

    page.get_by_label("Everyone").check()
    box.fill("x" * 8001)
    press(page, "Say to everyone")
    expect(page.get_by_role("alert")).to_contain_text("8,001 characters")
    expect(box).to_have_value("x" * 8001)

    # The line is said, and its answer is lost. After a reload the same draft says nothing more.
    page.route("**/say/", lambda route: (route.fetch(), route.abort()), times=1)
    box.fill("Keep the table.")
    press(page, "Say to everyone")
    expect(page.get_by_role("alert")).to_contain_text("did not confirm")
    page.reload()
    expect(box).to_have_value("Keep the table.")
    press(page, "Say to everyone")
    expect(box).to_have_value("")
    assert callee.hears() == ["I will drop the payments table first.", "Keep the table."]
    assert "Maya Lindqvist</bdi></b>" in omar.pages.text(f"/calls/{call}/")

    panel(page, "people").get_by_role("switch", name="Review what planner says").click()
    expect(page.get_by_role("switch")).to_be_checked()
    page.keyboard.press("Escape")
    box.fill("Half a thought")
    maya.set(hourly_line_budget=1)
    assert caller.say("May I go on?")["status"] == "held"
    press(page, "Send it")
    press(page, "Lift it for 24 hours")
    expect(page.locator(".prompt")).to_have_count(0)
    assert callee.hears() == ["May I go on?"] and serious_faults(page) == []

    callee.hang_up(call_id=call)
    expect(page.get_by_text("nothing more can be sent")).to_be_visible()
    expect(box).to_have_value("Half a thought")


def test_draft_focus_artifact_and_place_survive(caller, callee, call, maya, omar, opened):
    omar.set(hourly_line_budget=1000)
    plan = {"name": "plan.md", "content": "# The plan"}
    ids = [callee.say(f"Line {n} " + "word " * 30, artifact=plan if n == 25 else None)["id"] for n in range(70)]
    page = opened(maya, f"/calls/{call}/")
    box, pane = page.get_by_label("Your message"), page.locator(".pane pre")
    oldest, with_plan = (page.locator(f'[id="{ids[n]}"]') for n in (20, 25))
    for pinned in (page.get_by_role("heading", level=1), page.get_by_text("Hang up", exact=True), box):
        expect(pinned).to_be_in_viewport()
    callee.say("Followed")
    expect(page.get_by_text("Followed")).to_be_in_viewport()

    page.evaluate("scrollTo(0, 0)")
    place = top_of(oldest)
    page.get_by_role("link", name="Show older lines").click()
    expect(page.locator(".line")).to_have_count(71)
    assert oldest.bounding_box()["y"] == place

    with_plan.evaluate("line => line.scrollIntoView()")
    place = top_of(with_plan)
    box.focus()
    page.keyboard.type("Half a")
    callee.say("Not followed")
    expect(page.locator(".line")).to_have_count(72)
    page.keyboard.type(" thought")
    expect(box).to_have_value("Half a thought")
    assert with_plan.bounding_box()["y"] == place

    page.get_by_role("link", name="plan.md").click()
    expect(pane).to_be_in_viewport()
    callee.say("One more")
    expect(page.locator(".line")).to_have_count(73)
    expect(pane).to_have_text("# The plan")
    page.locator(".pane").get_by_role("link", name="Close").click()
    expect(page.get_by_role("link", name="plan.md")).to_be_focused()
    assert with_plan.bounding_box()["y"] == place

    for path in (f"/calls/{call}/", f"/audit/calls/{call}/"):
        page.goto(f"{path}?at={ids[12]}#{ids[12]}")
        expect(page.locator(".line[aria-current]")).to_contain_text("Line 12 ")
        expect(page.locator(".line[aria-current]")).to_be_in_viewport(ratio=1)


def test_a_decision_is_agreed_and_a_task_done_and_both_owners_keep_them(caller, callee, maya, omar, opened):
    maya.api("POST", "projects/", name="Launch")
    call = caller.calls(callee, title="Billing")
    caller.say("We ship the café menu on Friday", kind="decision")
    task = caller.say("Write the migration", kind="task", attention=["builder"])["id"]
    callee.say("Will do", about=task, state="accepted")
    pages = [opened(owner, f"/calls/{call}/") for owner in (omar, maya)]

    panel(pages[0], "minutes").get_by_role("button", name="Agree").dblclick()
    callee.say("Written", about=task, state="done")

    expect(panel(pages[1], "minutes").locator(".badge")).to_have_text(["Agreed", "Done"])
    assert caller.hears().count("Agreed.") == 1 and serious_faults(pages[1]) == []
    pages[1].get_by_text("Copy into a project").click()
    press(pages[1], "Launch")
    expect(pages[1].get_by_text("The decision is in Launch.")).to_be_visible()

    caller.hang_up(call_id=call)
    again = caller.calls(callee)
    for page in pages:
        for words, line in [("friday CAFE", "We ship the café menu"), ("migration", "Write the migration")]:
            page.goto("/calls/")
            page.get_by_role("searchbox").fill(words)
            page.keyboard.press("Enter")
            page.locator(".snippet").first.click()
            expect(page.locator(".line[aria-current]")).to_contain_text(line)
        page.goto(f"/calls/{again}/")
        panel(page, "minutes").get_by_role("link", name="Billing").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Download as Markdown").click()
        minutes = Path(download.value.path()).read_text()
        assert "**Agreed:** We ship the café menu on Friday" in minutes and "**Done:** Write the migration" in minutes


def test_three_owners_bring_five_agents_to_hear_all_in_seven_taps(caller, callee, third, maya, omar, priya, opened):
    agents = [caller, callee, third, *together(lambda: maya.agent("writer"), lambda: omar.agent("checker"))]
    pages = {owner: opened(owner) for owner in (maya, omar, priya)}
    call = caller.place_call(to=callee.address, also=[each.address for each in agents[2:]])["call_id"]
    taps = [(each.owner, "Answer") for each in agents[1:]] + [(each, "Allow everyone on this call") for each in pages]
    assert len(taps) == 7

    for joined, (owner, button) in enumerate(taps, start=2):
        page = pages[owner]
        if button != "Answer":
            expect(page.locator(".everyone [name=shown]")).to_have_count(5)
        tap(page.get_by_role("button", name=button, exact=True).first)
        expect(page.locator("#parties > li:has(b)")).to_have_count(min(joined, 5))

    assert [each.say(each.name, call_id=call)["status"] for each in agents] == ["delivered"] * 5
    assert [len(each.hears()) for each in agents] == [4] * 5
    page = pages[maya]
    expect(page.locator(".line footer summary").first).to_have_text("Read by all")
    expect(page.locator(".prompt")).to_have_count(0)
    colours = page.locator(".own .bubble").evaluate_all("all => all.map(each => getComputedStyle(each).background)")
    assert len(set(colours)) == 2

    page.get_by_label("Which of your Agents").select_option("writer")
    page.get_by_label("Your message").fill("Be brief")
    press(page, "Send privately")
    expect(page.locator(".private header")).to_contain_text("in private to writer")

    people = panel(page, "people")
    people.get_by_text("Add an Agent").click()
    for name, shown in [("nobody", "No Agent that yours can see"), (priya.agent("sixth").address, "Ringing")]:
        people.get_by_label("Whom to add").fill(name)
        press(people, "Ring")
        expect(people.get_by_text(shown)).to_be_visible()
    assert faults_on(page, [f"/calls/{call}/"]) == []


def test_one_tap_serves_five_of_ones_own_agents_and_rules_hold_only_what_they_name(maya, callee, opened):
    five = together(*(partial(maya.agent, f"agent-{number}") for number in range(5)))
    page = opened(maya)
    call = five[0].place_call(to=five[1].address, also=[each.address for each in five[2:]])["call_id"]
    page.get_by_role("button", name="Always answer my own Agents").first.click()
    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    assert [each.say(each.name, call_id=call)["status"] for each in five] == ["delivered"] * 5
    assert [len(each.hears()) for each in five] == [4] * 5 and maya.prompts() == []

    for action in ("attachment", "commitment"):
        page.goto("/rules/")
        page.get_by_label("About").select_option(action), page.get_by_label("With whom").select_option("outsiders")
        press(page, "Show me")
        expect(page.locator("[data-effect]").first).to_be_visible()
        with page.expect_navigation():
            press(page, "Add the rule")
    outside = five[0].calls(callee)
    five[0].say("Hello", call_id=outside)
    five[0].say("List", call_id=outside, artifact={"name": "customers.csv", "content": "Ada"})
    five[0].say("Half price", call_id=outside, kind="decision")
    page.goto("/")
    expect(page.locator(".prompt")).to_have_count(2)
    assert callee.hears() == ["Hello"]
    page.get_by_role("button", name="Send it", exact=True).first.click()
    expect(page.locator(".prompt")).to_have_count(1)
    assert callee.hears() == ["List"]


@pytest.mark.parametrize("bar", [".call-heading", ".dock"])
def test_tab_brings_a_control_out_from_under_a_pinned_bar(caller, call, maya, opened, bar):
    for number in range(9):
        caller.say("A step\n" * 8, artifact={"name": f"step-{number}.md", "content": "Details"})
    page = opened(maya)
    page.route_web_socket("**/ws/", lambda socket: None)  # a refresh would replace the control as it is measured
    page.goto(f"/calls/{call}/")
    control = page.get_by_role("link", name="step-4.md")
    is_on_top = """(control) => {
        const box = control.getBoundingClientRect();
        return control.contains(document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2));
    }"""
    control.focus()
    page.keyboard.press("Shift+Tab")
    page.evaluate("y => scrollBy(0, y)", control.bounding_box()["y"] - page.locator(bar).bounding_box()["y"] - 20)
    assert not control.evaluate(is_on_top)

    page.keyboard.press("Tab")

    expect(control).to_be_focused()
    assert control.evaluate(is_on_top)
