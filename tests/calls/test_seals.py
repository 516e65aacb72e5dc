"""What the seals cover, and how a change is reported."""

import re

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from accounts.keyring import KeyringLost
from accounts.models import Event, Key, Organisation
from calls.models import Artifact, Delivery, Line
from core.keys import keyring
from tests.support.record import findings, new_seal_key, on_page, run


@pytest.fixture
def record(caller, callee, maya, noor):
    maya.set(caller, guidance="First"), maya.set(caller, guidance="Second")
    call = caller.calls(callee, title="Plans")
    said = {"one": caller.say("One")["id"], "two": caller.say("Two", artifact={"name": "a", "content": "b"})["id"]}
    assert findings(maya) == []
    return {"call": call, "agent": caller.address, **said}


PLANNER = "(SELECT id FROM agents_agent WHERE name = 'planner')"
NOOR = "(SELECT id FROM accounts_person WHERE name = 'Noor Haddad')"
COPIED = (
    "call_id, at, kind, speaker_id, sender, gate, guidance_version, fingerprint, artifact_name, artifact_media_type, "
    "artifact_length, in_minutes, is_indexed, text"
)
AGENT, CALL, EVENT = "/audit/agents/planner/", "/audit/calls/{call}/", "/audit/events/?link="
CHANGES = [
    ("UPDATE agents_guidance SET at = '2020-01-01 00:00:00' WHERE version = 2", "2 was given another date", AGENT),
    (
        f"INSERT INTO agents_guidance (agent_id, version, text, at) VALUES ({PLANNER}, 3, 'x', '2020-01-01 00:00:00'); "
        "UPDATE agents_agent SET guidance_version = 3 WHERE name = 'planner'",
        "Guidance of {agent}: version 3 was inserted",
        AGENT,
    ),
    (
        f"INSERT INTO agents_guidance (agent_id, version, text, at) VALUES ({PLANNER}, 0, 'x', '2020-01-01 00:00:00')",
        "version 0 was inserted",
        AGENT,
    ),
    ("DELETE FROM agents_guidance WHERE version = 1", "version 1 was edited or removed", AGENT),
    (
        "DELETE FROM agents_guidance WHERE version = 2; "
        "UPDATE agents_agent SET guidance_version = 1 WHERE name = 'planner'",
        "version 2 was edited or removed",
        AGENT,
    ),
    ("UPDATE agents_agent SET guidance_version = 1 WHERE name = 'planner'", "version 1 is in force, but", AGENT),
    (
        f"UPDATE agents_agent SET owner_id = {NOOR} WHERE name = 'planner'; UPDATE agents_app SET owner_id = {NOOR}",
        "Agent {agent}: its owner was changed",
        AGENT,
    ),
    ("UPDATE calls_call SET title = 'Other'", "Call {call}: its title, host or date was edited", CALL),
    ("UPDATE calls_call SET title = 'Other'; DELETE FROM calls_titleseal", "the seal on its title was removed", CALL),
    (
        f"INSERT INTO calls_line (public_id, {COPIED}) SELECT 'forged', {COPIED} FROM calls_line WHERE text = 'One'",
        "line forged has no delivery",
        CALL + "?at=forged#forged",
    ),
    (
        "UPDATE calls_delivery SET seal_version = 1 WHERE link = 1",
        "{one} (delivery 1) was edited",
        CALL + "?at={one}#{one}",
    ),
    ("UPDATE calls_delivery SET seal_version = 1, seal_key = 0 WHERE link = 2", "an older kind of seal", CALL),
    ("UPDATE calls_delivery SET seal_key = 7 WHERE link = 1", "{one} (delivery 1) was edited", CALL),
    ("UPDATE accounts_event SET facts = '{}' WHERE kind = 'call.placed'", "(call.placed) was edited", EVENT),
]


def test_each_change_is_named_once_and_linked(record, maya, monkeypatch):
    from web.audit.overview import check_record

    monkeypatch.setattr("calls.verification.reading.ROWS_AT_ONCE", 2)
    monkeypatch.setattr("calls.verification.reading.TEXTS_AT_ONCE", 1)
    organisation, links = Organisation.objects.get(code=maya.code), set()
    assert findings(maya) == []

    for statements, words, link in CHANGES:
        with transaction.atomic():
            run(statements)
            found = check_record(organisation)["findings"]
            transaction.set_rollback(True)
        assert len(found) == 1, (statements, found)
        assert words.format(**record) in found[0][0] and found[0][1].startswith(link.format(**record))
        links.add(found[0][1])

    assert {maya.pages.get(link).status_code for link in links} == {200}


@pytest.mark.parametrize(
    "rows, column, words",
    [
        ("calls_line", "at", "line {one} (delivery 1) has an impossible date"),
        ("calls_delivery", "settled_at", "line {two} (delivery 2) has an impossible date"),
        ("calls_call", "created_at", "Call {call}: it has an impossible date"),
        ("accounts_event", "at", "(guidance.edited) has an impossible date"),
        ("agents_guidance", "at", "version 1 has an impossible date"),
    ],
)
def test_an_impossible_date_is_a_finding(record, maya, rows, column, words):
    for date in ["2026-13-45 00:00:00", "soon"] if connection.vendor == "sqlite" else ["20260-01-01", "infinity"]:
        run(f"UPDATE {rows} SET {column} = '{date}'")

        links = [url for text, url in on_page(maya).items() if words.format(**record) in text]

        assert links and maya.pages.get(links[0]).status_code in (200, 409)


def test_findings_past_fifty_are_counted(caller, call, maya):
    for number in range(53):
        caller.say(f"Line {number}")
    run("UPDATE calls_line SET text = 'Edited' WHERE kind = 'line'")

    page = maya.pages.submit("/audit/").text

    assert "changed in 53 places" in page and "Only the first 50" in page and len(on_page(maya)) == 50


def test_lines_and_events_are_read_in_limited_batches(record, maya):
    with CaptureQueriesContext(connection) as queries:
        findings(maya)

    large = [each["sql"] for each in queries if re.search('FROM "(calls_(line|delivery)|accounts_event)"', each["sql"])]
    assert large and all(re.search(r"LIMIT \d+$", sql) for sql in large)


def test_the_seal_does_not_need_the_content(record, maya):
    line, event = (
        Line.objects.filter(public_id=record["two"]),
        Event.objects.filter(kind="person.joined").earliest("id"),
    )
    Artifact.objects.all().delete()
    line.update(text="", artifact_name="", artifact_media_type="", artifact_length=0)
    Delivery.objects.filter(line__in=line).update(salt="")
    Event.objects.filter(id=event.id).update(actor="", subject="", details={}, salt="")

    assert findings(maya) == [
        f"Events of {maya.code}: event 1 (person.joined) has lost its content, though its seal holds.",
        f"Call {record['call']}: line {record['two']} (delivery 2) has lost its content, though its seal holds.",
    ]
    line.update(guidance_version=1)
    assert "(delivery 2) was edited or moved" in findings(maya)[1]


def test_equal_lines_have_different_digests(caller, call):
    caller.say("Same", key="a"), caller.say("Same", key="b")

    assert len(set(Delivery.objects.values_list("content_digest", flat=True))) == 2


def test_a_chain_goes_on_under_each_new_seal_key(caller, callee, call, maya):
    for text in ("One", "Two"):
        new_seal_key(), keyring.load()
        assert findings(maya) == []
        caller.say(text)

    assert list(Delivery.objects.order_by("link").values_list("seal_key", flat=True)) == [2, 3]
    assert findings(maya) == []


def test_a_server_that_lacks_the_newest_key_asks_for_a_restart_and_accuses_nobody(caller, call, maya, monkeypatch):
    before = keyring.load()
    new_seal_key(), keyring.load(), caller.say("One")
    with monkeypatch.context() as before_the_renewal:
        before_the_renewal.setattr(keyring, "read", lambda: before)
        keyring.load()

    response = maya.pages.submit("/audit/")
    keyring.load()

    assert response.status_code == 409 and "Restart it" in response.text


def test_a_keyring_that_lost_keys_is_never_made_afresh(maya):
    Key.objects.filter(purpose="seal").update(wrapped=Key.objects.get(purpose="line").wrapped)
    with pytest.raises(KeyringLost):
        keyring.load()

    Key.objects.all().delete()
    with pytest.raises(KeyringLost):
        keyring.load()
    assert not Key.objects.exists()
