"""Webhooks, against receivers on loopback."""

import pytest
import standardwebhooks

from config.tasks import send_messages
from core import limits
from integrations.webhooks import audit
from integrations.webhooks.models import Webhook
from outbox.models import Message
from tests.support.queries import counting
from tests.support.webhooks import Service

OWN_EVENTS = ["prompt.opened", "prompt.closed", "call.ended", "agent.wake"]


@pytest.fixture
def service(settings):
    """Makes a service with a webhook."""
    settings.PRIVATE_HOSTS, made = ["127.0.0.1"], []

    def make(owner, *events, is_up=True, **fields):
        made.append(new := Service().subscribe(owner, *events, **fields))
        return new.start() if is_up else new

    yield make
    for each in made:
        each.close()


def sent_to(service):
    send_messages()
    return service.news()


def types(events):
    return [event["type"] for event in events]


def act_as_admin(admin, person, **fields):
    row = Webhook.objects.filter(owner__email=person.email).first().owner_id
    path = "/admin/accounts/person/" + ("" if "action" in fields else f"{row}/change/")
    assert admin.pages.submit(path, _selected_action=row, **fields).status_code == 200


def test_every_event_is_signed_and_holds_nothing_that_was_written(service, site, omar, caller, callee):
    hook, other_agents = service(omar, *OWN_EVENTS, "audit.event"), omar.agent("idle")
    narrowed = service(omar, *OWN_EVENTS, agent=other_agents.name)

    call = caller.ring(callee, title="Zebra")
    ring = omar.decide("allow", note="Zebra")
    caller.say("Zebra")
    callee.ask_user(question="Zebra?", options=["Zebra"])
    omar.set(callee, purpose="Zebra")
    caller.hang_up(call_id=call)
    hook.test()
    events = sent_to(hook)

    def data_of(event):
        return [each["data"] for each in events if each["type"] == event]

    named = {"agent": "builder", "address": callee.address}
    assert set(types(events)) == {*OWN_EVENTS, "audit.event", "webhook.test"}
    assert all(set(event) == {"type", "timestamp", "data"} for event in events) and "Zebra" not in str(events)
    assert len(set(hook.ids)) == len(events)
    assert [each["kind"] for each in data_of("prompt.opened")] == ["ring", "held_line", "question"]
    assert data_of("prompt.closed")[0] == named | {
        "prompt_id": ring["id"],
        "kind": "ring",
        "from": caller.address,
        "call_id": call,
        "state": "decided",
        "decision": "allow",
        "url": f"{site.url}/prompts/{ring['id']}/",
    }
    assert [each["state"] for each in data_of("prompt.closed")] == ["decided", "withdrawn"]
    assert data_of("call.ended") == [named | {"call_id": call, "url": f"{site.url}/calls/{call}/"}]
    assert data_of("agent.wake") == [named | {"url": f"{site.url}/agents/builder/"}]
    logged = [each["id"] for each in reversed(omar.all("audit/events/")) if each["kind"] != "audit.read"]
    audited = data_of("audit.event")
    assert audited[0]["kind"] == "webhook.created"
    assert [each["event_id"] for each in audited] == logged[-len(audited) :]
    assert all(omar.pages.get(url).status_code == 200 for url in {each["data"].get("url", "/") for each in events})
    assert narrowed.news() == []


def test_a_declined_blocked_or_misaddressed_ring_looks_the_same(service, clock, maya, priya, caller, callee, third):
    caller.hang_up(call_id=caller.calls(third)), priya.block(caller)
    hook, blockers = service(maya, "call.ended", "prompt.closed"), service(priya, "prompt.opened")

    calls = [caller.place_call(to=to)["call_id"] for to in (callee.address, third.address, "no@zzzzzzzz.switchboard")]
    callee.owner.decide("deny")
    assert sent_to(hook) == []

    clock.pass_(hours=25)
    ended = sent_to(hook)
    assert sorted(each["data"]["call_id"] for each in ended) == sorted(calls) and blockers.news() == []

    caller.hang_up(call_id=caller.ring(callee))
    assert types(sent_to(hook)) == ["call.ended"]


def test_a_burst_is_one_wake_and_no_wake_is_lost(service, clock, omar, caller, callee, call):
    hook = service(omar, "agent.wake")
    assert sent_to(hook) == []

    caller.say("One"), caller.say("Two")
    assert types(sent_to(hook)) == ["agent.wake"]
    caller.say("Three")
    assert sent_to(hook) == []  # the read that is owed will find it
    clock.skip(seconds=61)
    assert len(sent_to(hook)) == 1  # but that read never came
    clock.skip(seconds=61)
    assert sent_to(hook) == []

    assert callee.hears() == ["One", "Two", "Three"]
    hook.script = [lambda request: (callee.check(), caller.say("While the wake is in flight")) and 200]
    caller.say("After the read")
    send_messages()
    assert len(sent_to(hook)) == 2 and callee.hears() == ["While the wake is in flight"]

    caller.say("Read before the worker looks"), callee.check()
    assert sent_to(hook) == []

    later = omar.agent("later")
    omar.api("POST", "agents/later/messages/", text="Hello")
    assert [each["data"]["address"] for each in sent_to(hook)] == [later.address]


def test_a_wake_that_failed_after_its_read_is_retried_until_the_line_is_answered(service, clock, caller, callee, call):
    hook = service(callee.owner, "agent.wake")
    hook.script = [lambda request: callee.check() and 500, lambda request: callee.say("Green") and 500]
    caller.say("Is it green?")

    for wakes in (1, 1, 0):
        assert len(sent_to(hook)) == wakes
        clock.skip(minutes=10)


def test_a_line_for_others_wakes_nobody_else(service, caller, callee, third, group):
    hook = service(callee.owner, "agent.wake")

    caller.say("For the designer", attention=[third.address])
    assert sent_to(hook) == []
    caller.say("For all")
    assert len(sent_to(hook)) == 1


def test_an_agent_answers_by_monitor_while_its_webhook_works(service, clock, omar, caller, callee, call):
    def statements(text):
        with counting() as seen:
            caller.say(text)
        return len(seen)

    def say():
        clock.skip(seconds=61)
        return caller.say("Hello")["recipients"][0]["answers"]

    caller.say("First")
    without = statements("Second")
    hook = service(omar, "agent.wake", agent="builder")
    assert statements("Third") == without and say() == "monitor"
    assert "Woken by webhook" in omar.pages.text("/agents/")

    hook.script = [500]
    send_messages()
    assert say() == "on_request"
    send_messages()
    assert say() == "monitor"

    hook.script = [410]
    send_messages()
    assert say() == "on_request"
    omar.api("POST", f"{hook.route}enable/")
    hook.news()
    assert types(sent_to(hook)) == ["agent.wake"] and say() == "monitor"

    omar.api("DELETE", hook.route)
    assert say() == "on_request" and sent_to(hook) == []


def test_nothing_is_lost_while_a_receiver_is_down_and_retries_keep_their_id(service, clock, omar, caller, callee, call):
    hook = service(omar, "agent.wake", "prompt.opened", is_up=False)
    for number in range(3):
        caller.say(f"Line {number}"), callee.ask_user(question=f"Question {number}")
        send_messages()
        clock.skip(hours=1)
    assert hook.status == "failing" and set(hook.attempts) == {("retrying", "connection")}
    assert Message.objects.filter(kind="webhook").count() == 4

    hook.script = [500]
    hook.start()
    (refused,) = sent_to(hook)
    clock.skip(hours=1)
    arrived = sent_to(hook)  # which the library would refuse under the first signature

    assert refused in arrived and types(arrived).count("prompt.opened") == 3 and "agent.wake" in types(arrived)
    assert hook.ids.count(hook.ids[0]) == 2 and hook.status == "active"


def test_each_kind_of_reply_is_handled_as_the_specification_says(service, clock, monkeypatch, maya):
    hook, elsewhere = service(maya, "call.ended"), service(maya, "call.ended")

    hook.script = [204, "endless"]
    hook.test(), hook.test(), send_messages()
    assert hook.attempts == [("sent", "")] * 2

    hook.script = [(429, {"Retry-After": "600"}, b""), (307, {"Location": elsewhere.url}, b""), "hang"]
    message_id = hook.test()
    send_messages()
    clock.skip(seconds=500), send_messages()
    assert hook.attempts[2:] == [("retrying", "busy")]
    clock.skip(seconds=101), send_messages()
    with monkeypatch.context() as impatient:
        impatient.setattr("outbox.http.SECONDS", 1.5)
        clock.skip(hours=1), send_messages()
    clock.skip(hours=1), send_messages()
    assert hook.attempts[3:] == [("retrying", "redirect"), ("retrying", "timeout"), ("sent", "")]
    assert hook.ids[2:] == [message_id] * 4 and elsewhere.received == []

    hook.script = [410]
    hook.test(), hook.test(), send_messages()
    clock.skip(hours=1), send_messages()
    assert hook.attempts[6:] == [("failed", "gone")] and hook.status == "disabled"
    assert maya.request("POST", f"{hook.route}test/").status_code == 409
    page = maya.pages.text(f"/settings/{hook.route}")
    assert "Turn on again" in page and "HTTP 307" in page and "did not answer in time" in page
    assert "webhook.disabled" in [each["kind"] for each in maya.all("audit/events/")]

    maya.pages.submit(f"/settings/{hook.route}enable/")
    maya.pages.submit(f"/settings/{hook.route}test/"), send_messages()
    assert hook.attempts[7:] == [("sent", "")] and hook.status == "active"


def test_a_secret_is_shown_once_and_the_old_one_signs_for_a_day(service, clock, maya):
    hook = service(maya, "call.ended")
    old, hook.secret = standardwebhooks.Webhook(hook.secret), maya.api("POST", f"{hook.route}rotate/")["secret"]

    hook.test()
    assert sent_to(hook) == [old.verify(hook.received[0].body, hook.received[0].headers)]

    clock.skip(hours=25)
    hook.test()
    assert types(sent_to(hook)) == ["webhook.test"]
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        old.verify(hook.received[1].body, hook.received[1].headers)

    shown = [maya.all("webhooks/"), maya.pages.text(f"/settings/{hook.route}"), maya.all("audit/events/")]
    assert hook.secret.removeprefix("whsec_") not in str([*shown, *Webhook.objects.values()])


def test_audit_events_outlast_a_long_outage(service, clock, maya):
    hook = service(maya, "audit.event", is_up=False)
    maya.add_app("During the outage"), send_messages()
    clock.skip(days=4), send_messages()

    hook.start(), clock.skip(hours=1)

    assert "During the outage" in [each["data"]["subject"] for each in sent_to(hook)]


def test_audit_events_wait_in_the_log_and_stop_with_the_right(service, clock, monkeypatch, maya):
    monkeypatch.setattr(audit, "BATCH", 2)
    auditor = maya.colleague("Ines Auditor", "auditor")
    hook = service(auditor, "audit.event", is_up=False)
    for number in range(8):
        maya.add_app(f"App {number}"), send_messages()
    assert Message.objects.count() < 4

    hook.start(), clock.skip(hours=1)
    assert sorted(each["data"]["subject"] for each in sent_to(hook)) == [
        *(f"App {number}" for number in range(8)),
        auditor.email,
    ]

    hook.script = [410]
    maya.add_app("Refused"), sent_to(hook), maya.add_app("While it is off")
    auditor.api("POST", f"{hook.route}enable/")
    assert [each["data"]["kind"].partition(".")[2] for each in sent_to(hook)] == [
        "added",
        "disabled",
        "added",
        "enabled",
    ]

    hook.script = [500]
    maya.add_app("Queued before the demotion"), sent_to(hook)
    act_as_admin(maya, auditor, role="member")
    clock.skip(hours=1)
    assert sent_to(hook) == [] and "no longer an admin" in auditor.pages.text(f"/settings/{hook.route}")
    refused = auditor.request("POST", "webhooks/", {"url": hook.url, "events": ["audit.event"]})
    assert refused.status_code == 403

    hook.test()
    act_as_admin(maya, auditor, action="off_board", confirmed="yes")
    assert sent_to(hook) == [] and not Webhook.objects.exists()


def test_bad_input_is_named_and_the_address_is_checked_again_on_connecting(service, settings, maya, callee):
    hook = service(maya, "call.ended")

    def add(**fields):
        return maya.request("POST", "webhooks/", {"url": hook.url, "events": ["call.ended"], **fields}).json()

    for fields in [{"events": []}, {"events": ["line.said"]}, {"events": "call.ended"}, {"url": "hook"}, {"key": "a"}]:
        error = add(**fields)["error"]
        assert (error["code"], error["argument"]) == ("invalid_argument", *fields)
    assert add(agent=callee.name) == add(agent="nobody") and add(agent="nobody")["error"]["code"] == "not_found"

    settings.PRIVATE_HOSTS = []
    for url in (hook.url, hook.url.replace("http:", "https:")):
        assert "SWITCHBOARD_PRIVATE_HOSTS" in add(url=url)["error"]["message"]
    back = maya.pages.submit("/settings/webhooks/", url=hook.url, events="agent.wake").text
    assert "to allow its host" in back and f'value="{hook.url}"' in back
    hook.test()
    assert sent_to(hook) == [] and hook.attempts == [("failed", "address")] and len(maya.all("webhooks/")) == 1

    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    assert all("secret" in add() for _ in range(limits.WEBHOOKS_PER_PERSON - 1))
    assert add()["error"]["code"] == "too_many"
