"""An admin's and an auditor's day, in a real browser."""

import csv
import re
import sqlite3

from playwright.sync_api import expect

from tests.support.browsing import faults_on
from tests.support.doors import PASSWORD, together


def choose(page, section, row, action):
    page.get_by_role("navigation", name="Switchboard admin").get_by_role("link", name=section).click()
    page.get_by_role("row").filter(has_text=row).get_by_role("checkbox").check()
    page.get_by_role("button", name=action, exact=True).click()
    expect(page.get_by_role("heading", name=action)).to_be_visible()
    page.get_by_role("button", name=action).click()
    expect(page.get_by_role("status").filter(has_text=row)).to_be_visible()


def test_an_admin_invites_suspends_and_off_boards_and_an_auditor_answers_for_it(server, tabs):
    maya, omar = together(lambda: server.person("Maya"), lambda: server.person("Omar"))
    noor = maya.colleague("Noor")
    chat, outsider = noor.agent("planner"), omar.agent("builder")
    noor.set(chat, guidance="Share dates only.")
    call = chat.calls(outsider)
    chat.say("We ship in March, Zoé"), outsider.say("Noted"), chat.say("Said this month")
    maya.api("POST", "projects/", name="Launch", plan="Ship", members=[{"agent": "planner", "role": "Lead"}])
    with sqlite3.connect(server.data / "switchboard.sqlite3") as database:
        database.execute(
            "UPDATE calls_line SET at = datetime('now', 'start of month', '-9 days') WHERE text NOT LIKE 'Said%'"
        )

    admin, member = tabs.signed_in(maya), tabs.signed_in(noor)
    admin.get_by_role("link", name="Admin").click()
    admin.get_by_role("link", name="Invite people").click()
    admin.get_by_label("Addresses").fill("\n".join(f"Person {n} <person{n}@example.com>" for n in range(40)))
    admin.get_by_label("Role").select_option("auditor")
    admin.get_by_role("button", name="Preview").click()
    admin.get_by_role("button", name="Invite 40 people").click()
    link = admin.locator("td code").first.inner_text()

    choose(admin, "Agents", "planner", "Suspend")
    assert chat.refused("whoami")["code"] == "suspended"
    choose(admin, "Members", "Noor", "Off-board")
    member.wait_for_url(re.compile("/accounts/login/"), timeout=10_000)

    auditor = tabs.visitor(server)
    auditor.goto(link)
    auditor.get_by_label("Your name").fill("Ada")
    auditor.get_by_label("Password").fill(PASSWORD)
    auditor.get_by_role("button", name="Sign up").click()
    auditor.get_by_role("link", name="Audit").click()
    auditor.get_by_role("link", name="Last month").click()
    auditor.get_by_text("Under guidance version 1").click()
    expect(auditor.locator(".list .said")).to_have_text(["We ship in March, Zoé", "Share dates only."])
    with auditor.expect_download() as download:
        auditor.get_by_role("link", name="Export CSV").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [(row["text"], row["guidance"]) for row in rows] == [("We ship in March, Zoé", "Share dates only.")]
    assert [auditor.goto(path).status for path in ("/admin/", "/agents/planner/", f"/calls/{call}/")] == [403, 404, 404]

    audit = ["", "lines/", "calls/", f"calls/{call}/", "agents/", "agents/planner/", "events/"]
    administer = [
        "",
        "accounts/person/",
        "accounts/invitation/add/",
        "accounts/organisation/",
        "projects/project/1/change/",
    ]
    faults = faults_on(
        auditor, [*(f"/audit/{path}" for path in audit), "/projects/", "/projects/Launch/", "/for-agents"]
    )
    faults += faults_on(admin, [f"/admin/{path}" for path in administer])
    assert not faults, "\n".join(map(str, faults))
