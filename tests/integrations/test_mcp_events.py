"""The draft MCP Events protocol, with a receiver on loopback in ChatGPT's place."""

import json
from datetime import datetime, timedelta

import pytest
from django.utils import timezone
from standardwebhooks import Webhook

from config.tasks import send_messages
from integrations.webhooks.client import new_secret
from tests.support.receivers import Receiver

VERSION = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": VERSION, "io.modelcontextprotocol/clientCapabilities": {}}


def ask(app, method, **params):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, "_meta": META}}
    headers = {"mcp-protocol-version": VERSION, "mcp-method": method, "accept": "application/json, text/event-stream"}
    reply = app.site.http.post(app.path, json=message, headers=headers).json()
    return reply.get("result") or reply["error"]


class Callback(Receiver):
    def __init__(self):
        super().__init__(lambda request: (200, {}, json.dumps({"challenge": request.json().get("challenge")}).encode()))
        self.secret = new_secret()

    def subscribe(self, chat, method="subscribe", arguments=None, delivery=None, **params):
        delivery = {"mode": "webhook", "url": self.url, "secret": self.secret, **(delivery or {})}
        params = {"name": "agent.wake", "arguments": {"as": chat.token, **(arguments or {})}, **params}
        return ask(chat.app, f"events/{method}", delivery=delivery, **params)

    def wakes(self):
        """Those that have come since it was last asked."""
        send_messages()
        bodies = [Webhook(self.secret).verify(each.body, each.headers) for each in self.received]
        self.received.clear()
        return [each for each in bodies if "eventId" in each]


@pytest.fixture
def callback(settings):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    with Callback() as callback:
        yield callback


def test_a_chat_subscribes_is_woken_and_unsubscribes(caller, callee, call, omar, callback):
    assert ask(callee.app, "server/discover")["capabilities"]["events"] == {}
    assert [each["name"] for each in ask(callee.app, "events/list")["events"]] == ["agent.wake"]
    callee.check()

    first = callback.subscribe(callee, ttlMs=120_000)
    assert datetime.fromisoformat(first["refreshBefore"]) <= timezone.now() + timedelta(minutes=2)
    assert callback.subscribe(callee)["id"] == first["id"]
    assert [each.json()["type"] for each in callback.received] == ["verification"]
    assert callee.whoami()["monitor"]["state"] == "running" and omar.all("webhooks/") == []

    assert caller.say("Zebra")["recipients"][0]["answers"] == "monitor"
    caller.say("Zebra again"), send_messages()
    sent = callback.received[-1]
    (wake,) = callback.wakes()
    assert (wake["name"], wake["data"]["address"], wake["cursor"]) == ("agent.wake", callee.address, None)
    assert (sent.headers["x-mcp-subscription-id"], sent.headers["webhook-id"]) == (first["id"], wake["eventId"])
    assert b"Zebra" not in sent.body

    callback.script = [410]  # which refuses one event only
    callee.check(), caller.say("Refused"), callback.wakes()
    callback.secret = new_secret()
    callback.subscribe(callee), callee.check(), caller.say("Under the new secret")
    assert len(callback.wakes()) == 1

    assert "code" not in callback.subscribe(callee, "unsubscribe")
    assert callback.subscribe(callee, "unsubscribe")["code"] == -32011
    callee.check()
    assert caller.say("Unheard")["recipients"][0]["answers"] == "on_request" and callback.wakes() == []


def test_no_refresh_renews_the_monitors_deadline(caller, callee, call, omar, callback, clock):
    omar.set(monitor_minutes=60)
    assert callback.subscribe(callee, ttlMs=None)["refreshBefore"] == callee.whoami()["monitor"]["deadline"]
    assert omar.pages.submit("/agents/builder/stop-monitor/").status_code == 200
    caller.say("After Stop")
    assert callback.wakes() == [] and callback.subscribe(callee)["data"] == {"code": "deadline"}

    callback.subscribe(callee, arguments={"new": True})
    assert len(callback.wakes()) == 1
    clock.pass_(minutes=61)
    callee.check(), caller.say("After the deadline")

    assert callback.wakes() == [] and callback.subscribe(callee, arguments={"new": True})["code"] == -32012
    assert caller.say("Again")["recipients"][0]["answers"] == "on_request"


def test_a_subscription_ends_unless_refreshed_and_with_its_token(caller, callee, call, omar, callback, clock):
    callback.subscribe(callee, ttlMs=60_000)
    clock.skip(seconds=61), caller.say("Late")
    assert callback.wakes() == []
    callback.subscribe(callee)
    assert len(callback.wakes()) == 1

    callee.check(), omar.api("POST", "agents/builder/reconnect/"), caller.say("For the new chat")
    assert callback.wakes() == [] and callback.subscribe(callee)["code"] == -32012


def test_a_bad_subscription_is_refused_and_stores_nothing(caller, callee, callback, settings):
    for change, code in [
        ({"name": "prompt.opened"}, -32011),
        ({"delivery": {"mode": "poll"}}, -32014),
        ({"delivery": {"secret": "whsec_c2hvcnQ="}}, -32602),
        ({"delivery": {"url": "ftp://"}}, -32602),
        ({"delivery": {"url": f"http://localhost:{callback.port}/"}}, -32602),
        ({"ttlMs": "soon"}, -32602),
        ({"arguments": {"as": caller.token}}, -32012),
    ]:
        assert callback.subscribe(callee, **change)["code"] == code, change
    assert callback.received == []

    for answer, reason in [(200, "challenge_failed"), (404, "http_4xx"), (503, "http_5xx")]:
        callback.script = [answer]
        refusal = callback.subscribe(callee)
        assert (refusal["code"], refusal["data"]) == (-32015, {"reason": reason})
    assert callee.whoami()["monitor"]["state"] == "none"
