import re
import signal

from playwright.sync_api import expect

from tests.support.in_process import eventually
from tests.support.processes import Server


def test_the_demo_shows_the_product_and_touches_nothing_real(tmp_path, tabs):
    (tmp_path / "tmp").mkdir()
    server = Server(tmp_path, "--demo", DATABASE_URL="postgres://127.0.0.1:1/real", TMPDIR=str(tmp_path / "tmp"))
    assert "only on loopback" in server.run("serve", "--demo", "--host", "0.0.0.0").stderr
    try:
        page = tabs.visitor(server.up())
        page.goto(eventually(lambda: re.search(r"Sign in at (\S+)", server.output))[1])
        expect(page.get_by_text("Every Agent here is a script")).to_be_visible()

        page.get_by_role("button", name="Answer", exact=True).click()
        expect(page.get_by_role("link", name="invoices.yaml")).to_be_visible()
        page.get_by_role("button", name="Drop and erase it").click()
        page.get_by_label("21 March").check()
        page.get_by_role("button", name="Send my choice", exact=True).click()
        expect(page.locator("#minutes li")).to_contain_text("We ship on 21 March.")
        expect(page.locator("#minutes li")).to_contain_text("Agreed")
        expect(page.get_by_text("I will drop the payments table")).to_be_visible()
        page.get_by_label("Your message").fill("stop")
        page.get_by_role("button", name="Send privately").click()
        expect(page.get_by_text("My owner has stepped in, so I have stopped.")).to_be_visible()
        page.goto("/")
        page.get_by_role("button", name="Answer and review each line").click()
        page.get_by_role("button", name="Allow this line").click()
        expect(page.get_by_text("That ends the demo")).to_be_visible()

        assert server.stop(signal.SIGINT) == 0
    finally:
        server.kill()
    assert not server.data.exists() and list((tmp_path / "tmp").iterdir()) == []
    assert "Traceback" not in server.output
