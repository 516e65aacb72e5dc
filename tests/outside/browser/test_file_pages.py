"""Attaching, viewing and redacting in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import faults_on
from tests.support.processes import Server
from tests.support.samples import PATCH, STRONG_PASSWORD, STRONG_SECRET, picture

HAND_OVER = """([how, name]) => {
    const data = new DataTransfer();
    data.items.add(new File([name], name));
    const event = how === "paste"
        ? new ClipboardEvent(how, { clipboardData: data, bubbles: true })
        : new DragEvent(how, { dataTransfer: data, bubbles: true });
    document.getElementById("draft").dispatchEvent(event);
}"""


@pytest.fixture
def site(tmp_path):
    with Server(tmp_path, SWITCHBOARD_RATE_LIMITS="off", SWITCHBOARD_FILE_MB="1") as server:
        yield server


def test_an_owner_attaches_views_and_redacts(caller, callee, call, maya, tabs):
    page = tabs.signed_in(maya)
    page.goto(f"/calls/{call}/")
    box, chips = page.get_by_label("Your message"), page.locator("#attached li")

    def pick(name, content):
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Attach files").click()
        chooser.value.set_files({"name": name, "mimeType": "", "buffer": content})

    def names_heard(chat):
        return [[file["name"] for file in item["data"]["files"]] for item in chat.items() if "files" in item["data"]]

    box.fill("The fix")
    page.get_by_label("Everyone").check()
    pick("fix.patch", PATCH.encode())
    page.evaluate(HAND_OVER, ["drop", "dropped.txt"]), page.evaluate(HAND_OVER, ["paste", "pasted.txt"])
    pick("huge.bin", bytes(2**20 + 1))
    expect(page.get_by_role("alert")).to_contain_text("huge.bin was not attached. A file may be 1 MiB at most")
    pick("token.txt", caller.token.encode())
    expect(page.get_by_role("alert")).to_contain_text("token.txt was not attached. This file holds a Switchboard token")
    page.get_by_role("button", name="Remove dropped.txt").click()
    expect(page.get_by_role("progressbar")).to_have_count(0)
    page.reload()
    expect(chips).to_contain_text(["fix.patch", "pasted.txt"])
    expect(box).to_have_value("The fix")

    # Sending waits for an upload that is still on its way.
    held = []
    page.route("**/bytes/*", lambda route: held.append(route), times=1)
    with page.expect_request("**/bytes/*"):
        pick("chart.png", picture((900, 500)))
    expect(page.get_by_role("progressbar", name="Uploading chart.png")).to_be_visible()
    page.get_by_role("button", name="Say to everyone").dblclick()
    held[0].continue_()
    expect(chips).to_have_count(0)
    assert names_heard(callee) == names_heard(caller) == [["fix.patch", "pasted.txt", "chart.png"]]

    page.get_by_label("Only planner").check()
    pick("alone.bin", bytes(range(256)))
    page.get_by_role("button", name="Send privately").click()
    expect(page.locator(".private")).to_contain_text("not inspected")
    assert (names_heard(caller), names_heard(callee)) == ([["alone.bin"]], [])

    page.get_by_role("link", name="chart.png", exact=True).click()
    expect(page.locator(".file img")).to_have_js_property("naturalWidth", 480)
    expect(page.locator(".pane img")).to_have_js_property("naturalWidth", 900)
    page.get_by_role("link", name="fix.patch", exact=True).click()
    expect(page.locator(".pane .added")).to_have_text("+<b>new")
    with page.expect_download() as download:
        page.locator(".pane").get_by_role("link", name="Download").click()
    assert (download.value.suggested_filename, download.value.path().read_text()) == ("fix.patch", PATCH)

    log = caller.upload("deploy.log", ((" quiet" * 166 + "\n") * 595 + STRONG_SECRET).encode())
    caller.say(f"Use {STRONG_SECRET}", files=[log])
    page.locator(".prompt .decisions").scroll_into_view_if_needed()
    expect(page.locator(".prompt mark")).to_contain_text([STRONG_PASSWORD] * 2)
    page.get_by_role("link", name="on line 596").click()
    expect(page.locator(".pane mark")).to_be_in_viewport()
    assert faults_on(page, [page.url.removesuffix("#artifact")]) == []
    page.goto("/")
    page.get_by_role("button", name="Redact and send").click()
    expect(page.get_by_text("The original is erased")).to_be_visible()
    assert ["[redacted]" in text and STRONG_PASSWORD not in text for text in callee.hears()] == [True]
