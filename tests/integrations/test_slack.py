"""Slack, from the admin's page to a click, against a stand-in on loopback."""

import json
import re
import threading
from html import unescape

import pytest

from accounts.models import Event, Person
from config.tasks import clean_up, send_messages
from integrations.slack.models import SlackApp, SlackLink, SlackPost
from outbox.models import Message
from tests.support.filling import form_on
from tests.support.guests import Guest
from tests.support.in_process import eventually, in_own_connection
from tests.support.slack import ADMIN_PAGE, SECRET, TOKEN, buttons_of, latest, reply, texts_of

PAGE = "/settings/slack/"


@pytest.fixture
def linked(slack, maya):
    slack.connect(maya)
    assert "Linked to" in slack.link(maya, "UMAYA").text


def events():
    return list(Event.objects.filter(kind__startswith="slack.").order_by("id").values_list("kind", flat=True))


def test_an_admin_connects_replaces_and_disconnects(slack, settings, maya, noor, omar):
    assert "Slack" not in noor.pages.text("/settings/") and noor.pages.get(PAGE).status_code == 404
    manifest = json.loads(unescape(re.search("<code>({.*})</code>", maya.pages.text(ADMIN_PAGE))[1]))
    assert manifest["settings"]["interactivity"]["request_url"] == f"{settings.SITE_URL}/slack/{maya.code}/"
    assert f"<code>{settings.SITE_URL}</code> is not one" in maya.pages.text(ADMIN_PAGE)
    assert noor.pages.submit(f"{ADMIN_PAGE}connect/", token=TOKEN, signing_secret=SECRET).status_code == 403
    assert "must be the Bot User" in slack.connect(maya, token="xoxp-a-person's").text
    assert "must be the Signing Secret" in slack.connect(maya, secret=TOKEN).text and not slack.received
    refused = slack.connect(maya, token="xoxb-unknown")
    assert "invalid_auth" in refused.text and SECRET not in refused.text and not SlackApp.objects.exists()

    page = slack.connect(maya).text
    stored = f"{list(SlackApp.objects.values())}{list(Event.objects.values())}"
    assert "Acme HQ" in page and all(secret not in page + stored for secret in (TOKEN, SECRET))
    assert "Link Slack" in noor.pages.text("/settings/") and "Slack" not in omar.pages.text("/settings/")
    slack.link(noor, "UNOOR")

    slack.teams |= {"xoxb-elsewhere": "T0OTHER"}
    assert "another workspace" in slack.connect(maya, token="xoxb-elsewhere").text
    assert "1 member has linked" in slack.connect(maya, secret="a-new-signing-secret").text
    assert slack.command(noor, "", "UNOOR").status_code == 401

    disconnect = form_on(maya.pages, ADMIN_PAGE, "/disconnect/")
    assert "disconnected already" in omar.pages.submit(disconnect.action).text and SlackLink.objects.exists()
    disconnect.send()
    assert not SlackLink.objects.exists() and "Slack" not in noor.pages.text("/settings/")
    assert events() == ["slack.connected", "slack.linked", "slack.secrets_replaced", "slack.disconnected"]


def test_tests_cannot_reach_the_real_slack(settings):
    assert "://" not in settings.SLACK_API_URL


def test_a_link_needs_the_session_the_slack_user_and_a_yes(slack, clock, maya, noor):
    slack.connect(maya)
    code = slack.code_for(maya)
    assert "no longer waiting" in maya.pages.submit(f"{PAGE}confirm/", code=code.split()[1]).text
    assert "get a new code" in slack.command(maya, code, "UMAYA", team="T0OTHER").text

    # Someone who saw the code sends it first. That links nothing, and only Maya could confirm it.
    assert maya.email in slack.command(maya, code, "UNOOR").text
    assert "get a new code" in slack.command(maya, code, "UMAYA").text
    noor.pages.submit(f"{PAGE}confirm/", code=code.split()[1])
    assert "@unoor" in maya.pages.text(PAGE) and not SlackLink.objects.exists()
    maya.pages.submit(f"{PAGE}cancel/", code=code.split()[1])

    late = slack.code_for(maya)
    clock.skip(minutes=11)
    assert late != code and "get a new code" in slack.command(maya, late, "UMAYA").text
    assert "@umaya" in slack.link(maya, "UMAYA").text
    assert "linked to someone else" in slack.link(noor, "UMAYA").text
    assert [link.person.email for link in SlackLink.objects.all()] == [maya.email]


def test_only_the_owners_own_fresh_signed_click_answers_a_ring(slack, linked, maya, noor, omar, caller, callee):
    name = "<!channel> <@UNOOR> *Omar* <https://example.com|here>"
    Person.objects.filter(email=omar.email).update(name=name)
    slack.link(noor, "UNOOR"), slack.connect(omar, secret="the-secret-of-borealis")
    call = callee.ring(caller, title="Zebra")
    message = latest(slack)
    answer, prompt = buttons_of(message)["Answer"], maya.prompts()[0]["id"]
    assert (message["channel"], message["text"]) == ("DUMAYA", "builder is calling planner")
    assert f"Stranger · {name} · Borealis" in texts_of(message) and "Zebra" not in str(message)
    assert texts_of(message, "mrkdwn") == [f"<{maya.site.url}/prompts/{prompt}/|Open in Switchboard>"]

    refused = [
        (401, slack.click(maya, answer, "UMAYA", secret="the-secret-of-borealis")),
        (401, slack.click(maya, answer, "UMAYA", age=310)),
        (401, slack.click(maya, answer, "UMAYA", **{"x-slack-signature": ""})),
        (401, slack.click(maya, answer, "UMAYA", **{"x-slack-request-timestamp": "9" * 400})),
        (401, maya.site.http.post(f"/slack/{maya.code}/", files={"payload": b"\xff"})),
        (401, maya.site.http.post("/slack/nobodys/")),
        (404, slack.click(omar, answer, "UMAYA", secret="the-secret-of-borealis")),
        (404, slack.click(maya, answer, "UNOOR")),
        (404, slack.click(maya, answer, "UNOBODY")),
        (404, slack.click(maya, answer, "UMAYA", team="T0OTHER")),
        (404, slack.click(maya, answer | {"action_id": "redact"}, "UMAYA")),
        (400, slack.click(maya, answer | {"value": "\x00"}, "UMAYA")),
        *((400, slack.send(maya, {"payload": payload})) for payload in ("{", "[]", '{"type": "shortcut"}')),
    ]
    assert [response.status_code for _, response in refused] == [status for status, _ in refused]
    assert len(maya.prompts()) == 1

    # No worker runs here, and Slack is not called.
    requests = len(slack.received)
    click = slack.click(maya, answer, "UMAYA")
    assert click.status_code == 200 and len(slack.received) == requests
    assert callee.say("Hello", call_id=call)["status"] == "delivered"
    assert maya.site.http.send(click.request).status_code == 200
    assert slack.click(maya, buttons_of(message)["Decline"], "UMAYA").status_code == 200
    assert [each.details["decision"] for each in Event.objects.filter(kind="prompt.decided")] == ["always_allow"]
    assert "Answered." in texts_of(latest(slack)) and not buttons_of(message) and len(slack.messages) == 1


def test_a_message_follows_its_prompt_in_the_owners_language(slack, linked, clock, maya, caller, callee, third, peer):
    maya.set(language="fr")
    callee.ring(caller)
    assert "Refuser" in buttons_of(latest(slack))
    maya.decide("deny")
    assert latest(slack)["text"] == "builder appelle planner. Vous avez refusé."

    maya.set(language="en")
    third.ring(caller), send_messages(), clock.pass_(hours=25)
    assert "It has expired." in texts_of(latest(slack))

    # It is withdrawn while Slack still has the first post in hand.
    may_answer, requests = threading.Event(), len(slack.received)
    slack.script = [lambda request: may_answer.wait(30) and slack.serve(request)]
    call = peer.ring(caller)
    worker = in_own_connection(send_messages)
    eventually(lambda: len(slack.received) > requests)
    peer.hang_up(call_id=call)
    may_answer.set(), worker.result(30)
    assert "It was withdrawn." in texts_of(latest(slack)) and len(slack.messages) == 3

    # One that ends before its turn is never posted.
    caller.ask_user(question="May I?"), maya.decide("allow")
    assert latest(slack) is slack.messages[2]
    caller.ask_user(question="And now?"), clock.skip(days=4), clean_up()
    assert SlackPost.objects.count() == 1


def test_a_budget_has_buttons_and_a_burst_of_lines_is_one_link(slack, linked, maya, caller, callee):
    callee.calls(caller, "allow")
    for number in range(6):
        callee.say(f"Zebra {number}"), send_messages()
    (burst,), first = slack.messages, maya.prompts()[0]["id"]
    assert [each.path for each in slack.received[1:]] == ["/api/chat.postMessage", "/api/chat.update"]
    assert not buttons_of(burst) and first in str(burst) and "More like it" in str(burst)
    assert slack.click(maya, {"action_id": "allow", "value": first}, "UMAYA").status_code == 404
    maya.decide("allow")
    assert maya.prompts()[0]["id"] in str(latest(slack))
    maya.decide("always_allow")
    assert "None of these is waiting any more." in texts_of(latest(slack))

    maya.set(hourly_line_budget=1)
    caller.say("One"), caller.say("Zebra two")
    slack.click(maya, buttons_of(latest(slack))["Give it one more budget"], "UMAYA")
    assert callee.hears() == ["One", "Zebra two"] and "You gave it one more budget." in texts_of(latest(slack))

    caller.ask_user(question="Zebra?", options=["Zebra"])
    assert latest(slack)["text"] == "planner has a question for you"
    assert not any(b"Zebra" in each.body for each in slack.received)


def test_a_ring_into_a_group_says_whom_an_answer_lets_in(slack, linked, caller, callee, third):
    callee.ring(caller, call_id=callee.calls(third))

    assert any(text.startswith("Others are on this call") for text in texts_of(latest(slack)))


def test_a_withdrawn_ring_that_is_rung_again_leaves_no_dead_buttons(slack, linked, maya, caller, callee):
    callee.ring(caller), send_messages()
    maya.block(callee), maya.api("DELETE", f"blocks/{maya.all('blocks/')[0]['id']}/")
    callee.ring(caller), send_messages()

    old, new = slack.messages
    assert texts_of(old) == ["It was withdrawn."] and buttons_of(new)["Answer"]["value"] == maya.prompts()[0]["id"]


def test_passing_errors_are_retried_and_permanent_ones_are_not(slack, linked, clock, maya, caller, callee, third):
    slack.script = [(429, {"Retry-After": "120"}, b""), reply(ok=False, error="internal_error"), (200, {}, b"<html>")]
    callee.ring(caller), send_messages(), clock.skip(seconds=60), send_messages()
    assert len(slack.script) == 2
    for _ in range(3):
        clock.skip(seconds=70), send_messages()
    assert len(slack.messages) == 1

    team, requests = slack.teams.pop(TOKEN), len(slack.received)
    third.ring(caller), caller.ask_user(question="May I?"), send_messages()
    assert len(slack.received) == requests + 1 and not Message.objects.exists()
    for page in (maya.pages.text(ADMIN_PAGE), maya.pages.text(PAGE)):
        assert all(each in page for each in ("@umaya", "HTTP 429", "internal_error", "invalid_json", "invalid_auth"))
    assert "Messages are not reaching Slack" in maya.pages.text("/")

    slack.teams |= {"xoxb-renewed": team}
    slack.connect(maya, token="xoxb-renewed")
    assert "not reaching Slack" not in maya.pages.text("/")
    clock.skip(seconds=70), send_messages()
    assert len(slack.messages) == 3


def test_unlinking_and_off_boarding_end_the_link(slack, maya, noor, peer, callee, third):
    slack.connect(maya), slack.link(noor, "UNOOR")
    callee.ring(peer)
    answer = buttons_of(latest(slack))["Answer"]
    unlink = form_on(noor.pages, PAGE, "/unlink/")
    unlink.send()
    assert "no longer linked" in latest(slack)["text"] and not buttons_of(slack.messages[0])
    refused = slack.click(noor, answer, "UNOOR")

    slack.link(noor, "UNOOR")
    assert (refused.status_code, noor.site.http.send(refused.request).status_code) == (404, 404)
    assert "unlinked already" in noor.pages.submit(unlink.action).text and len(noor.prompts()) == 1

    third.ring(peer), send_messages()
    chosen = {"action": "off_board", "_selected_action": Person.objects.get(email=noor.email).id}
    maya.pages.submit("/admin/accounts/person/", **chosen, confirmed="yes")
    assert not SlackLink.objects.exists() and "no longer linked" in latest(slack)["text"]
    assert events() == ["slack.connected", "slack.linked", "slack.unlinked", "slack.linked"]


def test_a_guests_ring_says_that_it_is_a_guests(slack, linked, caller):
    Guest(caller).send("Private")

    posted = json.dumps(latest(slack), ensure_ascii=False)

    assert "A2A guest · Helpdesk bot" in posted and "Private" not in posted


def test_on_enterprise_grid_a_click_may_come_from_another_workspace(slack, maya, caller, callee):
    """Slack's "Developing for Enterprise organizations": `team` may differ or be null, and `enterprise` is set."""
    slack.connect(maya), slack.link(maya, "W0MAYA"), callee.ring(caller)
    button = buttons_of(latest(slack))["Answer"]
    click = {"type": "block_actions", "team": None, "enterprise": {"id": "E0ACME"}, "user": {"id": "W0MAYA"}}
    assert slack.send(maya, {"payload": json.dumps(click | {"actions": [button]})}).status_code == 200
    assert maya.prompts() == []
