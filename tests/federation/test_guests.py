"""A2A guests, through their door. The official clients are in outside/test_suites.py."""

import base64
import json
from unittest import mock

import pytest

from accounts.leaving.models import Deletion
from accounts.models import Person
from agents.models import Agent
from calls.models import File, Line, Party
from config.tasks import clear_leavers
from core.hub import hub
from federation.guests import models
from membership.admin_actions import deactivate, off_board
from outbox.models import Message
from switchboard_operator.retirement import suspend_agent
from tests.support.doors import in_background, kinds, statuses, together, tool_call
from tests.support.guests import Guest, answer, file_part, state
from tests.support.in_process import eventually
from tests.support.privacy import delete

SECRET = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEowIBAAKCAQEAq7BFUpkGp3+LQm" * 5 + "\n-----END RSA PRIVATE KEY-----"


@pytest.fixture
def guest(caller):
    return Guest(caller)


@pytest.fixture
def context(guest, caller, maya):
    """A call that is open, with nothing unanswered."""
    task = guest.send("Hello")
    maya.decide("always_allow"), caller.check(), caller.say("Hello"), guest.get(task)
    return task["contextId"]


def waiting(guest, work, *arguments, **options):
    topic = models.Guest.objects.get(public_id=guest.added["id"]).outsider.topic
    before, result = hub.waiting_on(topic), in_background(work, *arguments, **options)
    eventually(lambda: hub.waiting_on(topic) > before or result.done())
    return result


def nothing_is_kept():
    return not (
        models.GuestTask.objects.filter(unsaid__isnull=False) or Line.objects.filter(kind="line") or File.objects.all()
    )


def test_a_guest_rings_is_answered_and_hangs_up(site, guest, caller, maya):
    assert guest.url.endswith("/") and guest.card().json()["supportedInterfaces"][0]["url"] == guest.url
    assert guest.token not in str(maya.all("agents/planner/guests/")) + maya.pages.text("/agents/planner/")
    first, second = guest.send("Is it ready?", wait=True, messageId="one"), guest.send("And the docs?")
    context, inbox = first["contextId"], maya.pages.text("/")
    assert (state(first), second["contextId"], len(maya.prompts()), caller.items()) == ("AUTH_REQUIRED", context, 1, [])
    assert "A2A guest" in inbox and "Helpdesk bot" in inbox and "not verified" not in inbox and "ready?" not in inbox

    maya.decide("always_allow")
    assert guest.states(first, second) == ["WORKING"] * 2
    (its,) = [each for each in caller.list_agents()["agents"] if each["on_a_call_with_you"]]
    assert caller.refused("place_call", to=its["address"])["code"] == "not_supported"
    _, ready, docs = caller.items()
    blocked = waiting(guest, guest.send, "Is it ready?", wait=True, messageId="one")
    caller.answer(ready["id"], "It is"), caller.answer(docs["id"], "They are"), caller.say("Crossed")
    done = blocked.result(30)
    assert (done["id"], state(done), answer(done), answer(guest.get(second))) == (
        first["id"], "COMPLETED", "It is", "They are"
    )  # fmt: skip

    def receipts():
        return statuses(caller.transcript(context)).count("Read receipt: helpdesk-bot read a line")

    page = guest.ask("ListTasks", pageSize=2)
    rest = guest.ask("ListTasks", pageToken=page["nextPageToken"])
    assert [task["id"] for task in rest["tasks"]] == [first["id"]] and receipts() == 2
    assert guest.get(first)["metadata"]["unreadTasks"] == [page["tasks"][0]["id"]]
    assert "Crossed" in map(answer, guest.ask("ListTasks", includeArtifacts=True)["tasks"]) and receipts() == 3
    assert guest.refused_to_send("Other", messageId="one") == (-32602, "key_reused")
    assert guest.refused_to_send("More", taskId=first["id"]) == (-32004, "task_ended")
    assert guest.refused("CancelTask", id=first["id"]) == (-32002, "not_cancelable")

    last = guest.send("Bye")
    assert state(guest.ask("CancelTask", id=context)) == "CANCELED" == state(guest.get(last))
    assert kinds(caller.items())[-1] == "call.ended"
    assert state(guest.send("Again", contextId=context)) == "AUTH_REQUIRED"
    assert guest.send("Is it ready?", messageId="one")["id"] == first["id"]
    assert guest.send("Again")["contextId"] != context
    site.command("verify_record")


def test_a_message_whose_ring_is_not_answered_is_not_kept(guest, caller, maya, clock):
    endings = [
        (lambda task: maya.decide("deny"), "REJECTED"),
        (lambda task: clock.pass_(hours=25), "REJECTED"),
        (lambda task: guest.ask("CancelTask", id=task["id"]), "CANCELED"),
        (lambda task: guest.ask("CancelTask", id=task["contextId"]), "CANCELED"),
    ]
    for end, outcome in endings:
        task = guest.send("Private", file_part("notes.txt", b"Private"))
        assert not nothing_is_kept()
        end(task)
        assert guest.states(task) == [outcome] and nothing_is_kept() and not maya.prompts()

    retries = together(*[lambda: guest.send("Once", file_part("a.txt", b"a"), messageId="same")["id"]] * 3)
    assert len(set(retries)) == File.objects.count() == len(maya.prompts()) == 1
    [guest.send("More") for _ in range(9)]
    assert guest.refused_to_send("Too many") == (-32600, "too_many")
    maya.api("DELETE", guest.route)
    assert nothing_is_kept() and not maya.prompts() and caller.items() == []


def test_a_guests_lines_pass_the_gates(guest, caller, maya, noor, settings):
    allowed = guest.send("One")
    maya.decide("allow")
    dropped, withdrawn, context = guest.send("Two"), guest.send("Three"), allowed["contextId"]
    assert guest.states(allowed) == ["AUTH_REQUIRED"] and caller.hears() == []
    guest.ask("CancelTask", id=withdrawn["id"]), maya.decide("always_allow", text="Two"), maya.decide("deny")
    assert guest.states(allowed, dropped, withdrawn) == ["REJECTED", "WORKING", "CANCELED"]
    assert caller.hears() == ["Two"]

    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    maya.api("POST", "webhooks/", url="http://127.0.0.1/never-sent-to", events=["prompt.opened"])
    queued = Message.objects.count()
    secret = guest.send(f"Use {SECRET}", {"data": {"beside": "it"}}, file_part("key.pem", SECRET.encode()))
    for path in ("/", f"/calls/{context}/"):
        page = maya.pages.text(path)
        assert "helpdesk-bot may be about to send" in page and "A2A guest" in page and "not verified" not in page
    assert Message.objects.count() == queued + 1
    held = maya.all(f"calls/{context}/lines/")[-1]["id"]
    file = Line.objects.get(public_id=held).attached.get().public_id
    for route in (f"files/{file}/", f"calls/{context}/lines/{held}/artifact/"):
        assert [each.request("GET", route).status_code for each in (maya, noor)] == [200, 404]
    assert caller.refused("file", id=file)["code"] == "not_found" and "BEGIN" not in str(caller.transcript(context))
    maya.decide("redact", kind="secret")
    assert guest.states(secret) == ["WORKING"] and "[redacted]" in caller.hears()[0]

    maya.set(hourly_line_budget=1)
    over = [guest.send("Again") for _ in range(2)][-1]
    for path in ("/", f"/calls/{context}/"):
        assert "helpdesk-bot has used its hourly budget" in maya.pages.text(path)
    maya.decide("deny", kind="budget")
    assert guest.states(over) == ["REJECTED"]

    maya.block(guest)
    assert state(guest.send("Blocked")) == "REJECTED"
    caller.hang_up(call_id=context)
    assert guest.states(secret) == ["CANCELED"] and state(guest.send("Ring")) == "AUTH_REQUIRED" and not maya.prompts()


def test_files_and_data_go_both_ways(site, guest, caller, maya, context):
    link = {"url": "https://files.invalid/a.pdf", "filename": "a.pdf"}
    task = guest.send("See", {"data": {"count": 2}}, file_part("../in.bin", b"\0\1"), link)
    (heard,) = [item["data"] for item in caller.items()]
    assert heard["text"] == "See\n\na.pdf: https://files.invalid/a.pdf"
    assert json.loads(heard["artifact"]["content"]) == {"count": 2}
    assert (heard["files"][0]["name"], caller.download(heard["files"][0]["id"])) == ("in.bin", b"\0\1")

    large = b"\0\xff" * 2**20
    files = [caller.upload("large.bin", large), caller.upload("small.bin", b"\0\2")]
    line = caller.answer(
        caller.whoami()["owed"][-1]["id"], "Here", files=files, artifact={"name": "plan.md", "content": "# Plan"}
    )
    _, plan, by_url, inline = guest.get(task)["artifacts"][0]["parts"]
    assert (plan["filename"], plan["text"], base64.b64decode(inline["raw"])) == ("plan.md", "# Plan", b"\0\2")
    assert site.http.get(by_url["url"]).content == large

    maya.api("DELETE", f"audit/lines/{line['id']}/")
    assert guest.get(task)["artifacts"][0]["parts"] == [{"text": "[Erased from the record.]"}]
    assert site.http.get(by_url["url"]).status_code == 404
    maya.api("DELETE", guest.route)
    assert site.http.get(by_url["url"]).status_code == 403


def test_a_wait_is_bounded(guest, context, monkeypatch):
    monkeypatch.setattr("core.limits.WAIT_DEFAULT", 0.1)
    monkeypatch.setattr("core.limits.GUEST_STREAM_SECONDS", 0.1)

    task = guest.send("Anyone?", wait=True)

    assert state(task) == "WORKING"
    assert guest.post("SubscribeToTask", id=task["id"]).text.count("data: ") == 1
    monkeypatch.setattr("core.limits.GUEST_WAITS", 0)
    assert guest.refused_to_send("Not stored", wait=True) == (-32600, "too_many")
    assert state(guest.ask("CancelTask", id=task["id"])) == "CANCELED" and guest.ask("ListTasks")["totalSize"] == 2


def test_a_token_stops_at_once_and_its_call_ends(maya):

    admin = Person.objects.get(email=maya.email)
    endings = [
        lambda chat, guest: [chat.owner.api("DELETE", each.route) for each in guest],
        lambda chat, guest: chat.owner.api("DELETE", f"agents/{chat.name}/"),
        lambda chat, guest: suspend_agent(agent=Agent.objects.get(address=chat.address), by=admin),
        lambda chat, guest: deactivate(person=Person.objects.get(email=chat.owner.email), by=admin),
        lambda chat, guest: off_board(person=Person.objects.get(email=chat.owner.email), by=admin),
    ]
    for end in endings:
        chat = maya.colleague("Noor").agent("desk")
        talking, ringing = Guest(chat), Guest(chat)
        talking.send("Hello"), chat.owner.decide("always_allow"), ringing.send("Hello")
        blocked = waiting(talking, talking.refused_to_send, "Anyone?", wait=True)

        end(chat, [talking, ringing])

        assert blocked.result(30) == (-32600, "unauthorized")
        assert talking.card().status_code == ringing.post("ListTasks").status_code == 401
        assert not Party.objects.filter(left_at=None) and not models.GuestTask.objects.filter(unsaid__isnull=False)


def test_a_token_opens_only_its_own_door_and_tasks(site, guest, caller, context):
    other, (task,) = Guest(caller), guest.ask("ListTasks")["tasks"]
    for method in ("GetTask", "CancelTask", "SubscribeToTask"):
        assert other.refused(method, id=task["id"]) == other.refused(method, id=context) == (-32001, "no_such_task")
    assert other.refused_to_send("Hello", contextId=context) == (-32602, "invalid_argument")
    assert other.ask("ListTasks")["tasks"] == other.ask("ListTasks", contextId=context)["tasks"] == []

    for path in ("/mcp", "/monitor/", "/api/v1/agents/", other.url):
        assert site.http.post(path, json=tool_call("check", {}), headers=guest.headers).status_code == 401, path
    assert "cursor" not in caller.app.call("check", **{"as": guest.token})
    for token in ("", caller.token, caller.owner.api_token):
        guest.headers["authorization"] = f"Bearer {token}"
        assert guest.card().status_code == 401


def test_bad_input_is_refused_in_our_own_words(site, guest, maya, settings, monkeypatch, caplog):
    for name in ("", "x" * 101, "\0"):
        assert maya.request("POST", "agents/planner/guests/", {"name": name}).status_code == 400
    assert maya.pages.submit("/agents/planner/guests/", name="x" * 101).status_code == 400
    for body, code in [(b"{", -32700), (b"[]", -32600), (b"[" * 40 + b"]" * 40, -32600), (b'{"id":"\\ud800"}', -32700)]:
        assert site.http.post(guest.url, content=body, headers=guest.headers).json()["error"]["code"] == code
    assert site.http.post(guest.url, content=b" " * (2**21 + 1), headers=guest.headers).status_code == 413
    assert guest.post("GetTask", id={"a": 1}).json()["error"] == {"code": -32602, "message": mock.ANY}
    assert guest.refused("message/shout") == (-32601, None)
    assert guest.refused("CreateTaskPushNotificationConfig", url="https://push.invalid/")[0] == -32003
    assert guest.refused("ListTasks", pageToken="x") == guest.refused("ListTasks", pageSize=101)
    assert guest.refused_to_send({"data": list(range(6000))}) == (-32600, None)
    for parts in ([], [" "], [{}], ["\0"], [file_part("a", b"a"), file_part("..", b"b")], [file_part("a", b"a")] * 11):
        assert guest.refused_to_send(*parts) == (-32602, "invalid_argument"), parts
    assert guest.refused_to_send("x" * 8001) == (-32602, "too_large")
    assert guest.refused_to_send(f"Mine is {guest.token}") == (-32602, "secret_in_line")
    settings.STORAGE_BYTES = 1
    assert guest.refused_to_send(file_part("a", b"ab")) == (-32602, "too_large")
    assert nothing_is_kept() and not maya.prompts() and guest.token not in caplog.text

    with mock.patch("federation.guests.inbound.prepare", side_effect=KeyError("inner detail")):
        for method in ("SendMessage", "SendStreamingMessage"):
            reply = guest.post(method, **guest.message("Hello"))
            assert reply.json()["error"]["code"] == -32603 and "inner detail" not in reply.text

    settings.RATE_LIMITS = True
    monkeypatch.setattr("core.limits.GUEST_REQUESTS_A_MINUTE", 1)
    limited = [guest.card() for _ in range(2)][-1]
    assert limited.status_code == 429 and int(limited.headers["retry-after"]) > 0


def test_a_guest_on_a_group_call_leaves_with_its_agent(guest, caller, third, maya, priya, context):
    caller.calls(third, "allow", call_id=context)
    task = guest.send("Who knows?")
    priya.decide("deny", kind="held_line"), third.say("Not for you"), caller.check()
    caller.say("Over to you", attention=[third.address])
    assert guest.states(task) == ["WORKING"]
    maya.speak(context, "I do", about=caller.whoami()["owed"][-1]["id"], state="answered")
    assert answer(guest.get(task)) == "I do" and guest.get(task)["artifacts"][0]["metadata"]["person"]

    maya.api("DELETE", "agents/planner/")
    assert "call.ended" in kinds(third.items())


def test_deleting_the_organisation_leaves_nothing_of_its_guests(guest, caller, maya, context):
    guest.send("Said", file_part("a.txt", b"a")), Guest(caller).send("Unsaid", file_part("b.txt", b"b"))

    delete(maya)
    assert guest.card().status_code == 401
    eventually(lambda: clear_leavers() or Deletion.objects.get().stage == "")

    assert nothing_is_kept() and not models.Guest.objects.exists() and not Person.objects.filter(name="Helpdesk bot")


def test_thoughts_are_left_out_and_a_key_across_parts_is_held(guest, context, caller, maya):
    guest.send({"text": "Hmm", "metadata": {"adk_thought": True}}, "One", "Two")
    guest.send("Use AKIAQ7ZP4", "XN2LM5RT3VB now")
    assert caller.hears() == ["One\n\nTwo"]

    maya.decide("redact", kind="secret")
    assert caller.hears() == ["Use [redacted] now"]


def test_other_lines_are_status_messages_and_only_the_answer_completes(caller, maya):
    guest = Guest(caller)
    tasks = [guest.send(text) for text in ("Port?", "Host?", "User?")]
    maya.decide("always_allow")
    port, host, user = (item["id"] for item in caller.items() if item["source"]["kind"] == "line")

    caller.say("Received", about=port, state="accepted"), caller.say("Not mine", about=host, state="declined")
    working, declined = guest.get(tasks[0]), guest.get(tasks[1])
    assert [each["status"]["message"]["parts"][0]["text"] for each in (working, declined)] == ["Received", "Not mine"]
    caller.say("5432")
    assert guest.states(*tasks) == ["WORKING", "REJECTED", "WORKING"]
    caller.answer(port), guest.ask("CancelTask", id=tasks[2]["id"])

    assert answer(guest.get(tasks[0])) == "5432" and caller.whoami()["owed"] == []
    assert caller.items()[0]["data"].items() >= {"about": user, "state": "withdrawn"}.items()


def test_data_keeps_its_values_and_a_data_url_is_a_file(maya, caller):
    """RFC 8259, 6 sets no limit on an integer, and RFC 2397 gives the URL."""
    guest = Guest(caller)
    guest.send({"data": {"id": 2**63 + 1, "count": 3}}, {"url": "data:text/plain;base64,SGk=", "filename": "hi.txt"})
    maya.decide("always_allow")
    line = caller.items()[-1]["data"]
    assert line["artifact"]["content"] == '{"count": 3, "id": 9223372036854775809}'
    assert caller.download(line["files"][0]["id"]) == b"Hi"
    error = guest.post("SendMessage", **guest.message("Cut \ud83d")).json()["error"]
    assert error["code"] == -32602 and "surrogate" in error["message"]


def test_the_card_can_be_cached_and_an_unknown_type_has_its_own_error(caller):
    """The A2A test kit's CARD-CACHE-001 to 003, and JSONRPC-SSE-002."""
    guest = Guest(caller)
    card = guest.card()
    unversioned = guest.http.get(card.url, headers={"authorization": guest.headers["authorization"]})
    assert "url" not in card.json() and unversioned.json()["url"] == guest.url  # which only 0.3 has
    assert "max-age" in card.headers["cache-control"] and "last-modified" in card.headers
    assert guest.http.get(card.url, headers=guest.headers | {"if-none-match": card.headers["etag"]}).status_code == 304
    plain = guest.http.post(guest.url, content="{'a': 1}", headers=guest.headers | {"content-type": "text/plain"})
    assert plain.json()["error"]["code"] == guest.refused_to_send({"hologram": "x"})[0] == -32005
