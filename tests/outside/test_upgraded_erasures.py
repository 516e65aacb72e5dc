"""Searches and tombstones that release 11eefcb stored."""

import pytest

from tests.support.releases import SECOND_RELEASE, Installation, unpack

PASSPORT = "X4821937"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return unpack(SECOND_RELEASE, tmp_path_factory.mktemp("release"))


def test_its_searches_are_cleared_and_its_tombstones_are_counted(storage, release, tmp_path):
    with Installation(tmp_path, program=release, **storage) as site:
        maya, omar = site.person("Maya"), site.person("Omar")
        caller = maya.agent("planner")
        caller.calls(omar.agent("builder"))
        early, late = (caller.say(text)["id"] for text in ("Erased before", PASSPORT))
        omar.api("DELETE", f"audit/lines/{early}/"), maya.get(f"audit/lines/?q={PASSPORT}")
        site.stop(), site.use(), site.up()
        assert PASSPORT in str(maya.all("audit/events/"))

        maya.api("DELETE", f"audit/lines/{late}/"), omar.api("DELETE", f"audit/lines/{late}/")

        assert PASSPORT not in str(site.sql("SELECT details FROM accounts_event"))
        assert "intact" in site.command("verify_record")
        site.sql("DELETE FROM calls_tombstone WHERE number = 0")
        assert "0 of the 1 tombstones" in omar.pages.submit("/audit/").text
