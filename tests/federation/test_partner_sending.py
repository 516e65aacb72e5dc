"""Nothing that goes wrong with one line or one attempt leaves a call with a partner stuck, or ends it."""

import json

from django.db import OperationalError

from config.tasks import send_messages
from core import limits
from federation.partners import outbound, schemas
from privacy.retention import enforce_retention
from tests.support.peers import line, settle


def events_heard(peer):
    """Held to the shapes that a real server would accept."""
    batches = [schemas.read_request(each) for each in peer.heard if each["op"] == "events"]
    return [event for batch in batches for event in batch.events]


def fail(*_, **__):
    raise OperationalError


def test_a_failing_database_asks_a_partner_to_try_again(zebra, caller, monkeypatch):
    monkeypatch.setattr("a2a_gateway.partners.receive_events", fail)

    assert zebra.ask(zebra.batch("a" * 16, zebra.ringing(caller.address))) == "UNAVAILABLE"


def test_events_still_leave_after_a_reply_could_not_be_recorded(clock, zebra, caller, monkeypatch):
    zebra.calls(caller)
    zebra.answer = 503
    said = [caller.say(f"Line {n}")["id"] for n in range(schemas.EVENTS_AT_ONCE + 1)]
    settle()
    zebra.answer = zebra.acknowledge

    with monkeypatch.context() as patched:
        patched.setattr(outbound, "acknowledge", fail)
        clock.skip(seconds=2), send_messages()
    clock.skip(seconds=20), send_messages()

    assert list(dict.fromkeys(each.line for each in events_heard(zebra) if each.type == "line")) == said


def test_a_line_that_cannot_cross_is_given_up_and_the_call_goes_on(clock, maya, zebra, caller):
    def refuse_files(request):
        if b'"op": "file"' in request.body:
            return 200, {}, json.dumps({"error": {"data": [{"reason": "TOO_LARGE"}]}}).encode()
        return zebra.acknowledge(request)

    zebra.calls(caller)
    zebra.answer = refuse_files
    grown = caller.say("postgres://maya:kT9x2LqW@db.acme.dev/a ".ljust(limits.TEXT, "."))["id"]
    maya.decide("redact", kind="secret")
    with_file = caller.say("Attached", files=[caller.upload("a.txt", b"A")])["id"]
    caller.say("Next"), settle()
    clock.skip(seconds=2), send_messages()

    told = [item["data"] for item in caller.items() if item["source"]["kind"] == "line.undelivered"]
    assert [(each["line_id"], each["reason"]) for each in told] == [(grown, "refused"), (with_file, "refused")]
    assert [each.type for each in events_heard(zebra)] == ["answer", "nothing", "nothing", "line"]


def test_a_held_line_that_is_erased_is_denied_to_its_speaker(clock, maya, zebra, caller):
    call = zebra.ring(caller.address)
    maya.decide("allow", kind="ring"), settle()
    zebra.tell(call, held := line())

    maya.api("PATCH", "organisation/", retention_days=1)
    clock.skip(days=2), enforce_retention(), settle()

    outcome = events_heard(zebra)[-1]
    assert (outcome.line, outcome.status, outcome.reason) == (held["line"], "undelivered", "denied")


def test_what_an_older_partner_lacks_is_refused_and_the_call_goes_on(zebra, caller):
    zebra.calls(caller)
    said = caller.say("Hello")["id"]

    for newer in ({"kind": "question"}, {"kind": "task", "due": "2031-01-31"}, {"about": said}):
        assert caller.refused("talk", text="Newer", **newer)["code"] == "not_supported"
    assert caller.say("Ship", kind="task")["status"] == "held"
