"""Names in Audit, and events as a person reads, filters and exports them."""

import ast
import json
import re
from pathlib import Path

import pytest

from accounts.models import Event
from switchboard_operator.models import PromptKind
from tests.support.record import exported, found
from web.audit.events import TOPICS
from web.audit.sentences import DECISIONS, SENTENCES

SOURCES = ["accounts", "agents", "calls", "config", "federation", "integrations", "mcp_gateway", "membership"]
SOURCES += ["operator", "privacy", "projects", "web"]


def kinds_in_the_source():
    """Every string shaped like a kind, in a module that records events. Some kinds get there through a variable."""
    for path in (path for folder in SOURCES for path in (Path(__file__).parents[2] / folder).rglob("*.py")):
        if re.search(
            r"\b(record|record_act|record_event|record_outcome|record_partner_event|admit_auditor)\(",
            source := path.read_text(),
        ):
            nodes = list(ast.walk(ast.parse(source)))
            lookups = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "source"]
            texts = (str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in lookups)
            yield from (text for text in texts if re.fullmatch(r"[a-z_]+\.(?!html$|txt$|md$)[a-z_]+", text))


def test_every_kind_of_event_has_a_sentence_and_a_topic():
    topics = tuple(start for topic, (_, starts) in TOPICS.items() if topic != "changes" for start in starts)

    assert set(kinds_in_the_source()) - {"webhook.test"} == set(SENTENCES)  # that one is only sent to a webhook
    assert {(kind, decision) for kind in PromptKind.values for decision in ("allow", "deny")} <= set(DECISIONS)
    assert [kind for kind in SENTENCES if not kind.startswith(topics)] == []


def sentences(auditor, query=""):
    return [event["text"] for event in auditor.all(f"audit/events/?{query}")]


def test_events_are_read_filtered_and_exported(caller, peer, callee, maya, noor, omar, auditor, clock, monkeypatch):
    monkeypatch.setattr("web.audit.events.EVENTS_AT_ONCE", 3)
    clock.traveller.move_to("2031-01-15T12:00:00Z")
    call = callee.calls(caller, "allow")
    callee.say("Hello"), maya.decide("deny"), noor.set(name="=Noémie <b>")
    clock.traveller.move_to("2031-02-02T12:00:00Z")
    maya.set(caller, listed=False, always_on=True), caller.hang_up(call_id=call)
    ours, theirs = "planner (Maya Lindqvist)", f"{callee.address} (Omar Diallo, Borealis)"
    decisions = [
        f"Maya Lindqvist kept a line from {theirs} from reaching {ours}.",
        f"Maya Lindqvist answered a ring from {theirs} for {ours}, to review each line.",
    ]
    february = [f"{ours} hung up.", f"Maya Lindqvist changed the settings of {ours}."]

    assert sentences(auditor, "after=2031-01-01&before=2031-02-01") == decisions
    assert sentences(auditor, "subject=borealis") == sentences(auditor, f"subject={callee.address}") == decisions
    assert sentences(auditor, "q=omar+answered") == decisions[1:]
    assert sentences(auditor, "after=2031-02-01&person=LINDQVIST") == february
    assert sentences(auditor, "after=2031-02-01&topic=changes") == february
    assert sentences(auditor, "person=noemie&topic=people") == ["=Noémie <b> joined, with the role Member."]
    assert sentences(auditor, "after=2031-02-01&person=Planner") == february[:1]
    assert sentences(auditor, "person=omar") == []

    page = auditor.pages.text("/audit/events/?topic=changes")
    assert all(words in page for words in [*decisions, "Sunday 2 February 2031", "Listed: <bdi>No", "&lt;b&gt; joined"])
    assert f"/audit/calls/{call}/" in page and "/audit/events.csv?topic=changes" in page
    assert "Show newer events too" in auditor.pages.text("/audit/events/?link=3")

    rows, table = auditor.all("audit/events/?topic=changes")[::-1], exported(auditor, "audit/events.csv?topic=changes")
    as_lines = auditor.pages.text("/audit/events.jsonl?topic=changes").splitlines()
    assert [(row["id"], row["text"]) for row in map(json.loads, as_lines)] == [(row["id"], row["text"]) for row in rows]
    assert [row["text"] for row in table] == [re.sub("^=", "'=", row["text"]) for row in rows]
    assert theirs in table[-3]["names"] and "always on: Yes" in table[-2]["particulars"]
    assert sentences(auditor)[1:3] == ["Ada exported from Audit: Events."] * 2
    assert not any("?" in text for text in sentences(auditor))


@pytest.mark.parametrize("query", ["after=01/02/2031", "topic=gossip"])
def test_an_unreadable_event_filter_names_itself(auditor, query):
    for route in ("audit/events/", "audit/events.csv"):
        response = auditor.request("GET", f"{route}?{query}")
        assert (response.status_code, response.json()["error"]["argument"]) == (400, query.partition("=")[0])
    assert auditor.pages.get(f"/audit/events/?{query}").status_code == 400


def test_an_edited_event_of_any_kind_can_still_be_read(maya):
    organisation = Event.objects.get(kind="person.joined").organisation
    shapes = [[], {}, {"role": [1], "was": {}, "filters": 1, "leads": 1, "listed": [], "asker": None}]
    edited = [(kind, details) for kind in [*SENTENCES, "%s"] for details in shapes]
    Event.objects.bulk_create(
        Event(organisation=organisation, link=1000 + at, kind=kind, details=details)
        for at, (kind, details) in enumerate(edited)
    )

    assert len(exported(maya, "audit/events.csv")) > len(edited)
    assert "unknown kind, “%s”" in maya.pages.text("/audit/events/")


def test_lines_name_people_and_are_filtered_by_name_or_call(caller, peer, callee, third, maya, omar, auditor):
    omar.set(name="Ömer Diallo")
    call = caller.calls(callee, title="Launch")
    caller.say("Out"), callee.say("In"), caller.calls(third), caller.say("Other", to="designer")
    caller.calls(peer), caller.say("Inside", to="tester"), maya.speak(call, "Private", private=True)

    table, page = exported(auditor, "audit/lines.csv"), auditor.pages.text(f"/audit/lines/?call={call}&q=out")

    assert list(table[0])[16:18] == ["redacted", "sender_owner"]
    assert [list(table[row].values())[17:] for row in (0, 1, 4)] == [
        ["Maya Lindqvist", "Acme", "Ömer Diallo", "Borealis"],
        ["Ömer Diallo", "Borealis", "Maya Lindqvist", "Acme"],
        ["Maya Lindqvist", "Acme", "Maya Lindqvist", "Acme"],
    ]
    for name in ("omer", "Diallo+Ömer", "BOREALIS", omar.code):
        assert found(auditor, f"outsider={name}") == ["Out", "In"]
    assert found(auditor, "outsider=Lindqvist") == []
    assert f"Delivered to {callee.address} (Ömer Diallo, Borealis)." in page
    assert "Only the call “<bdi>Launch</bdi>”" in page and '<a href="/audit/lines/?q=out">Show all calls' in page


def test_a_stranger_is_named_only_once_they_have_been_shown(caller, callee, third, maya, omar, auditor):
    def everything():
        routes = [f"audit/{name}{end}" for name in ("events", "titles") for end in ("/", ".csv")]
        return "".join(auditor.request("GET", route).text + auditor.pages.text(f"/{route}") for route in routes)

    caller.ring(callee, title="Declined"), omar.decide("deny")
    third.ring(caller, title="An offer"), maya.decide("deny")

    assert callee.address in everything() and not re.search("Omar|Borealis", everything())
    assert sentences(auditor, "subject=Borealis") == sentences(auditor, "q=Omar") == []
    assert f"{third.address} (Priya Raman, Cobalt)" in exported(auditor, "audit/titles.csv")[1]["names"]
    assert f"rung by {third.address} (Priya Raman, Cobalt)" in auditor.pages.text("/audit/titles/")
