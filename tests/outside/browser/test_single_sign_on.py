"""A real server, a real provider and Chromium, which enforces the pages' form-action."""

import contextlib
import re
import sqlite3
from urllib.parse import parse_qsl, urlencode, urlsplit

from playwright.sync_api import expect

from tests.support.browsing import serious_faults
from tests.support.doors import App
from tests.support.oauth import CHALLENGE, VERIFIER, register
from tests.support.processes import Server
from tests.support.providers import ADMIN_PAGE, enrol, running_provider

OPEN_A_SOCKET = """() => new Promise(done => {
    const socket = new WebSocket(`ws://${location.host}/ws/`);
    socket.onmessage = () => done(true);
    socket.onclose = () => done(false);
})"""


def prove(server, owner, name):
    with contextlib.closing(sqlite3.connect(server.data / "switchboard.sqlite3", timeout=20)) as database, database:
        database.execute(
            "INSERT INTO accounts_domain (organisation_id, name, code, proved_at) "
            "SELECT id, ?, code, datetime() FROM accounts_organisation WHERE code = ?",
            [name, owner.code],
        )


def test_a_person_signs_in_and_connects_an_app_and_nobody_is_taken_over(tmp_path, tabs):
    with running_provider() as provider, Server(tmp_path, SWITCHBOARD_PRIVATE_HOSTS="127.0.0.1") as server:

        def visitor():
            page = tabs.visitor(server)
            page.route(re.compile("^https://"), lambda route: route.abort())  # the provider's page names a CDN
            return page

        def through_provider(page, typed, subject, email):
            provider.knows(subject, email, name="Ada Byron", email_verified=True)
            page.get_by_role("link", name="Use single sign-on").click()
            page.get_by_label("Work email").fill(typed)
            page.get_by_role("button", name="Continue to your provider").click()
            page.get_by_placeholder("sub").fill(subject)
            page.get_by_role("button", name="Authorize").click()

        maya, omar = server.person("Maya", organisation="Acme"), server.person("Omar", organisation="Borealis")
        prove(server, maya, "example.com"), prove(server, omar, "borealis.example")
        provider.set_up(omar)
        admin, fields = tabs.signed_in(maya), provider.register(maya)
        admin.goto(ADMIN_PAGE)
        for label, name in [("Issuer", "issuer"), ("Client ID", "client_id"), ("Client secret", "secret")]:
            admin.get_by_label(label).fill(fields[name])
        admin.get_by_role("button", name="Check and save").click()
        admin.get_by_role("button", name="Test the provider").click()
        expect(admin.get_by_text("The provider answers")).to_be_visible()
        assert serious_faults(admin) == []

        back = f"{provider.url}/app"  # anywhere on loopback that is not Switchboard
        client = {"client_id": register(server, redirect_uris=[back]).json()["client_id"], "redirect_uri": back}
        asked = {"response_type": "code", "code_challenge": CHALLENGE, "code_challenge_method": "S256", "scope": "mcp"}
        ada = visitor()
        ada.goto(f"/identity/o/authorize?{urlencode(client | asked)}")
        through_provider(ada, "ada@example.com", "ada", "ada@example.com")
        ada.get_by_role("button", name="Allow").click()
        ada.wait_for_url(f"{back}?*")
        grant = {"grant_type": "authorization_code", "code": dict(parse_qsl(urlsplit(ada.url).query))["code"]}
        token = server.http.post("/identity/o/api/token", data=client | grant | {"code_verifier": VERIFIER}).json()
        app = App(server, None, path="/mcp")
        with server.new_client(headers={"authorization": f"Bearer {token['access_token']}"}) as signed_in:
            server.http, plain = signed_in, server.http
            assert app.new_chat("scribe").address == f"scribe@{maya.code}.switchboard"
            server.http = plain

        page = visitor()
        for typed, email, refusal in [
            ("x@borealis.example", "ada@example.com", "not on a domain that its organisation has proved"),
            (omar.email, omar.email, "has an account in another organisation"),
        ]:
            page.goto("/")
            through_provider(page, typed, "someone", email)
            expect(page.get_by_text(refusal)).to_be_visible()

        # A session from before a requirement gets neither pages nor a socket.
        assert admin.evaluate(OPEN_A_SOCKET)
        enrol(maya.pages)
        maya.pages.submit(f"{ADMIN_PAGE}requirements/", require_sso="on")
        admin.goto("/")
        expect(admin.get_by_role("heading", name="Confirm that it is you")).to_be_visible()
        assert not admin.evaluate(OPEN_A_SOCKET)
        ada.goto("/")
        assert ada.evaluate(OPEN_A_SOCKET)
        assert fields["secret"] not in server.output
