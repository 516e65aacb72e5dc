"""Pairing two organisations of one server, and what being partners changes."""

import re
from html import unescape
from urllib.parse import urlsplit

from config.tasks import clear_leavers
from tests.support.doors import Pages, kinds
from tests.support.peers import PARTNERS_PAGE
from tests.support.privacy import delete
from tests.support.record import sentences
from tests.support.tables import tables_holding


def pair(one, other):
    return other.api("POST", "partners/", link=one.api("POST", "partners/")["link"])


def make_link(admin):
    return re.search(r"http\S+/partners/join/[\w-]+/", admin.pages.submit(f"{PARTNERS_PAGE}links/").text)[0]


def test_one_link_pairs_two_organisations_once(site, clock, maya, noor, omar, priya):
    withdrawn = make_link(maya)
    assert (
        "no longer works" in maya.pages.submit(re.search(r'"(\S+/withdraw/)"', maya.pages.text(PARTNERS_PAGE))[1]).text
    )
    expired = make_link(maya)
    clock.skip(days=15)
    maya.pages.sign_in(maya.email)
    link = make_link(maya)
    token = urlsplit(link).path.split("/")[-2]

    opened = Pages(site).text(urlsplit(link).path)
    assert "paste the link under Admin, Partners" in opened and "Acme" not in opened
    assert token not in maya.pages.text(PARTNERS_PAGE) and tables_holding(token) == set()
    for admin, bad in [(maya, link), *((omar, each) for each in (withdrawn, expired, "hello", "", "\0", "http://["))]:
        assert admin.request("POST", "partners/", {"link": bad}).status_code in (400, 404, 409), bad
    assert "Ask for a new one" in omar.pages.submit(f"{PARTNERS_PAGE}complete/", link=withdrawn).text
    assert [noor.pages.get(PARTNERS_PAGE).status_code, noor.pages.submit(f"{PARTNERS_PAGE}links/").status_code] == [
        403,
        403,
    ]

    assert "Acme is now a partner" in omar.pages.submit(f"{PARTNERS_PAGE}complete/", link=f" {link}\n").text

    assert priya.request("POST", "partners/", {"link": link}).is_client_error
    assert omar.request("POST", "partners/", {"link": make_link(maya)}).status_code == 409
    listed = [(each["name"], each["code"], each["server"]) for admin in (maya, omar) for each in admin.all("partners/")]
    assert listed == [("Borealis", omar.code, None), ("Acme", maya.code, None)] and priya.all("partners/") == []
    assert f"Borealis ({omar.code}) became a partner." in sentences(maya)
    assert not any("?" in each for each in sentences(maya) + sentences(omar))


def test_partners_only_lets_partners_through_until_it_ends(maya, omar, priya, caller, callee, third):
    for admin in (maya, omar):
        admin.api("PATCH", "organisation/", external_calls="partners")
    assert caller.refused("place_call", to=callee.address)["code"] == "external_calls_off"
    partnership = pair(omar, maya)

    assert caller.refused("place_call", to=third.address)["code"] == "external_calls_off"
    third.ring(caller)
    assert maya.prompts() == []

    nobody = f"missing@{omar.code}.switchboard"
    rung = {address: caller.place_call(to=address) for address in (callee.address, nobody)}
    inbox = omar.pages.text("/")
    assert ">Partner<" in inbox and "Acme" in inbox and "Stranger" not in inbox
    omar.decide("deny", kind="ring")

    def as_seen(address):
        call_id = rung[address]["call_id"]
        seen = str([rung[address], caller.get_call(call_id=call_id)]).replace(call_id, "").replace(address, "")
        return re.sub(r"\d", "", seen)

    assert as_seen(callee.address) == as_seen(nobody) and caller.items() == []

    call = callee.calls(caller)
    callee.say("Hello", call_id=call)
    assert caller.hears() == ["Hello"] and ">Partner<" in maya.pages.text(f"/calls/{call}/")

    ended = maya.pages.submit(f"{PARTNERS_PAGE}partners/{partnership['id']}/end/")

    assert "Borealis is no longer a partner" in ended.text and maya.all("partners/") == omar.all("partners/") == []
    assert all("call.ended" in kinds(chat.items()) for chat in (caller, callee))
    assert callee.refused("place_call", to=caller.address)["code"] == "external_calls_off"
    assert f"Acme ({maya.code}) ended the partnership." in map(unescape, sentences(omar))


def test_deleting_an_organisation_ends_its_partnership_and_takes_its_name(site, maya, omar, caller, callee):
    pair(maya, omar), make_link(maya)
    caller.calls(callee), caller.say("Hello")

    delete(maya)

    assert omar.all("partners/") == [] and "call.ended" in kinds(callee.items())
    clear_leavers()
    assert tables_holding("Acme") == set() and "intact" in site.command("verify_record")
