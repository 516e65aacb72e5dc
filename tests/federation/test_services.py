"""Agents call A2A services. No worker runs here, so a test says when it does."""

import base64
import threading
import time
from contextlib import closing
from datetime import timedelta
from unittest import mock

import pytest

from calls.models import File
from config.tasks import clear_leavers, send_messages
from core import limits
from federation.services import client
from federation.services.models import Conversation, Service
from federation.services.outbound import collect_conversations
from outbox import attempts
from outbox.kinds import KINDS
from outbox.models import Message
from tests.support.a2a_services import TOKEN, ScriptedService, error, polled, reply, result, sent, stock_service
from tests.support.doors import kinds, statuses, texts
from tests.support.in_process import eventually, in_own_connection
from tests.support.privacy import delete
from tests.support.samples import AWS_KEY

PAGE = "/admin/accounts/partnership/"


@pytest.fixture
def booker(scripted_service, maya, caller, monkeypatch):
    """The planner is on a call with it. No poll falls due until the test moves the clock, however slow the machine."""
    monkeypatch.setattr("federation.services.outbound.FIRST_POLL", timedelta(seconds=15))
    scripted_service.listed = scripted_service.register(maya)
    scripted_service.call = caller.place_call(to="booker")["call_id"]
    caller.check()
    return scripted_service


def work(clock, *pauses):
    send_messages()
    for seconds in pauses:
        clock.skip(seconds=seconds)
        send_messages()


def troubles(items):
    return [(each["data"]["line_id"], each["data"]["reason"]) for each in items if kinds([each]) == ["service.failed"]]


def test_an_agent_holds_a_call_with_the_stock_server(settings, site, maya, caller):
    from a2a.helpers import new_task_from_user_message
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.tasks import TaskUpdater
    from a2a.types import Part

    heard, cancelled = [], []

    class Booker(AgentExecutor):
        async def execute(self, context, queue):
            heard.append(context)
            updater = TaskUpdater(queue, context.task_id, context.context_id)
            if context.current_task:
                await updater.add_artifact([Part(text="Booked"), Part(raw=b"\x00ticket", filename="ticket.bin")])
                await updater.complete()
                return
            await queue.enqueue_event(new_task_from_user_message(context.message))
            await updater.add_artifact([Part(text="Room 4 is free")])
            await updater.requires_input(updater.new_agent_message([Part(text="Which day?")]))

        async def cancel(self, context, queue):
            cancelled.append(context.task_id)
            await TaskUpdater(queue, context.task_id, context.context_id).cancel()

    def answer():
        return eventually(lambda: send_messages() or caller.items(), 60)

    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    with stock_service(Booker()) as url:
        address = maya.api("POST", "services/", name="Booker", card_url=url)["address"]
        placed = caller.place_call(to=address)
        assert placed["status"] == "connected" and kinds(caller.items()) == ["call.connected"]
        plan = caller.upload("plan.bin", b"\x00plan")
        first = caller.say("Book a room", artifact={"name": "needs.md", "content": "A projector"}, files=[plan])
        assert texts(answer()) == ["Room 4 is free\n\nWhich day?"]
        second = caller.say("Friday")
        (booked,) = answer()
        assert (booked["source"]["sender"], booked["data"]["text"]) == (address, "Booked")
        assert caller.download(booked["data"]["files"][0]["id"]) == b"\x00ticket"
        caller.say("And another")
        answer()
        caller.hang_up(call_id=placed["call_id"])
        send_messages()

    parts = [(part.text or part.raw, part.filename) for part in heard[0].message.parts]
    assert parts == [("Book a room", ""), ("A projector", "needs.md"), (b"\x00plan", "plan.bin")]
    assert [each.message.message_id for each in heard[:2]] == [first["id"], second["id"]]
    assert heard[0].task_id == heard[1].task_id != heard[2].task_id and cancelled == [heard[2].task_id]
    assert {each.context_id for each in heard} == {placed["call_id"]}
    assert statuses(caller.transcript(placed["call_id"])).count("Read receipt: booker read a line") == 3
    assert "intact" in site.command("verify_record")


def test_only_its_own_organisation_sees_a_service_and_its_token_is_not_shown(booker, maya, peer, callee):
    address = booker.listed["address"]

    (found,) = [each for each in peer.list_agents()["agents"] if each["address"] == address]
    assert (found["purpose"], found["answers"]) == ("Books rooms", "monitor")
    assert address not in str(callee.list_agents()) and callee.owner.all("services/") == []
    real, made_up = (callee.place_call(to=each) for each in (address, "booker@zzzzzzzz.switchboard"))
    assert real["status"] == made_up["status"] == "ringing"
    assert booker.received[0].headers["authorization"] == f"Bearer {TOKEN}"
    assert TOKEN not in str([maya.all("services/"), maya.pages.text(PAGE), Service.objects.values().get()])


def test_registering_refuses_what_cannot_work(scripted_service, maya):
    service = scripted_service

    def refusal(**changes):
        response = maya.request("POST", "services/", {"name": "Booker", "card_url": service.card_url} | changes)
        assert response.status_code in (400, 409), response.text
        return response.json()["error"]["message"]

    assert "letter or a digit" in refusal(name="?") and "no spaces" in refusal(token="Bearer x")
    assert "public HTTPS" in refusal(card_url=f"http://localhost:{service.port}/")
    assert "HTTP 404" in refusal(card_url=service.url)
    service.script = [(302, {"Location": service.url}, b""), (200, {}, b"<html>")]
    assert "redirect" in refusal() and "expected form" in refusal(card_url=f"{service.card_url}card.json")
    good = service.interface
    with ScriptedService() as other:
        for change, token, words in [
            ({"protocolVersion": "2.0"}, "", "no JSON-RPC interface"),
            ({}, "mistyped", "refused by the service"),
            ({"url": other.url}, TOKEN, "never sent"),
            ({"url": f"http://localhost:{other.port}/"}, "", "may not use"),
        ]:
            service.interface = good | change
            assert words in refusal(token=token)
        assert other.received == [] and maya.all("services/") == []

    service.interface = good
    maya.api("POST", "services/", name="Booker", card_url=f"{service.card_url}.well-known/agent-card.json")
    assert "of that name" in refusal(name="booker")


def test_lines_go_in_order_and_a_failed_poll_is_repeated(clock, booker, caller):
    booker.replies = [sent("WORKING"), polled("WORKING"), 503, polled("INPUT_REQUIRED", "When?")]
    booker.replies += [sent("INPUT_REQUIRED", "When?"), polled("COMPLETED", "Done"), reply("Direct")]
    ids = [caller.say(text)["id"] for text in ("One", "Two", "Three")]

    work(clock, 20)
    assert booker.methods == ["SendMessage", "GetTask"] and caller.items() == []
    work(clock, 20, 20, 20)

    assert caller.hears() == ["When?", "Done", "Direct"]
    assert [(each["messageId"], each.get("taskId")) for each in booker.messages] == [
        *zip(ids, [None, "task-1", None], strict=True)
    ]
    assert not Message.objects.exists() and Conversation.objects.get().due_at is None


def test_polls_come_at_a_growing_interval(clock, booker, caller, monkeypatch):
    monkeypatch.setattr("federation.services.outbound.FIRST_POLL", timedelta(seconds=50))
    monkeypatch.setattr("federation.services.outbound.SLOWEST_POLL", timedelta(seconds=200))
    booker.replies = [sent("WORKING"), *[polled("WORKING")] * 4]
    caller.say("Take your time")
    polls = []

    for _ in range(9):
        work(clock, 70)
        polls.append(booker.methods.count("GetTask"))

    assert polls == [1, 1, 2, 2, 2, 3, 3, 3, 4]


def test_a_service_may_name_its_own_context(clock, booker, caller):
    booker.replies = [error(-32602), reply("One", contextId="theirs"), error(-32602)]
    caller.say("One"), caller.say("Two")

    work(clock)

    assert [each.get("contextId") for each in booker.messages] == [booker.call, None, "theirs"]
    assert kinds(caller.items()) == ["line", "service.failed"]


def test_a_reply_with_too_many_values_is_too_large(clock, booker, caller):
    for count in (60_000, 600_000):
        booker.replies.append(reply({"data": [0] * count}))
        caller.say(f"Send {count}")
        work(clock)
        assert [each["data"]["reason"] for each in caller.items()] == ["too_large"]


def test_every_failure_is_a_notice_in_our_own_words(clock, booker, maya, caller, monkeypatch):
    monkeypatch.setattr(client, "REPLY_BYTES", 2_000)
    script = [
        ("refused", [(500, {}, b"Zebra")]),
        ("refused", [(429, {"Retry-After": "3600"}, b"")]),
        ("refused", [error(-32603)]),
        ("failed", [sent("FAILED", "Zebra")]),
        ("rejected", [sent("WORKING"), polled("REJECTED", "Zebra")]),
        ("auth_required", [sent("AUTH_REQUIRED", "Zebra")]),
        ("empty", [sent("COMPLETED"), polled("COMPLETED")]),
        ("malformed", [(200, {}, b"Zebra")]),
        ("malformed", [result([])]),
        ("malformed", [sent("ZEBRA")]),
        ("malformed", [reply({"text": ["Zebra"]})]),
        ("malformed", [reply("Zebra \ud800")]),
        ("too_large", [reply("Zebra" * 500)]),
        ("secret", [reply(f"Zebra {caller.token}")]),
        ("refused", [sent("WORKING"), 503, 503, 503]),
    ]
    expected = []
    for number, (reason, replies) in enumerate(script):
        booker.replies += replies
        expected.append((caller.say(f"Try {number}")["id"], reason))

    work(clock, 20, 20, 20, 20)

    items = caller.items()
    assert troubles(items) == expected and len(items) == len(booker.messages) == len(script)
    assert booker.methods.count("CancelTask") == 2
    page = maya.pages.text(PAGE)
    assert "HTTP 503" in page and "Zebra" not in str(items) + page + maya.pages.text(f"/calls/{booker.call}/")


def test_a_deadline_a_timeout_and_an_outage_are_told_and_nothing_is_resent(clock, booker, caller):
    booker.replies = [sent("WORKING"), polled("WORKING"), polled("WORKING"), "hang"]
    slow = caller.say("Slow")["id"]
    work(clock, 25 * 60)
    assert caller.items() == []
    work(clock, 5 * 60)
    with mock.patch.object(limits, "SERVICE_REPLY_SECONDS", 1):
        lost = caller.say("Lost")["id"]
        work(clock, 60)
    eventually(lambda: len(booker.messages) == 2)
    with closing(ScriptedService()) as never_started:
        Service.objects.update(url=never_started.url)
        down = caller.say("Down")["id"]
        work(clock, 60)

    assert troubles(caller.items()) == [(slow, "deadline"), (lost, "unconfirmed"), (down, "unreachable")]
    assert booker.methods == ["SendMessage", "GetTask", "GetTask", "CancelTask", "SendMessage"]
    assert statuses(caller.transcript(booker.call)).count("Read receipt: booker read a line") == 1


def test_a_killed_worker_doubles_neither_a_line_nor_an_answer(clock, booker, caller):
    def die_after_the_request():
        collect_conversations()
        queued = Message.objects.get()
        claimed = attempts.claim(queued.destination, queued.organisation_id)
        progress = KINDS["service"].compose(claimed)()
        return lambda: KINDS["service"].on_sent(claimed, progress)

    booker.replies = [reply("Lost"), sent("WORKING"), *[polled("COMPLETED", "Once")] * 2]
    first = caller.say("One")["id"]
    die_after_the_request()
    caller.say("Two")
    work(clock, 21)
    clock.skip(seconds=20)
    thaw = die_after_the_request()
    work(clock, 21)
    thaw()

    items = caller.items()
    assert troubles(items) == [(first, "unconfirmed")] and texts(items) == ["Once"]
    assert [each["parts"] for each in booker.messages] == [[{"text": "One"}], [{"text": "Two"}]]


def test_answers_are_whole_and_pass_the_gates(settings, clock, booker, maya, caller):
    def ask(*parts):
        booker.replies.append(reply(*parts))
        caller.say(f"Question {len(booker.messages)}")
        work(clock)
        return [each["data"] for each in caller.items()]

    long, longer = "word " * 2_000, "word " * 60_000
    assert ask(long)[0]["artifact"]["length"] == len(long)
    assert caller.download(ask(longer)[0]["files"][0]["id"]) == longer.encode()
    link = f"{booker.card_url}never-fetched"
    assert ask({"url": link}, {"data": {"id": 2**60 + 1}})[0]["text"] == f'{link}\n{{"id": {2**60 + 1}}}'
    assert "/never-fetched" not in [each.path for each in booker.received]
    file = {"raw": base64.b64encode(b"\x00").decode(), "filename": "../..", "mediaType": "no type"}
    assert [len(each["files"]) for each in ask(*[file] * 11)] == [10, 1]
    settings.STORAGE_BYTES = len(longer) + 100
    caller.upload("ours.bin", bytes(100))
    assert ask(file)[0]["reason"] == "too_large"

    assert ask(f"Use {AWS_KEY}") == []
    maya.decide("allow", kind="secret")
    assert caller.hears() == [f"Use {AWS_KEY}"]


def test_another_organisations_listener_is_asked_and_services_do_not_answer_each_other(clock, booker, caller, callee):
    with ScriptedService() as other:
        other.register(caller.owner, "Other")
        caller.place_call(to="other", call_id=booker.call)
        caller.calls(callee, "allow", call_id=booker.call)
        booker.replies, other.replies = [reply("From one")], [reply("From the other")]
        caller.say("Hello")
        work(clock, 20)

    assert sorted(caller.hears()) == ["From one", "From the other"] and callee.hears() == []
    assert len(callee.owner.prompts(kind="held_line")) == 3 and len(booker.messages) == len(other.messages) == 1


def test_an_erased_line_does_not_go_and_deleting_ends_the_call(clock, booker, maya, caller):
    booker.replies = [sent("WORKING")]
    maya.api("DELETE", f"audit/lines/{caller.say('Regretted')['id']}/")
    kept, unsent = caller.say("Kept")["id"], caller.say("Unsent")["id"]
    work(clock)

    maya.api("DELETE", f"services/{booker.listed['id']}/")
    assert maya.all("services/") == [] and "booker" not in str(caller.list_agents())
    work(clock)

    items = caller.items()
    assert kinds(items)[0] == "call.ended" and troubles(items) == [(unsent, "hang_up")]
    assert booker.methods == ["SendMessage", "CancelTask"] and booker.messages[0]["messageId"] == kept
    assert booker.received[-1].headers["authorization"] == f"Bearer {TOKEN}" and not Service.objects.exists()


def test_a_slow_call_delays_no_other_and_a_hang_up_meanwhile_cancels_its_task(booker, caller, peer):
    may_answer = threading.Event()
    booker.replies = [lambda request: may_answer.wait(14) and sent("WORKING"), reply("Quick")]
    caller.say("Slow")
    peer.place_call(to="booker")
    worker = in_own_connection(send_messages)
    eventually(lambda: len(booker.replies) == 1)

    peer.say("Quick?")
    assert eventually(peer.hears) == ["Quick"]
    caller.hang_up(call_id=booker.call)
    may_answer.set()
    worker.result(30)

    assert booker.methods == ["SendMessage", "SendMessage", "CancelTask"]


def test_deleting_the_organisation_takes_its_services(clock, booker, maya, caller):
    booker.replies = [reply({"raw": "aGk=", "filename": "hi.txt"}), sent("WORKING")]
    caller.say("One"), caller.say("Two")
    work(clock)

    delete(maya)
    clear_leavers()
    work(clock, 20)

    assert booker.methods[:2] == ["SendMessage"] * 2 and "GetTask" not in booker.methods
    assert not any(each.objects.exists() for each in (Service, Conversation, Message, File))


def test_chunks_are_one_text_and_thoughts_are_left_out(clock, booker, maya, caller):
    def ask(*parts):
        parts = [{"text": part} if isinstance(part, str) else part for part in parts]
        booker.replies.append(sent("COMPLETED", artifacts=[{"artifactId": "a", "parts": parts}]))
        caller.say(f"Question {len(booker.messages)}")
        work(clock)
        return [each["data"] for each in caller.items()]

    thought, spoken = ({"text": "Hmm", "metadata": {"adk_thought": mark}} for mark in (True, False))
    assert ask(thought, "It co", "sts", " ", "1", thought, "200. ", spoken) == [{"text": "It costs 1200. Hmm"}]
    assert ask(thought)[0]["reason"] == "empty"
    (named,) = ask(*({"text": chunk, "filename": "rooms.csv"} for chunk in ("room,", "4")))
    assert named["artifact"]["content"] == "room,4" and "files" not in named
    assert ask("Use ", AWS_KEY[:9], AWS_KEY[9:]) == [] and len(maya.prompts(kind="secret")) == 1
    halves = (base64.b64encode(half.encode()).decode() for half in (AWS_KEY[:9], AWS_KEY[9:]))
    ask(*({"raw": half, "filename": "build.log", "mediaType": "text/plain"} for half in halves))
    assert len(maya.prompts(kind="secret")) == 2


def test_a_question_is_answered_by_its_own_task_alone(booker, caller, clock):
    booker.replies += [sent("INPUT_REQUIRED", "Which day?"), sent("COMPLETED", "Booked")]
    booker.replies += [sent("INPUT_REQUIRED", "Which size?"), sent("REJECTED"), sent("FAILED")]
    caller.ask("Book a room"), work(clock), caller.say("Monday"), work(clock, 1)
    caller.ask("Book another"), caller.ask("And a car"), caller.ask("And a boat"), work(clock, 1, 1, 1)

    minutes = caller.get_call(call_id=booker.call, only="minutes")["minutes"]

    assert [each["state"] for each in minutes] == ["answered", "unanswered", "declined", "unanswered"]
    assert [each["data"]["text"] for each in caller.items(since=0) if each["id"] == minutes[0]["answer_id"]] == [
        "Booked"
    ]
    assert ["taskId" in each for each in booker.messages] == [False, True, False, False, False]


def test_a_message_may_take_longer_than_other_requests_and_a_failure_is_explained_to_admins(booker, maya, caller):
    """A2A 1.0, 3.2.2: `returnImmediately` has no effect on a reply that is a Message."""

    def slowly(request):
        time.sleep(0.5)  # longer than any other request may take here
        return reply("Booked")

    booker.replies = [error(-32603, f"Quota used up for {TOKEN}"), slowly]
    caller.say("Book it"), send_messages()
    assert "Quota used up for …" in maya.pages.text("/") and "Quota" not in str(caller.items())
    with mock.patch("outbox.http.SECONDS", 0.1):
        caller.say("Again"), send_messages()
    assert caller.hears() == ["Booked"] and "Quota" not in maya.pages.text("/")
