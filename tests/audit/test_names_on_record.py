"""The record goes on naming the same person, when their email passes on or their name is erased under a hold."""

import html
import re

import pytest

from accounts.models import Person
from config.tasks import clear_leavers
from tests.support.doors import PASSWORD, Pages
from tests.support.tables import tables_holding

MEMBERS, INVITE = "/admin/accounts/person/", "/admin/accounts/invitation/add/"


def act_on(admin, member, action):
    chosen = {"action": action, "_selected_action": Person.objects.get(email=member.email).id}
    assert admin.pages.submit(MEMBERS, **chosen, confirmed="yes").status_code == 200


def sentences(admin, query=""):
    return [event["text"] for event in admin.all(f"audit/events/?topic=changes&{query}")]


def test_a_leavers_events_stay_theirs_when_someone_new_takes_their_email(site, maya, noor, caller, peer):
    noor.set(name="Noor Quist")  # which is not in her email
    noor.set(peer, review_outgoing="always"), peer.calls(caller), peer.say("Reviewed"), noor.decide("allow")
    act_on(maya, noor, "off_board")
    before, hers = sentences(maya), sentences(maya, "person=Quist")
    assert "Maya Lindqvist off-boarded Noor Quist." in before and len(hers) > 3

    invitation = {"addresses": noor.email, "role": "member"}
    send = html.unescape(re.search('name="send" value="(.*?)"', maya.pages.submit(INVITE, **invitation).text)[1])
    link = re.search(r"/join/\w+/", maya.pages.submit(INVITE, **invitation, send=send).text)[0]
    assert sentences(maya, f"person={noor.email}") == hers
    newcomer = Pages(site)
    newcomer.get(link), newcomer.submit("/accounts/signup/", name="Tom Lund", email=noor.email, password1=PASSWORD)

    joined = "Tom Lund joined, with the role Member."
    assert sentences(maya)[-len(before) :] == before and sentences(maya, "person=Quist") == hers
    for query in ("person=Lund", f"person={noor.email}", "subject=Lund", f"subject={noor.email}", "q=Lund"):
        assert [each for each in sentences(maya, query) if "invited" not in each] == [joined], query
    assert joined not in sentences(maya, "subject=Quist") + sentences(maya, "q=Quist")
    assert "released by Noor Quist" in maya.pages.text("/audit/lines/")


@pytest.mark.parametrize("going", ["the organisation", "the person"])
def test_a_legal_hold_keeps_the_names_of_outsiders(site, maya, noor, omar, priya, peer, callee, third, going):
    call = peer.calls(callee)
    peer.say("Hello"), noor.speak(call, "In person"), peer.say("Hello", call_id=peer.calls(third))
    omar.api("PATCH", "organisation/", legal_hold=True)

    def record():
        routes = ["audit/lines.jsonl", "audit/lines/?outsider=Haddad+Acme", "calls/?q=Haddad"]
        pages = ["/audit/calls/", f"/audit/calls/{call}/", f"/audit/calls/{call}/minutes.md", "/audit/events/"]
        read = [omar.request("GET", route).text for route in routes] + [omar.pages.text(page) for page in pages]
        return [("Noor Haddad" in text, bool(re.search("Former (member|organisation)", text))) for text in read]

    before = record()
    if going == "the person":
        act_on(maya, noor, "off_board"), act_on(maya, noor, "erase")
    else:
        maya.pages.submit("/accounts/reauthenticate/", password=PASSWORD)
        maya.pages.submit("/admin/accounts/organisation/leaving/delete/", code=maya.code)
    clear_leavers()

    assert record() == before == [(True, False)] * 7
    assert {(row["sender_owner"], row["sender_organisation"]) for row in omar.all("audit/lines/")} == {
        ("Noor Haddad", "Acme")
    }
    assert priya.all("audit/lines/")[0]["sender_owner"].startswith("Former member")
    omar.api("PATCH", "organisation/", legal_hold=False), clear_leavers()
    assert tables_holding("Haddad") == set() and "intact" in site.command("verify_record")
