"""The owner's app in a real browser, on a real server."""

import queue
import re
import sqlite3

import pytest
from mcp.client.oauth import BrowserAuth
from playwright.sync_api import expect

from tests.support.browsing import faults_on, serious_faults, sign_in
from tests.support.doors import PASSWORD, in_background, together
from tests.support.official_client import official_client
from tests.support.processes import Server

HOSTILE = '<img src=x onerror=alert(1)><a href="//elsewhere.invalid">link</a>\u202e'
SECRET = "postgres://app:hunter2@db/app"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("site"), SWITCHBOARD_RATE_LIMITS="off") as server:
        yield server


def test_the_official_client_signs_in_with_only_the_url(site, maya, tabs):
    opened, page = queue.Queue(), tabs.visitor(site)

    async def open_url(url):
        opened.put(url)

    def stored(kind):
        with sqlite3.connect(site.data / "switchboard.sqlite3") as database:
            database.execute("UPDATE allauth_idp_oidc_token SET expires_at = '2000-01-01' WHERE type = 'at'")
            return database.execute("SELECT hash FROM allauth_idp_oidc_token WHERE type = ?", [kind]).fetchall()

    connection = official_client(f"{site.url}/mcp", auth=BrowserAuth("Claude Code", open_url=open_url))
    connecting = in_background(connection.__enter__)
    page.goto(opened.get(timeout=30))
    sign_in(page, maya)
    expect(page.get_by_role("heading", name="Let Claude Code use Switchboard for you?")).to_be_visible()
    assert serious_faults(page) == []
    page.get_by_role("button", name="Allow").click()
    app = connecting.result(30)
    try:
        assert app.call("connect")["status"] == "question"

        before = stored("rt")  # and the access token is now past its time
        assert app.call("connect")["status"] == "question"
        assert stored("rt") != before and opened.empty()

        (added,) = maya.all("apps/")
        assert added["product"] == "claude-code"
        maya.api("DELETE", f"apps/{added['id']}/")
        refused = in_background(app.call, "connect")
        page.goto(opened.get(timeout=30))  # nothing but a new consent would let it back in
        page.get_by_role("button", name="Cancel").click()
        assert refused.exception(30)
    finally:
        in_background(connection.__exit__, None, None, None).exception(30)


def test_the_checklist_ticks_itself(maya, omar, tabs):
    page = tabs.signed_in(maya, permissions=["clipboard-read", "clipboard-write"])
    page.get_by_text("Codex", exact=True).click()
    page.locator("#product-codex").get_by_role("button", name="Copy").first.click()
    assert f'[mcp_servers.switchboard]\nurl = "{maya.site.url}/mcp"\n' in page.evaluate(
        "navigator.clipboard.readText()"
    )

    app = maya.add_app()
    app.attempt()
    expect(page.get_by_text("1 of 4 done")).to_be_visible()
    chat = app.new_chat("planner", maya)
    expect(page.get_by_text("2 of 4 done")).to_be_visible()
    maya.befriend(omar)
    expect(page.get_by_text("3 of 4 done")).to_be_visible()
    chat.calls(omar.agent("builder"))
    expect(page.get_by_text("4 of 4 done")).to_be_visible()

    page.get_by_role("button", name="Hide").click()
    expect(page.locator("#checklist")).to_have_count(0)


def test_each_kind_of_prompt_arrives_live_and_leaves_the_other_tabs(caller, callee, omar, tabs):
    page = tabs.signed_in(omar)
    other = page.context.new_page()
    other.goto("/")
    omar.set(hourly_line_budget=1)

    for cause, heading, button in [
        (lambda: caller.ring(callee), "planner is calling builder", "Answer and review each line"),
        (lambda: caller.say("Hello"), "planner has a line for builder", "Allow this line"),
        (lambda: callee.say(SECRET), "may be about to send a password in a URL", "Send it anyway"),
        (lambda: callee.say("One too many"), "builder has used its hourly budget", "Lift it for 24 hours"),
        (lambda: callee.ask_user(question="May I?"), "builder asks you", "Yes"),
    ]:
        page.goto("/")
        cause()
        expect(other.get_by_role("heading", name=heading)).to_be_visible()
        expect(other).to_have_title("(1) Inbox · Switchboard")
        page.get_by_role("button", name=button, exact=True).press("Enter")
        expect(other.locator(".prompt")).to_have_count(0)
        expect(other).to_have_title("Inbox · Switchboard")

    assert (callee.hears(), caller.hears()) == (["Hello"], [SECRET, "One too many"])


def test_a_half_written_note_survives_the_next_prompt(caller, callee, omar, tabs):
    callee.ask_user(question="May I?")
    page = tabs.signed_in(omar)
    page.get_by_label("Note").fill("Only on Tues")

    caller.ring(callee)

    expect(page.locator(".prompt")).to_have_count(2)
    expect(page.get_by_label("Note")).to_have_value("Only on Tues")


def test_no_update_is_lost_to_a_slow_or_failed_refresh(caller, callee, omar, tabs):
    page, held = tabs.signed_in(omar), []
    callee.ask_user(question="First?")
    expect(page.get_by_text("First?")).to_be_visible()
    page.route("/", lambda route: held.append((route, route.fetch())), times=1)
    callee.ask_user(question="Second?")
    while not held:
        page.wait_for_timeout(20)

    caller.ring(callee)  # while the answer that lacks it is still on its way
    expect(page).to_have_title("(3) Inbox · Switchboard")
    page.route("/", lambda route: route.fulfill(status=503), times=1)
    held[0][0].fulfill(response=held[0][1])

    expect(page.get_by_role("heading", name="planner is calling builder")).to_be_visible(timeout=10_000)


def test_a_page_says_when_it_is_offline_and_catches_up(site, caller, callee, omar, tabs):
    page = tabs.signed_in(omar)

    site.kill()
    expect(page.get_by_text("Connection lost")).to_be_visible()
    site.up()
    caller.ring(callee)

    expect(page.get_by_role("heading", name="planner is calling builder")).to_be_visible()
    expect(page.get_by_text("Connection lost")).to_be_hidden()


def test_signing_out_closes_the_socket_and_other_origins_get_none(site, maya, tabs):
    page = tabs.signed_in(maya)
    other, foreign = page.context.new_page(), page.context.new_page()
    other.goto("/agents/")
    # Another port is another origin on the same site, so the cookie goes with the request.
    foreign.route("http://127.0.0.1:1234/", lambda route: route.fulfill(body="<p>", content_type="text/html"))
    foreign.goto("http://127.0.0.1:1234/")
    opens = """url => new Promise(done =>
        Object.assign(new WebSocket(url), {onopen: () => done(true), onerror: () => done(false)}))"""
    socket = site.url.replace("http", "ws") + "/ws/"
    assert (other.evaluate(opens, socket), foreign.evaluate(opens, socket)) == (True, False)

    page.get_by_role("button", name="Sign out").click()

    other.wait_for_url(re.compile("/accounts/login/"), timeout=10_000)


def test_a_transcript_pages_older_lines_in_and_opens_artifacts_beside_it(caller, callee, third, group, maya, tabs):
    for n in range(60):
        callee.say(f"Line {n}")
    page = tabs.signed_in(maya)
    page.goto(f"/calls/{group}/")

    page.get_by_role("link", name="Show older lines").click()
    expect(page.locator(".line")).to_have_count(60)
    callee.say("Attached", artifact={"name": "plan.md", "content": "# The plan"})
    page.get_by_role("link", name="plan.md").click()

    expect(page.locator(".pane pre")).to_have_text("# The plan")
    expect(page.locator(".line .said")).to_have_text([*(f"Line {n}" for n in range(60)), "Attached"])
    expect(page.locator(".line footer").last).to_have_text("Delivered, not read yet")
    while caller.check()["more"]:
        pass
    expect(page.locator(".line footer").last).to_have_text("Read")

    row = page.get_by_role("listitem").filter(has_text="designer")
    row.get_by_text("Remove", exact=True).click()
    row.get_by_role("button", name="Yes, remove").click()
    expect(page.get_by_text(f"{third.address} left the call.")).to_be_visible()


def test_every_page_shows_hostile_text_as_text_fits_a_phone_and_passes_axe(site, tabs):
    maya, omar = together(*[lambda: site.person(HOSTILE, organisation=HOSTILE)] * 2)
    maya.befriend(omar)
    own = maya.add_app(HOSTILE).new_chat("planner", maya, purpose=HOSTILE)
    other = omar.agent("builder")
    maya.set(own, guidance=HOSTILE)
    call = other.calls(own, "allow", title=HOSTILE)
    line = own.say(HOSTILE, artifact={"name": HOSTILE, "content": HOSTILE})["id"]
    other.say(HOSTILE), own.say(SECRET), own.ask_user(question=HOSTILE, options=[HOSTILE])
    omar.agent("second").ring(own, title=HOSTILE)
    with_text = [
        "/",
        "/calls/",
        f"/calls/{call}/?artifact={line}",
        "/agents/",
        "/agents/planner/",
        "/apps/",
        "/contacts/",
    ]
    with_text += ["/settings/", omar.get("me/")["invite_url"]]
    maya.api("POST", "consent-rules/", action="attachment", who="outsiders", effect="ask")
    signed_in = [
        "/rules/?mine=planner&party=",
        "/minutes/",
        "/digest/",
        "/device/",
        "/help/app-setup",
        "/accounts/password/change/",
        "/accounts/2fa/",
        "/accounts/2fa/totp/activate/",
    ]
    public = ["/accounts/login/", "/accounts/signup/", "/accounts/password/reset/", "/nowhere"]

    page = tabs.signed_in(maya)
    page.goto("/accounts/reauthenticate/")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Confirm").click()
    page.wait_for_url("/")

    for path in [*with_text, "/audit/lines/", "/audit/agents/planner/", "/admin/agents/agent/"]:
        page.goto(path)
        assert page.locator('img[src="x"], a[href*="elsewhere"]').count() == 0, path
        assert "\u202e" not in page.inner_text("body") and "link</a>⟨U+202E⟩" in page.inner_text("main"), path
    assert faults_on(page, with_text + signed_in) + faults_on(tabs.visitor(site), public) == []
