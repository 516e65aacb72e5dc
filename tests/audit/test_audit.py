"""What auditors read, and the seals on it."""

import csv
import io
import json

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from tests.support.record import exported, found

SECRET = "postgres://app:hunter2@db/app"


def test_a_line_carries_the_guidance_then_in_force_and_who_released_it(caller, callee, maya, omar, auditor):
    maya.set(caller, guidance="Be careful."), omar.set(callee, guidance="Their guidance")
    callee.calls(caller, "allow")
    caller.say(SECRET), maya.decide("allow")
    maya.set(caller, guidance="Be bold.")
    caller.say("Second"), callee.say("Incoming"), maya.decide("allow")

    first, second, incoming = auditor.all("audit/lines/")

    assert (first["guidance"], first["guidance_version"], first["released_by"]) == ("Be careful.", 1, maya.email)
    assert (second["guidance"], second["recipients"][0]["status"]) == ("Be bold.", "delivered")
    assert (incoming["guidance"], incoming["recipients"][0]["released_by"]) == (None, maya.email)
    assert [each["text"] for each in auditor.get("audit/agents/planner/")["guidance_versions"]] == [
        "Be careful.",
        "Be bold.",
    ]
    assert "Be<del> careful</del><ins> bold</ins>." in auditor.pages.text("/audit/agents/planner/")


def test_the_record_leaves_out_held_secrets_undelivered_incoming_lines_and_the_other_sides_decisions(
    caller, callee, maya, omar, auditor
):
    call = callee.calls(caller, "allow")
    callee.say("Zebra held"), callee.say("Zebra dropped"), maya.decide("deny", text="Zebra dropped")
    callee.say("Fine"), maya.decide("deny", text="Zebra held"), maya.decide("allow")
    line = caller.say(SECRET, artifact={"name": "Zebra", "content": "Zebra"})["id"]

    seen = [
        auditor.request("GET", route).text
        for route in ("audit/lines/", "audit/lines.csv", "audit/events/", f"audit/lines/{line}/artifact/")
    ]
    seen += [
        auditor.pages.get(f"/audit/calls/{call}/{rest}").text
        for rest in ("", f"?artifact={line}", f"artifacts/{line}/")
    ]

    assert not any(word in text for text in seen for word in ("Zebra", "hunter2"))
    assert found(auditor, "q=hunter2") == []
    assert maya.email not in json.dumps(omar.all("audit/lines/") + omar.all("audit/events/"))


def test_a_dropped_line_says_whether_an_outsider_was_shown_it_and_no_more(caller, callee, maya, omar, auditor):
    call = caller.calls(callee, "allow", title="Launch")
    caller.say("Reviewed"), omar.decide("allow")
    caller.say("Dropped"), omar.decide("deny", note="Zebra")
    caller.say(SECRET), maya.decide("deny")

    rows, table = auditor.all("audit/lines/"), exported(auditor, "audit/lines.csv")
    pages = [auditor.pages.text(path) for path in ("/audit/lines/", f"/audit/calls/{call}/")]

    assert [(row["recipients"][0]["status"], row["recipients"][0]["shown_to_owner"]) for row in rows] == [
        ("delivered", True),
        ("undelivered", True),
        ("undelivered", False),
    ]
    assert list(table[0])[10:15] == ["released_by", "shown_for_review_to", "call_title", "person", "private"]
    assert [row["shown_for_review_to"] for row in table] == ["", callee.address, ""]
    assert table[1]["recipients"] == f"{callee.address} (undelivered)"
    assert {row["call_title"] for row in rows + table} == {"Launch"}
    assert [page.count("shown to its owner for review") for page in pages] == [1, 1]
    assert not any(word in text for text in [*pages, json.dumps(rows + table)] for word in ("Zebra", omar.email))


def test_titles_that_we_gave_or_were_shown_are_listed_though_no_call_followed(
    caller, callee, third, maya, omar, priya, auditor, monkeypatch
):
    monkeypatch.setattr("web.audit.titles.CALLS_AT_ONCE", 2)
    caller.ring(callee, title="=Layoffs <b>"), omar.decide("deny")
    caller.place_call(to="nobody@aaaaaaaa.switchboard", title="To nobody")
    third.ring(caller, title="An offer"), maya.decide("deny")
    callee.ring(third, title="Not ours")
    maya.block(third), priya.agent("other").ring(caller, title="Never shown")

    rows = auditor.all("audit/titles/")

    assert [(row["title"], row["given_by"], row["rung"], row["shown_to"]) for row in rows] == [
        ("=Layoffs <b>", caller.address, [callee.address], [maya.email]),
        ("To nobody", caller.address, ["nobody@aaaaaaaa.switchboard"], [maya.email]),
        ("An offer", None, [], [maya.email]),
    ]
    assert [json.loads(line) for line in auditor.request("GET", "audit/titles.jsonl").text.splitlines()] == rows
    assert [row["title"] for row in exported(auditor, "audit/titles.csv")] == ["'=Layoffs <b>", "To nobody", "An offer"]
    assert "=Layoffs &lt;b&gt;" in auditor.pages.text("/audit/titles/")
    assert "An offer" in auditor.pages.text("/audit/titles.csv")


def test_filters(caller, peer, callee, third, auditor, clock):
    clock.traveller.move_to("2031-01-15T12:00:00Z")
    calls = {chat: caller.calls(chat) for chat in (peer, callee, third)}
    caller.say("Inside", to="tester"), caller.say("Café out", to="builder"), callee.say("In")
    clock.traveller.move_to("2031-02-01T00:00:01Z")
    caller.say("February", to="designer")

    assert found(auditor, "external=true&direction=out&after=2031-01-01&before=2031-02-01") == ["Café out"]
    assert found(auditor, "after=2031-02-01T01:00:00+01:00") == found(auditor, f"call={calls[third]}") == ["February"]
    assert found(auditor, "external=False") == found(auditor, "agent=tester") == ["Inside"]
    assert found(auditor, f"outsider={callee.address}") == found(auditor, "agent=builder") == ["Café out", "In"]
    assert found(auditor, "q=CAFÉ") == ["Café out"]
    assert "3 with outsiders" in auditor.pages.text("/audit/") and "15 Jan: 1 inside, 2 with" in auditor.pages.text(
        "/audit/"
    )


@pytest.mark.parametrize(
    "query",
    [
        "after=01/02/2031",
        "before=2031-13-01",
        "after=0001-01-01T00:00%2B01:00",
        "external=maybe",
        "sender=a",
    ],
)
def test_an_unreadable_filter_names_itself(auditor, query):
    for route in ("audit/lines/", "audit/lines.csv"):
        response = auditor.request("GET", f"{route}?{query}")
        assert (response.status_code, response.json()["error"]["argument"]) == (400, query.partition("=")[0])
    assert auditor.pages.get(f"/audit/lines/?{query}").status_code == 400


def test_exports_hold_every_line_and_no_formula(caller, call, auditor, monkeypatch):
    monkeypatch.setattr("web.audit.rows.IDS_AT_ONCE", 4), monkeypatch.setattr("web.audit.rows.LINES_AT_ONCE", 3)
    risky, plain = ["=1+1", " @SUM(A1)", "-2", "\t+3"], ['Zoé said "hi",\nthen left', "a\u2028b"]
    for text in risky + plain:
        caller.say(text)

    as_csv, as_lines = (auditor.request("GET", f"audit/lines.{kind}").content for kind in ("csv", "jsonl"))

    assert as_csv.startswith(b"\xef\xbb\xbf")
    rows = csv.DictReader(io.StringIO(as_csv.decode("utf-8-sig"), newline=""))
    assert [row["text"] for row in rows] == [f"'{text}" for text in risky] + plain
    assert [json.loads(line) for line in as_lines.splitlines()] == auditor.all("audit/lines/")


def test_events_have_an_actor_and_include_each_read_and_export(caller, callee, maya, auditor):
    callee.calls(caller), maya.set(caller, guidance="New"), maya.api("POST", "agents/planner/reconnect/")
    (
        auditor.get("audit/agents/planner/"),
        auditor.pages.text("/audit/lines/?q=x"),
        auditor.request("GET", "audit/lines.csv"),
    )

    events = [(event["kind"], event["actor"]) for event in auditor.all("audit/events/")]

    assert events[:4] == [
        (kind, auditor.email) for kind in ("audit.read", "audit.exported", "audit.read", "audit.read")
    ]
    assert {
        (kind, maya.email) for kind in ("prompt.decided", "guidance.edited", "agent.reconnected", "app.added")
    } <= set(events)


def test_a_member_cannot_open_the_audit_pages(noor, caller, call):
    for path in ("", "lines/", "lines.csv", "calls/", f"calls/{call}/", "agents/", "agents/planner/", "events/"):
        assert noor.pages.get(f"/audit/{path}").status_code == 403
    assert {noor.pages.get(f"/audit/{path}").status_code for path in ("titles/", "titles.csv")} == {403}


def verify():
    output = io.StringIO()
    try:
        call_command("verify_record", stdout=output)
    except CommandError:
        return output.getvalue()
    return None


LINE = "(SELECT id FROM calls_line WHERE text = '{}')"
EVENT = "kind = 'guidance.edited'"


@pytest.mark.parametrize(
    "statements, place",
    [
        ("UPDATE calls_line SET text = 'Edited' WHERE text = 'Two'", "line {Two} (delivery 2) was edited or moved"),
        ("UPDATE calls_line SET guidance_version = 0 WHERE text = 'One'", "line {One} (delivery 1) was edited"),
        ("UPDATE calls_artifact SET content = 'Edited'", "line {Three} (delivery 3) was edited"),
        ("DELETE FROM calls_artifact", "line {Three} (delivery 3) was edited"),
        (
            f"DELETE FROM calls_delivery WHERE line_id = {LINE.format('Two')}",
            "delivery 2 was removed, before line {Three}",
        ),
        ("DELETE FROM calls_delivery WHERE link = 3", "delivery 3 was removed, at the end"),
        (
            "DELETE FROM calls_delivery WHERE link = 3; UPDATE calls_call SET chain_length = 2",
            "Call {call}: its end was cut off",
        ),
        (
            "DELETE FROM calls_delivery; UPDATE calls_call SET chain_length = 0, chain_head = ''",
            "Call {call}: its end was cut off",
        ),
        ("UPDATE calls_delivery SET link = NULL WHERE link = 3", "line {Three} is marked as delivered"),
        (
            "UPDATE calls_delivery SET link = 9 WHERE link = 1; UPDATE calls_delivery SET link = 1 WHERE link = 2; "
            "UPDATE calls_delivery SET link = 2 WHERE link = 9",
            "line {Two} (delivery 1) was edited or moved",
        ),
        ("UPDATE calls_call SET public_id = 'another'", "Call {call}: the whole call was removed"),
        (f"UPDATE accounts_event SET actor = 'someone' WHERE {EVENT}", "(guidance.edited) was edited or moved"),
        (f"DELETE FROM accounts_event WHERE {EVENT}", "was removed, before event"),
        ("DELETE FROM calls_party", "Call {call}: its speaker planner@"),
        ("UPDATE agents_guidance SET text = 'Edited'", "version 1 was edited or removed"),
    ],
)
def test_tampering_in_sql_is_found_and_placed(caller, callee, maya, statements, place):
    maya.set(caller, guidance="Be careful.")
    call = caller.calls(callee)
    said = {text: caller.say(text)["id"] for text in ("One", "Two")}
    said["Three"] = caller.say("Three", artifact={"name": "a", "content": "b"})["id"]
    assert verify() is None and "The record is intact" in maya.pages.submit("/audit/").text

    with connection.cursor() as cursor:
        for statement in statements.split("; "):
            cursor.execute(statement)

    assert place.format(call=call, **said) in verify()
    assert place.format(call=call, **said) in maya.pages.submit("/audit/").text
