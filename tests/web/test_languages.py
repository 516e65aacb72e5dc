"""Who is spoken to in French, and who is not."""

import html
import re

from config.tasks import send_messages
from tests.support.doors import Pages
from tests.support.french import english_in
from tests.support.in_process import parked

FRENCH = {"accept-language": "fr-CA,fr;q=0.9,en;q=0.5"}


def test_pages_follow_the_choice_and_without_one_the_browser(site, maya):
    def language(**headers):
        return re.search(r'<html lang="(..)', maya.pages.get("/", headers=headers).text)[1]

    assert maya.get("me/")["language"] is None
    assert [language(), language(**FRENCH), language(**{"accept-language": "de, en-US, fr"})] == ["en", "fr", "en"]
    assert maya.set(language="en")["language"] == "en" and language(**FRENCH) == "en"
    assert maya.set(language="fr")["language"] == "fr" and language() == "fr"
    assert [maya.request("PATCH", "me/", {"language": each}).status_code for each in ("de", "")] == [400, 400]
    assert maya.set(language=None)["language"] is None and language() == "en"
    assert "Accept-Language" in site.http.get("/for-agents").headers["vary"]


def test_a_program_gets_french_only_if_its_owner_chose_it(site, maya, omar):
    def refusal(owner):
        headers = FRENCH | {"authorization": f"Bearer {owner.api_token}"}
        return site.http.get("/api/v1/agents/nobody/", headers=headers).json()["error"]

    omar.set(language="fr")

    assert refusal(omar)["message"].startswith("Vous n’avez aucun Agent") and refusal(omar)["code"] == "not_found"
    assert refusal(maya)["message"].startswith("You have no Agent")


def test_each_side_of_a_call_reads_the_same_record_in_its_own_language(site, caller, callee, maya, omar):
    maya.set(language="fr")
    ringing = caller.place_call(to=callee.address)
    assert (ringing["status"], ringing["message"]) == (
        "ringing",
        "ça sonne — son propriétaire doit répondre dans Switchboard. "
        "L’adresse doit se trouver sur ce serveur ou sur celui d’un partenaire.",
    )

    waiting = parked(caller)
    omar.decide("always_allow")
    assert waiting.result(20)["items"][0]["data"]["text"] == f"En ligne avec {callee.address}."
    assert callee.items()[0]["data"]["text"] == f"Connected with {caller.address}."

    call = ringing["call_id"]
    callee.hang_up(call_id=call)
    assert caller.refused("talk", text="Allô")["message"] == "Cet appel est terminé\xa0; passez un nouvel appel."
    assert callee.refused("talk", text="Hello")["message"] == "This call ended; place a new call."
    assert caller.transcript(call)[-1]["data"]["text"] == "L’appel est terminé."
    maya.set(language=None)
    assert caller.transcript(call)[-1]["data"]["text"] == "The call ended."
    site.command("verify_record")


def test_the_guide_and_rules_know_the_french_phrases_in_either_language(site, maya, omar):
    omar.set(language="fr")
    english, french = maya.add_app(), omar.add_app()

    for app in (english, french):
        for text in (app.call("rules")["text"], app.call("rules", topic="guide")["text"]):
            assert "« Écouter Switchboard »" in text and "« Reçu : …, je fais … »" in text
            assert "Listen to Switchboard" in text
    assert french.call("rules")["text"].startswith("§1 Qui vous êtes")
    assert french.call("rules", topic="guide")["text"] == site.http.get("/for-agents", headers=FRENCH).text
    assert english.call("rules", topic="guide")["text"] == site.http.get("/for-agents").text
    recipes = [app.call("monitor_recipe", app="gemini")["text"] for app in (english, french)]
    assert recipes[0] != recipes[1] and len({tuple(re.findall(r"(?s)```.*?```", each)) for each in recipes}) == 1
    assert french.new_chat("camille").connected["sentence"].startswith("Ce chat est maintenant camille.")
    sentence = omar.api("POST", "agents/camille/reconnect/")["sentence"]
    assert sentence.startswith("Utilise Switchboard") and french.call("whoami", **{"as": sentence})["name"] == "camille"


def test_mail_and_pushes_are_in_the_language_of_whoever_gets_them(caller, callee, omar, mail, push, clock):
    mail.start(), push.start(), push.subscribe(omar), omar.set(language="fr")
    caller.ring(callee), caller.ask_user(question="May I?")
    clock.skip(minutes=2, seconds=1)

    send_messages()
    Pages(omar.site).submit("/accounts/password/reset/", email=omar.email)

    assert [(each["title"], each["body"]) for each in push.shown] == [
        ("planner appelle builder", "Ouvrez votre boîte de réception pour décider.")
    ]
    french = [each for each in mail.received if each["to"] == omar.email]
    assert [english_in(each["subject"] + " " + each.get_content()) for each in french] == [set(), set()]
    assert [each["subject"] for each in mail.received if each not in french] == [
        "Switchboard: planner has a question for you"
    ]


def test_no_page_that_a_french_admin_can_reach_has_english(site):
    zoe, omar = site.person("Zoé", organisation="Atelier"), site.person("Omar", organisation="Borealis")
    zoe.set(language="fr"), zoe.colleague("Noor"), zoe.befriend(omar)
    own, other = zoe.add_app("Portable").new_chat("camille", zoe), omar.agent("gaston")
    zoe.set(own, guidance="Sois bref"), zoe.api("POST", "projects/", name="Lancement")
    other.calls(own, "allow", title="Calendrier")
    own.say("Mardi", kind="decision", artifact={"name": "brouillon", "content": "Bonjour"}), other.say("Bonjour")
    own.say("postgres://app:hunter2@db/app"), own.ask_user(question="Puis-je ?"), omar.agent("odile").ring(own)
    waiting, seen, english = ["/", "/nulle-part", "/accounts/reauthenticate/"], set(), {}

    while waiting:
        path = waiting.pop()
        if (kind := re.sub(r"\d+", "", path)) in seen:
            continue
        seen.add(kind)
        response = zoe.pages.get(path)
        if response.headers["content-type"].startswith("text/html"):
            english |= dict.fromkeys(english_in(response.text), path)
            waiting += map(html.unescape, re.findall(r'<a [^>]*href="(/(?!api/)[^"?#]*)', response.text))

    assert len(seen) > 30 and not english, "\n".join(f"{path}: {text}" for text, path in english.items())
