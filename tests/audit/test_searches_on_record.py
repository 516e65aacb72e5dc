"""The log says that someone searched, and never for what."""

from importlib import import_module

import pytest
from django.apps import apps

from accounts.events import record_act
from accounts.models import Person
from config.tasks import apply_retention, clean_up, clear_leavers
from tests.support.tables import tables_holding
from tests.support.traces import places_holding

PASSPORT = "X4821937"


def filters_logged(admin):
    return [event["details"]["filters"] for event in admin.all("audit/events/") if event["details"].get("filters")]


def search_as_an_earlier_release(admin):
    person = Person.objects.get(email=admin.email)
    record_act(person, "audit.read", "/audit/lines/", filters={"q": PASSPORT, "after": "2026-01-31"})
    import_module("accounts.migrations.0015_kept_names").mark_old_searches(apps, None)


def test_an_erased_line_is_not_left_behind_by_the_searches_that_found_it(maya, caller, peer):
    call = caller.calls(peer)
    line = caller.say(f"Passport {PASSPORT}")["id"]
    assert len(maya.all(f"audit/lines/?q={PASSPORT}&agent=planner&call={call}&after=2026-01-31&direction=out")) == 1
    for name in ("q", "person", "subject", "outsider", "agent", "call", "after", "page", PASSPORT):
        maya.request("GET", f"audit/lines.csv?{name}={PASSPORT}")
        maya.pages.get(f"/audit/events/?{name}={PASSPORT}")
    maya.pages.get(f"/audit/calls/?q={PASSPORT}")

    maya.api("DELETE", f"audit/lines/{line}/")

    assert places_holding(PASSPORT) == set()
    kept = {"agent": "planner", "call": call, "after": "2026-01-31", "direction": "out"}
    assert filters_logged(maya)[-1] == {"q": "[not kept]", **kept}


def test_the_filters_of_a_read_are_worded_as_its_form_words_them(maya):
    maya.get(f"audit/lines/?q={PASSPORT}&direction=out")

    (read,) = [event for event in maya.all("audit/events/") if event["details"].get("filters")]
    assert {each["label"]: each["value"] for each in read["particulars"]} == {
        "Said by": "Our Agents",
        "Words": "[not kept]",
    }


def test_a_read_names_the_artifact_that_was_opened(maya, caller, peer):
    call = caller.calls(peer)
    line = caller.say("Attached", artifact={"name": "plan.md", "content": "# The plan"})["id"]
    maya.pages.text(f"/audit/calls/{call}/?artifact={line}")

    (read,) = [event for event in maya.all("audit/events/") if event["details"].get("filters")]
    assert {"label": "Artifact", "value": line} in read["particulars"]


@pytest.mark.parametrize("by", ["admin", "retention"])
def test_an_earlier_releases_searches_stay_until_something_is_erased(site, clock, maya, caller, peer, by):
    caller.calls(peer)
    line = caller.say(f"Passport {PASSPORT}")["id"]
    search_as_an_earlier_release(maya), clean_up(), clear_leavers()
    assert filters_logged(maya)[-1]["q"] == PASSPORT

    if by == "admin":
        maya.api("DELETE", f"audit/lines/{line}/")
    else:
        maya.api("PATCH", "organisation/", retention_days=1), clock.skip(days=3)
        apply_retention(), clean_up(), clear_leavers()

    assert tables_holding(PASSPORT) == set() and "intact" in site.command("verify_record")
    assert filters_logged(maya)[-1] == {"q": "[not kept]", "after": "2026-01-31"}
