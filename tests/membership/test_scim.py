"""SCIM Users: the protocol, Entra's and Okta's habits, and what a token may not reach."""

import re

import pytest
from django.utils import timezone
from scim2_client.engines.httpx2 import SyncSCIMClient
from scim2_tester import Status, check_server

from accounts.models import Domain, Person
from core.tokens import redact
from membership.scim.models import ScimToken, ScimUser
from tests.support.admin import act, pk
from tests.support.doors import PASSWORD, Pages, together
from tests.support.filling import form_on
from tests.support.scim import USER, Provider

ENTERPRISE = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"
SIGN_IN = "/admin/accounts/domain/"


def prove(owner, *names):
    for name in names:
        organisation = Person.objects.get(email=owner.email).organisation
        Domain.objects.create(organisation=organisation, name=name, proved_at=timezone.now())


def refusal(response):
    return response.status_code, response.json().get("scimType")


def work(address):
    return [{"value": address, "type": "work", "primary": True}]


def test_scim2_tester_finds_nothing(site, maya):
    http = site.new_client(headers=Provider(maya).headers)
    http.base_url = f"{site.url}/scim/v2"

    results = check_server(SyncSCIMClient(http), seed=1)

    assert [(each.title, each.reason) for each in results if each.status not in (Status.SUCCESS, Status.SKIPPED)] == []
    passed = {each.title for each in results if each.status == Status.SUCCESS}
    assert {"object_creation", "object_replacement", "check_remove_attribute", "object_deletion"} <= passed


def test_entra_adds_changes_deactivates_and_deletes(site, maya):
    entra = Provider(maya)
    assert entra.find('userName eq "Ada@acme.test"') == []
    extra = {"schemas": [USER, ENTERPRISE], ENTERPRISE: {"department": "Ops"}, "title": "Dr", "password": PASSWORD}
    ada = entra.create("Ada@acme.test", externalId="A1", name={"givenName": "Ada", "familyName": "King"}, **extra)
    person = Person.objects.get(email="ada@acme.test")
    assert (ada["userName"], ada["active"], person.name, person.role) == ("Ada@acme.test", True, "Ada King", "member")
    assert not person.has_usable_password() and not person.email_is_verified

    changed = entra.patch(
        ada,
        {"op": "Add", "path": 'emails[type eq "work"].value', "value": "ada.king@acme.test"},
        {"op": "Replace", "path": "name.familyName", "value": "Lovelace"},
        {"op": "Add", "path": f"{ENTERPRISE}:department", "value": "Maths"},
        {"op": "Add", "path": 'addresses[type eq "work"].locality', "value": "London"},
        {"op": "Replace", "path": "active", "value": "False"},
    )

    assert changed.json()["active"] is False, changed.text
    person = Person.objects.get(id=person.id)
    assert (person.email, person.name, person.is_deactivated) == ("ada.king@acme.test", "Ada Lovelace", True)
    for each in [
        'username eq "ADA@acme.test"',
        'externalId eq "A1" and active eq false',
        'emails[type eq "work"].value eq "ada.king@acme.test"',
        f'id eq "{ada["id"]}" or id eq "x"',
    ]:
        assert [user["id"] for user in entra.find(each)] == [ada["id"]], each

    assert entra.send("DELETE", f"Users/{ada['id']}").status_code == 204
    assert entra.send("GET", f"Users/{ada['id']}").status_code == 404 and not ScimUser.objects.exists()
    assert entra.create("Ada@acme.test", emails=work("ada.king@acme.test"))["id"] != ada["id"]
    assert "SCIM deactivated" in maya.pages.text("/audit/events/")
    site.command("verify_record")


def test_okta_matches_a_member_and_turns_them_off_and_on(maya, noor, peer):
    okta = Provider(maya)
    assert refusal(okta.post(noor.email.upper())) == (409, "uniqueness")
    her = okta.put(okta.user(noor.email), externalId="00u1", groups=[]).json()
    noor.api("PATCH", "me/", name="Noor H.")

    assert okta.replace(her, active=False).json()["active"] is False
    assert noor.request("GET", "me/").status_code == 401
    assert okta.replace(her, externalId="00u2").json()["active"] is False

    assert okta.put(her, active=True).json()["active"] is True
    assert (noor.get("me/")["name"], peer.whoami()["name"]) == ("Noor H.", "tester")

    admin = okta.user(maya.email)
    for response in (okta.replace(admin, active=False), okta.send("DELETE", f"Users/{admin['id']}")):
        assert refusal(response) == (400, "mutability") and "last admin" in response.text


def test_changes_at_once_are_all_kept(maya):
    provider = Provider(maya)
    ada = provider.create("ada@acme.test")
    changes = [{"displayName": "Ada"}, {"externalId": "A1"}, {"active": False}]

    together(*(lambda each=each: provider.replace(ada, **each).raise_for_status() for each in changes))

    assert all(each.items() <= provider.user("ada@acme.test").items() for each in changes)


def test_a_token_sees_only_its_own_organisation_and_opens_nothing_else(site, maya, omar):
    ours, theirs = Provider(maya), Provider(omar)
    ada = ours.create("ada", externalId="1", emails=work("ada@acme.test"))
    bob = theirs.create("ada", externalId="1", emails=work("bob@borealis.test"))

    assert {user["userName"] for user in theirs.send("GET", "Users").json()["Resources"]} == {omar.email, "ada"}
    assert theirs.find('externalId eq "1"') == theirs.find('userName eq "ada"') == [bob]
    assert theirs.find(f'id eq "{ada["id"]}" or emails eq "ada@acme.test" or userName eq "{maya.email}"') == []
    tries = [theirs.send(method, f"Users/{ada['id']}") for method in ("GET", "DELETE")]
    assert {each.status_code for each in [*tries, theirs.put(ada), theirs.replace(ada, active=False)]} == {404}
    assert refusal(theirs.post(maya.email)) == refusal(theirs.replace(bob, emails=work(maya.email)))
    assert refusal(theirs.post(maya.email)) == (409, "uniqueness")
    assert site.http.get("/api/v1/me/", headers=ours.headers).status_code == 401
    assert maya.pages.get("/scim/v2/Users").status_code == 401


def test_addresses_cannot_be_squatted_or_taken_over(site, maya, noor, omar):
    provider = Provider(maya)
    prove(omar, "borealis.test"), prove(maya, "acme.test")
    assert "proved the domain" in provider.post("ceo@borealis.test").text
    provider.create("ada@acme.test")
    assert Person.objects.get(email="ada@acme.test").email_is_verified

    her = provider.user(noor.email)
    assert refusal(provider.put(her, emails=work("noor@acme.test"), active=False)) == (400, "mutability")
    assert Person.objects.get(email=noor.email).is_deactivated

    prove(maya, "example.com")
    assert provider.put(her, emails=work("noor@acme.test")).status_code == 200
    assert Pages(site).sign_in("noor@acme.test").get("/api/v1/me/").json()["email"] == "noor@acme.test"


def test_whoever_holds_an_unproved_address_can_free_it(site, settings, mailoutbox, maya):
    settings.EMAIL_IS_SET_UP = True
    Provider(maya).create("stranger@elsewhere.test")
    stranger = Pages(site)

    stranger.submit("/accounts/password/reset/", email="stranger@elsewhere.test")
    page = stranger.get(re.search(r"/accounts/password/reset/key/\S+", mailoutbox[-1].body)[0])
    stranger.submit(page.url.path, free="")

    assert not Person.objects.filter(email="stranger@elsewhere.test").exists()


def test_paging_limits_and_bad_input(maya):
    provider = Provider(maya)
    ids = [provider.user(maya.email)["id"], *(provider.create(f"p{n}@acme.test")["id"] for n in range(3))]

    def page(**query):
        found = provider.send("GET", "Users", **query).json()
        return found["totalResults"], [user["id"] for user in found.get("Resources", [])]

    assert page(startIndex=2, count=2) == (4, ids[1:3]) and page(startIndex=-1, count=10**30) == (4, ids)
    assert page(count=0) == page(count=-1) == page(startIndex=10**30) == (4, [])
    for each in [
        'displayName co "a"',
        "userName eq",
        'userName eq "\\u0000"',
        "(" * 2000,
        "not (" * 600 + "id pr" + ")" * 600,
    ]:
        assert provider.send("GET", "Users", filter=each).status_code == 400, each
    for bad in [{"displayName": "a\0"}, {"externalId": "x" * 257}, {"emails": work("no")}, {"userName": " "}]:
        assert refusal(provider.post("new@acme.test", **bad)) == (400, "invalidValue"), bad
    assert provider.post("new@acme.test", title="x" * 70_000).status_code == 413
    assert {provider.send("GET", path).status_code for path in ("Groups", "Users/" + "9" * 30, "Users/²")} == {404}
    assert page()[0] == 4


@pytest.mark.parametrize("leaving", ["deactivate", "off_board"])
def test_admins_are_asked_about_a_leavers_token_until_one_keeps_or_replaces_it(maya, noor, leaving):
    asked = "Keep or replace the SCIM token"
    for name in ("Keeps", "Replaces"):
        maker = maya.colleague(name, "admin")
        provider = Provider(maker)
        assert asked not in maya.pages.text("/")
        act(maya, Person, leaving, pk(Person, email=maker.email))
        noor.pages.submit(f"{SIGN_IN}scim/keep/", seen=ScimToken.objects.get().id)
        assert asked in maya.pages.text("/") and asked not in noor.pages.text("/")
        if name == "Keeps":
            form_on(maya.pages, "/", "/scim/keep/").send()
        else:
            provider = Provider(maya)
        assert asked not in maya.pages.text("/") and provider.send("GET", "Users").status_code == 200


def test_the_token_is_shown_once_replaced_and_revoked(maya):
    second = maya.colleague("Second", "admin")
    stale, provider = form_on(maya.pages, SIGN_IN, "/scim/token/"), Provider(second)
    stale.send()
    assert "changed after you opened" in maya.pages.text(SIGN_IN) and provider.send("GET", "Users").status_code == 200
    assert provider.token not in maya.pages.text(SIGN_IN) + str(ScimToken.objects.values()) + redact(provider.token)
    act(maya, Person, "deactivate", pk(Person, email=second.email))
    assert "no longer an active admin" in maya.pages.text(SIGN_IN)

    shown = maya.pages.submit(f"{SIGN_IN}scim/token/", seen=ScimToken.objects.get().id).text
    assert provider.send("GET", "Users").status_code == 401
    provider.token = re.search(r"sbs_\w+", shown)[0]
    assert provider.send("GET", "Users").status_code == 200

    maya.api("DELETE", "organisation/scim-token/")
    assert provider.send("GET", "Users").status_code == 401


def test_entra_adopts_a_member_whose_sign_in_name_is_not_their_mail(site, maya, noor):
    """The requests are those of Microsoft's "Develop a SCIM endpoint" tutorial."""
    entra, name = Provider(maya), {"givenName": "Noor", "familyName": "Haddad"}
    user = entra.create(
        "nh@corp.example", emails=[{"value": noor.email, "type": "work"}], displayName=noor.name, name=name
    )
    assert len(entra.send("GET", "Users").json()["Resources"]) == 2
    assert entra.find(f'id eq "{user["id"]}" and manager eq "26118915-6090-4610-87e4-49d8ca9f808d"') == []
    assert entra.patch(user, {"op": "Replace", "path": "name.familyName", "value": "Saleh"}).status_code == 200
    assert noor.get("me/")["name"] == "Noor Saleh"
