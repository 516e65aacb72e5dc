"""Content leaves a record by age, and the pages on which admins govern it."""

from datetime import datetime, timedelta

from django.utils import timezone

from calls.models import Call, Tombstone
from privacy.retention import enforce_retention
from tests.support.filling import form_on
from tests.support.privacy import ERASED
from tests.support.record import findings
from tests.support.traces import places_holding

PAGE = "/admin/calls/erasurerequest/"


def record_of(admin):
    return [row["text"] for row in admin.all("audit/lines/")]


def test_old_content_leaves_each_record_by_its_own_rule(clock, maya, omar, caller, callee):
    word = "echidnine"
    call = caller.calls(callee, title=word)
    caller.say(word, artifact={"name": "a", "content": word}, files=[caller.upload("a.txt", word.encode())])
    callee.check(), maya.speak(call, word, private=True), caller.hang_up(call_id=call)
    caller.ask_user(question=word), maya.decide("allow", note=word)
    maya.api("PATCH", "organisation/", retention_days=3, legal_hold=True)
    clock.pass_(days=3)
    caller.say("Recent", call_id=caller.calls(callee, title="Open"))

    enforce_retention()
    maya.api("PATCH", "organisation/", legal_hold=False), enforce_retention()
    assert record_of(maya) == [word, word, "Recent"]
    clock.skip(hours=24), enforce_retention()
    assert (record_of(maya), record_of(omar)) == ([ERASED, ERASED, "Recent"], [word, "Recent"])
    assert omar.get(f"calls/{call}/")["title"] == word

    omar.api("PATCH", "organisation/", retention_days=3)
    clock.skip(hours=24), enforce_retention()
    assert places_holding(word) == set() and findings(maya) == findings(omar) == []
    assert omar.all("audit/erasure-requests/") == [] and "line.erased" not in str(maya.all("audit/events/"))
    assert word not in str(caller.check(since=0)) and "[Erased from" in maya.pages.text(f"/calls/{call}/")
    tombstones = Tombstone.objects.count()
    enforce_retention()
    assert Tombstone.objects.count() == tombstones

    clock.pass_(days=3), enforce_retention()
    assert record_of(omar) == [ERASED, ERASED] and Call.objects.latest("id").title == "Open"
    Tombstone.objects.filter(title="destroyed").delete()
    assert "has lost its content" in findings(maya)[0]


def test_a_shorter_retention_waits_a_day_tells_the_admins_and_can_be_set_back(clock, maya, noor, caller, call):
    def set_days(days):
        return maya.api("PATCH", "organisation/", retention_days=days)["retention_starts_at"]

    ada, told = maya.colleague("Ada", "admin"), "Retention starts erasing on"
    caller.say("Oldest"), clock.skip(days=5), caller.say("Old"), clock.skip(days=3)
    wait = datetime.fromisoformat(set_days(1)) - timezone.now()
    assert timedelta(hours=23, minutes=59) < wait <= timedelta(hours=24)
    clock.skip(hours=23), enforce_retention()
    assert told in ada.pages.text("/") and told not in noor.pages.text("/")
    assert set_days(None) is None and told not in ada.pages.text("/")
    clock.skip(hours=2), enforce_retention()
    assert record_of(maya) == ["Oldest", "Old"]

    # The retention in force goes on while a shorter one waits, and each shortening waits afresh.
    set_days(8), clock.skip(hours=24)
    first = set_days(2)
    clock.skip(hours=12)
    assert set_days(3) == first < set_days(1)
    clock.skip(hours=23), enforce_retention()
    assert record_of(maya) == [ERASED, "Old"] and "set the days back to 8" in maya.pages.text(PAGE)
    assert set_days(8) is None and set_days(1)
    clock.skip(hours=24), enforce_retention()
    assert record_of(maya) == [ERASED, ERASED] and maya.get("organisation/")["retention_starts_at"] is None


def test_organisations_take_turns(monkeypatch, clock, maya, omar, caller, callee, call):
    monkeypatch.setattr("privacy.erasure.by_age.LINES_AT_ONCE", 2)
    for number in range(6):
        caller.say(str(number))
    for admin in (maya, omar):
        admin.api("PATCH", "organisation/", retention_days=1)
    clock.skip(days=2), enforce_retention()
    turns = list(Tombstone.objects.order_by("id").values_list("organisation__name", flat=True))
    assert turns == ["Acme", "Borealis"] * 3


def test_a_shorter_retention_shows_how_much_it_erases_and_asks_first(clock, maya, noor, caller, callee):
    def save(**fields):
        return maya.pages.submit(f"{PAGE}save/", **fields)

    caller.calls(callee)
    caller.say("Old", files=[caller.upload("a.txt", b"a")]), callee.say("Old too")
    clock.skip(days=3), caller.say("New")
    for fields in ({}, {"confirmed": "30"}):
        assert "Lines and private messages: 2. Files: 1." in save(retention_days="2", **fields).text
    assert save(retention_days="0").status_code == 400 and maya.get("organisation/")["retention_days"] is None
    noor.pages.submit(f"{PAGE}save/", retention_days="1", confirmed="1")
    assert save(retention_days="2", confirmed="2").url.path == PAGE
    enforce_retention()
    assert ERASED not in record_of(maya) and maya.get("organisation/")["retention_starts_at"]
    assert save(retention_days="9", legal_hold="on").url.path == PAGE
    assert "/erase/" not in maya.pages.text("/audit/lines/")
    assert "Nothing is saved yet" in save(retention_days="9").text
    assert {"retention_days": 9, "legal_hold": True}.items() <= maya.get("organisation/").items()


def test_admins_erase_and_answer_on_the_pages(maya, omar, caller, callee, call):
    line, auditor = caller.say("Regretted")["id"], maya.colleague("Ada", "auditor")
    assert "/erase/" not in auditor.pages.text(f"/audit/calls/{call}/") + maya.pages.text(f"/calls/{call}/")
    assert auditor.pages.submit(f"/audit/lines/{line}/erase/").status_code == 403
    form = form_on(maya.pages, f"/audit/calls/{call}/", "/erase/")
    done = form.send(follow=True, **dict(form.buttons))
    assert done.url.path == f"/audit/calls/{call}/" and "asked to erase it" in done.text
    assert "Not answered yet" in maya.pages.text(PAGE)
    assert "The line is erased." in form_on(omar.pages, PAGE, "/answer/").send(follow=True, answer="accept").text
    assert "They erased it" in maya.pages.text(PAGE) and record_of(omar) == [ERASED]
