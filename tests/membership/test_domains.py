"""Domains proved by DNS, and what a ring shows of them."""

import pytest
from django.core.exceptions import ImproperlyConfigured

from accounts.models import Domain, Organisation, Person
from config import environment
from config.tasks import recheck_domains
from core.refusals import Refusal
from membership.domain_verification import remove_domain
from tests.support.domains import DOMAINS_PAGE, claim, press, prove


def domain_events(admin):
    return sorted(event["kind"] for event in admin.all("audit/events/") if event["kind"].startswith("domain."))


def test_a_domain_is_proved_by_its_own_record_for_one_organisation(maya, noor, omar, name_server, settings):
    ours, theirs = claim(maya, " @Example.COM. "), claim(omar, "example.com")
    assert ours.record_value in maya.pages.text(DOMAINS_PAGE) and ours.code not in omar.pages.text(DOMAINS_PAGE)
    assert "has no TXT record yet" in press(maya, ours)
    name_server.publish(ours)
    assert "not with this value" in press(omar, theirs)
    assert "has been removed" in press(omar, ours) and "has been removed" in press(omar, ours, "remove")
    press(noor, ours), press(noor, ours, "remove"), noor.pages.submit(f"{DOMAINS_PAGE}claim/", domain="other.example")
    name_server.is_broken = True
    assert "DNS gave no answer" in press(maya, ours)
    name_server.is_broken, settings.DNS_RESOLVER_IS_ON = False, False
    assert "makes no DNS lookups" in press(maya, ours)
    settings.DNS_RESOLVER_IS_ON = True
    assert list(Domain.objects.values_list("proved_at", flat=True)) == [None, None]

    assert "example.com is proved" in press(maya, ours)
    name_server.publish(theirs)
    assert "Another organisation here has proved" in press(omar, theirs)

    Organisation.objects.filter(code=maya.code).update(require_sso=True)
    with pytest.raises(Refusal, match="Stop requiring it first"):
        remove_domain(by=Person.objects.get(email=maya.email), code=ours.code)
    Organisation.objects.update(require_sso=False)
    assert "is removed" in press(maya, ours, "remove") and "is proved" in press(omar, theirs)
    assert domain_events(maya) == ["domain.claimed", "domain.proved", "domain.removed"]
    assert set(name_server.asked) == {"_switchboard.example.com"}
    assert "too many checks" in [press(omar, theirs) for _ in range(10)][-1]


def test_what_is_not_a_domain_is_refused_where_it_is_typed(maya):
    for typed in [
        "localhost",
        "127.0.0.1",
        "https://a.example",
        "ada@a.example",
        "a..example",
        "*.a.example",
        "é" * 99,
    ]:
        refused = maya.pages.submit(f"{DOMAINS_PAGE}claim/", domain=typed)
        assert refused.status_code == 400 and "is not a domain" in refused.text, typed
    assert claim(maya, "Bücher.example").name == "xn--bcher-kva.example"
    assert "in the list already" in maya.pages.submit(f"{DOMAINS_PAGE}claim/", domain="xn--bcher-kva.example").text
    answers = [maya.pages.submit(f"{DOMAINS_PAGE}claim/", domain=f"d{n}.example") for n in range(20)]
    assert "can have 20 domains" in answers[-1].text and Domain.objects.count() == 20


def test_a_proof_outlasts_an_outage_and_ends_after_two_weeks_without_its_record(maya, name_server, clock):
    domain = prove(maya, name_server)

    def after(**time):
        clock.skip(**time), recheck_domains(), domain.refresh_from_db()
        return bool(domain.proved_at), bool(domain.missing_since)

    assert after(hours=1) == (True, False) and len(name_server.asked) == 1
    name_server.is_broken = True
    assert after(days=5) == (True, True) and "Record missing" in maya.pages.text(DOMAINS_PAGE)
    name_server.is_broken = False
    assert after(hours=7) == (True, False)
    name_server.records.clear()
    assert [after(days=30), after(days=13), after(days=2)] == [(True, True), (True, True), (False, True)]
    assert "domain.lapsed" in domain_events(maya)


def test_a_ring_tells_a_proved_domain_from_a_verified_email_and_from_neither(maya, omar, caller, callee, name_server):
    call, her = caller.ring(callee), Person.objects.filter(email=maya.email)

    def shown(words):
        (prompt,) = omar.prompts()
        assert words in omar.pages.text("/") and maya.email not in omar.pages.text("/")
        return prompt["from_domain"], prompt["from_domain_proved"]

    theirs = prove(omar, name_server)  # which says nothing of her organisation
    assert shown("Verified email at example.com") == ("example.com", False)
    press(omar, theirs, "remove"), prove(maya, name_server)
    assert shown("Organisation owns example.com") == ("example.com", True)
    her.update(email_is_verified=False)
    assert shown("Email not verified") == (None, False)
    her.update(email_is_verified=True, email="maya@exаmple.com")  # with a Cyrillic letter
    assert shown("Verified email at xn--exmple-4nf.com") == ("xn--exmple-4nf.com", False)

    assert "Verified email" not in maya.pages.text(f"/calls/{call}/")  # or ringing would show that someone is there
    omar.decide("always_allow")
    assert "Verified email at xn--exmple-4nf.com" in omar.pages.text(f"/calls/{call}/")


def test_a_ring_into_a_group_shows_the_domain_of_each_outsider_on_it(maya, priya, caller, third, call, name_server):
    prove(maya, name_server)
    caller.ring(third, call_id=call)

    page = priya.pages.text("/")

    assert (page.count("Organisation owns example.com"), page.count("Verified email at example.com")) == (2, 1)


def test_the_resolver_is_an_address_with_an_optional_port(monkeypatch):
    def read(value):
        monkeypatch.setenv("SWITCHBOARD_DNS_RESOLVER", value)
        return environment.dns_resolver()

    assert [read(each) for each in ("127.0.0.1", "[::1]:5353", "")] == [("127.0.0.1", 53), ("::1", 5353), None]
    for wrong in ("dns.example", "127.0.0.1:port"):
        with pytest.raises(ImproperlyConfigured, match="must be an IP address"):
            read(wrong)
