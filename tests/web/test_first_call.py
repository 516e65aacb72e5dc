"""The whole product at once: a real server, the official MCP client and Chromium."""

import re

from playwright.sync_api import expect

from tests.support.doors import PASSWORD, Chat, in_background, texts
from tests.support.french import english_in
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


def test_a_french_browser_shows_no_english_on_the_way_to_a_first_call(server, tabs):
    page, english = tabs.visitor(server, locale="fr-FR"), set()

    def shows(text):
        expect(page.get_by_text(text).first).to_be_visible()
        assert page.get_attribute("html", "lang") == "fr"
        english.update(english_in(page.content()))

    def press(name, role="button"):
        page.get_by_role(role, name=name, exact=True).first.click()

    page.goto("/")
    shows("Pas encore de compte")
    press("S’inscrire", "link")
    shows("Déjà un compte")
    for label, value in [("Votre nom", "Zoé"), ("E-mail", "zoe@example.com"), ("Mot de passe", PASSWORD)]:
        page.get_by_label(label).fill(value)
    press("S’inscrire")
    shows("Votre premier appel")
    press("Paramètres", "link")
    shows("Fuseau horaire")
    page.get_by_label("Langue").select_option("fr")
    press("Enregistrer")
    shows("Enregistré")
    press("Apps", "link")
    shows("Pas encore d’App")
    press("Ajouter l’App")
    shows("Utilise Switchboard et connecte ce chat.")
    url = re.search(r"http://\S+", page.locator("code", has_text="claude mcp add").first.inner_text())[0]
    page.goto("/")

    with official_client(url) as app:
        assert app.call("connect")["message"].startswith("Ce chat n’est pas connecté")
        callee, caller = connect(app, "camille"), server.person("Omar", organisation="Borealis").agent("gaston")
        call = caller.ring(callee)
        shows("gaston appelle camille")
        press("Répondre")
        shows("Vérifier Switchboard")
        caller.check(), caller.say("Bonjour")
        assert callee.hears() == ["Bonjour"]
        callee.say("Reçu : bonjour")
        page.goto(f"/calls/{call}/")
        shows("Reçu : bonjour")
        caller.hang_up(call_id=call)
        shows("L’appel est terminé.")
        assert callee.refused("talk", text="Encore")["message"].startswith("Cet appel est terminé")
    assert english == set()
