"""Erasure, retention and deletion, when the other side of a call holds no record here."""

import json

from django.apps import apps

from accounts.leaving.models import Deletion
from accounts.models import Organisation, Person
from agents.models import Agent
from calls.models import ErasureRequest
from config.tasks import clear_leavers, send_messages
from privacy.retention import enforce_retention
from tests.support.a2a_services import sent
from tests.support.guests import Guest, file_part
from tests.support.peers import PARTNERS_PAGE, event, line, settle
from tests.support.privacy import delete, erase, exported
from tests.support.samples import AWS_KEY
from tests.support.tables import tables_holding
from tests.support.traces import places_holding


def send_file(zebra, call, content):
    offer = zebra.ask({"op": "file", "call": call, "name": "a.txt", "media_type": "", "size": 1, "sha256": "0" * 64})
    assert zebra.site.http.put(offer["path"], content=content).is_success
    return offer["id"]


def test_a_partner_elsewhere_keeps_no_bytes_alive(site, clock, maya, zebra, caller):
    call = zebra.calls(caller, title="Okapi")
    zebra.tell(call, theirs := line("Quagga", files=[send_file(zebra, call, b"Quagga")]))
    ours = caller.say("Quagga")["id"]
    zebra.tell(call, event("outcome", line=ours, status="delivered"))
    zebra.answer = 503
    unsent = caller.say("Quagga again")["id"]
    settle(), caller.check()

    for line_id in (theirs["line"], ours, unsent):
        maya.api("DELETE", f"audit/lines/{line_id}/")

    assert [(item["source"]["kind"], item["data"]["line_id"]) for item in caller.items()] == [
        ("line.undelivered", unsent)
    ]
    assert places_holding("Quagga") == set() and not ErasureRequest.objects.exists()
    zebra.tell(call, event("outcome", line=unsent, status="delivered"))
    zebra.answer = zebra.acknowledge
    clock.skip(seconds=20), send_messages()
    assert "nothing" in str(zebra.heard) and "Quagga again" not in str(zebra.heard)

    # An ended call and an open one both have a line that awaits word, and a ring is for nobody.
    caller.say("Okapi"), zebra.tell(call, line("Okapi"), event("hang_up"))
    later = zebra.calls(caller)
    caller.say("Okapi too", call_id=later)
    zebra.tell(zebra.ring(f"nobody@{maya.code}.switchboard", title="Okapi"), event("hang_up"))
    maya.api("PATCH", "organisation/", retention_days=1)
    clock.skip(days=2), enforce_retention()

    assert places_holding("Okapi") == set() and "intact" in site.command("verify_record")


def test_a_guests_and_a_services_lines_live_only_while_a_listener_keeps_them(
    site, clock, scripted_service, maya, omar, caller, callee
):
    guest = Guest(caller, "Okapi bot")
    task = guest.send("Quagga", file_part("a.txt", b"Quagga"))
    maya.decide("always_allow"), caller.check(), caller.say("Quagga too")
    scripted_service.register(maya, "Booker")
    scripted_service.replies = [sent("COMPLETED", "Quagga as well")]
    booked = caller.place_call(to="booker")["call_id"]
    caller.say("Quagga please", call_id=booked), send_messages()
    assert caller.hears() == ["Quagga as well"]
    caller.say("Quagga unsent", call_id=booked)

    for each in maya.all("audit/lines/"):
        maya.api("DELETE", f"audit/lines/{each['id']}/")

    send_messages()
    assert len(scripted_service.messages) == 1 and "Quagga" not in str(guest.get(task))
    assert places_holding("Quagga") == set() and not ErasureRequest.objects.exists()

    # Borealis joins the guest's call, and keeps what it hears when Acme goes.
    call = caller.calls(callee, call_id=task["contextId"])
    guest.send("Kept by Borealis", contextId=call), guest.send(AWS_KEY, contextId=call)
    Guest(caller, "Okapi again").send("Okapi, never answered")
    assert callee.hears() == ["Kept by Borealis"]

    delete(maya)

    assert guest.card().status_code == 401
    clear_leavers()
    assert Deletion.objects.get().stage == "" and "intact" in site.command("verify_record")
    assert [each["text"] for each in omar.all("audit/lines/")] == ["Kept by Borealis"]
    assert tables_holding("Okapi bot", "Okapi again", "never answered", "Booker", "Acme", AWS_KEY) == set()
    assert [(each.address, each.sponsor) for each in Agent.objects.exclude(kind="chat")] == [(guest.address, None)]
    assert omar.pages.get(f"/calls/{call}/").status_code == 200
    omar.api("PATCH", "organisation/", retention_days=1)
    clock.skip(days=2), enforce_retention()
    assert places_holding("Kept by Borealis") == set() and "intact" in site.command("verify_record")


def test_erasing_a_person_takes_their_name_from_their_guest(site, maya, noor, peer):
    guest = Guest(peer, "Haddad helper")
    guest.send("Hello"), noor.decide("always_allow"), peer.check()

    erase(maya, noor)

    assert not Person.objects.filter(name__contains="Haddad") and "Haddad" not in str(maya.all("audit/lines/"))
    assert guest.card().status_code == 401 and "intact" in site.command("verify_record")


def test_the_page_shows_a_failing_link_and_a_restore(clock, maya, zebra, caller):
    (partner,) = maya.all("partners/")
    call, zebra.answer = zebra.calls(caller), 503
    caller.say("Hello", call_id=call), settle()
    clock.skip(seconds=5), send_messages()
    zebra.ask({"op": "check", "restored_at": "2099-01-01T00:00:00Z", "calls": []})

    page = maya.pages.text(PARTNERS_PAGE)
    shown = ("Cannot be reached", "1 event is waiting", "HTTP 503", "Their server was restored", partner["server"])
    assert [each for each in shown if each not in page] == []

    zebra.answer, old = zebra.acknowledge, zebra.token
    maya.api("POST", f"partners/{partner['id']}/rotate/")
    assert "Credentials are being replaced" in maya.pages.submit(f"{PARTNERS_PAGE}partners/{partner['id']}/check/").text
    clock.skip(seconds=20), send_messages()
    zebra.token = next(each["token"] for each in zebra.heard if each["op"] == "credential")
    assert zebra.ask({"op": "end"}, old) == "UNAUTHORIZED"
    assert [(each["status"], each["waiting"]) for each in maya.all("partners/")] == [("active", 0)]
    assert zebra.ask({"op": "end"}) == {} and maya.all("partners/") == []


def test_deleting_an_organisation_takes_its_outsiders_and_tells_its_partners(site, clock, maya, zebra, caller):
    call = zebra.calls(caller, title="Zebra")
    zebra.tell(call, line("Zebra", files=[send_file(zebra, call, b"Zebra")])), send_file(zebra, call, b"Zebra unsent")
    caller.say("Zebra"), zebra.ring(f"nobody@{maya.code}.switchboard", title="Zebra")
    files = exported(maya)
    assert json.loads(files["policy.json"])["partners"][0]["code"] == zebra.code
    assert zebra.address in files["outsiders.jsonl"] and zebra.token not in str(files)
    zebra.answer = 503

    delete(maya)

    assert zebra.ask(zebra.batch(call, line())) == "ENDED"
    clear_leavers(), send_messages(), clear_leavers()
    assert Deletion.objects.get().stage == "outsiders" and places_holding("Zebra") == set()
    zebra.answer = zebra.acknowledge
    clock.skip(minutes=1), send_messages(), clear_leavers()
    assert {"op": "end"} in zebra.heard and Deletion.objects.get().stage == ""
    assert tables_holding(zebra.code, zebra.server_url) == set() and not Organisation.objects.exclude(home=None)
    assert [
        each for each in ("calls.Call", "calls.File", "outbox.Message") if apps.get_model(each).objects.exists()
    ] == []
    assert "intact" in site.command("verify_record")
