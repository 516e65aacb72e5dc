"""Whom a provider signs in, and whom it does not. The provider is a real one, on loopback."""

import time
from unittest import mock
from urllib.parse import parse_qsl, urlsplit

import pytest

from accounts.models import Domain, Person
from membership.sign_in.models import Identity, Provider
from outbox import http
from outbox.failures import Reply
from tests.support.admin import act, pk
from tests.support.doors import PASSWORD, Pages
from tests.support.providers import ADMIN_PAGE, by_password, code_for, enrol, prove, running_provider, words


@pytest.fixture
def provider(oidc, settings, maya):
    """Acme's, on example.com."""
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    prove(maya, "example.com")
    assert "Single sign-on is set up" in oidc.set_up(maya).text
    return oidc


def who(pages):
    return pages.get("/api/v1/me/").json().get("email")


def require(owner, **requirements):
    return words(owner.pages.submit(f"{ADMIN_PAGE}requirements/", **requirements))


def test_setting_up_checks_the_provider_and_keeps_its_secret(site, oidc, settings, maya, noor):
    def save(**changes):
        return words(maya.pages.submit(f"{ADMIN_PAGE}provider/", **fields | changes))

    fields = oidc.register(maya)
    assert "single sign-on" not in Pages(site).text("/accounts/login/")
    assert "Prove one first" in save()
    prove(maya, "example.com")
    assert "to allow its host" in save()
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    assert "HTTP 404" in save(issuer=f"{oidc.url}/elsewhere")
    assert "does not accept that client ID and secret" in save(secret="mistyped")
    assert noor.pages.submit(f"{ADMIN_PAGE}provider/", **fields).status_code == 403
    assert not Provider.objects.exists()

    page = save(issuer=f"{oidc.url}/.well-known/openid-configuration")

    assert "Single sign-on is set up" in page and "Use single sign-on" in Pages(site).text("/accounts/login/")
    assert fields["secret"] not in page + str(Provider.objects.values()[0]) + str(maya.all("audit/events/"))
    assert "did not refuse" in maya.pages.submit(f"{ADMIN_PAGE}provider/test/").text
    assert "changed meanwhile" in save(**oidc.register(maya))

    # The guard holds for what the provider's document names, when it is read and whenever it is used.
    document = oidc.http.get("/.well-known/openid-configuration")
    moved = document.text.replace(f"{oidc.url}/oauth2/token", oidc.url.replace("127.0.0.1", "localhost"))
    with mock.patch.object(http, "request", return_value=Reply(200, {}, moved.encode(), True)):
        assert "token_endpoint is not a public" in maya.pages.submit(f"{ADMIN_PAGE}provider/test/").text
    settings.PRIVATE_HOSTS = []
    assert "not a public HTTPS address" in oidc.sign_in(Pages(site), "ada", "ada@example.com").text


def test_a_newcomer_joins_and_is_then_known_by_their_subject(site, provider, maya):
    ada = Pages(site)
    provider.knows("ada", "Ada@example.com", name="Ada\nByron")
    url = provider.begin(ada, "ada@EXAMPLE.com", next="/agents/")
    assert dict(parse_qsl(urlsplit(url).query))["code_challenge_method"] == "S256"
    back = provider.answer(url, "ada")
    assert "Start again" in Pages(site).get(back).text  # it is good only in the browser that began

    with mock.patch.object(http, "request", wraps=http.request) as sent:
        assert ada.get(back).url.path == "/agents/"

    assert b"code_verifier=" in sent.call_args_list[0].kwargs["body"] and "used already" in ada.get(back).text
    person = Person.objects.get(email="ada@example.com")
    assert (person.name, person.role, person.organisation.code) == ("Ada Byron", "member", maya.code)
    assert person.email_is_verified and not person.has_usable_password()
    renamed = Pages(site)
    assert provider.sign_in(renamed, "ada", "lovelace@example.com", next="//example.org/").url == f"{site.url}/"
    assert who(renamed) == "ada@example.com"
    assert "linked to someone else" in provider.sign_in(Pages(site), "namesake", "ada@example.com").text
    # Okta's "OpenID Connect & OAuth 2.0 API" marks an address that an admin typed as unverified.
    assert provider.sign_in(Pages(site), "bo", "bo@example.com", email_verified=False).url.path == "/"
    # Microsoft's "ID token claims reference": `email` is optional, and `preferred_username` comes with `profile`.
    entra = provider.sign_in(Pages(site), "cy", "", typed="cy@example.com", preferred_username="Cy@example.com")
    assert entra.url.path == "/"
    assert "No organisation has single sign-on" in Pages(site).submit("/accounts/sso/", email="a@b.example").text
    denied = provider.http.post(provider.begin(ada), data={"action": "deny"}).headers["location"]
    assert ada.get(denied).status_code == 403

    act(maya, Person, "deactivate", person.id)
    assert "deactivated or closed" in provider.sign_in(Pages(site), "ada", "ada@example.com").text
    act(maya, Person, "reactivate", person.id)
    assert provider.sign_in(Pages(site), "ada", "ada@example.com").url.path == "/"
    act(maya, Person, "off_board", person.id)
    for subject, email in [("ada", "ada@example.com"), ("ada", "new@example.com"), ("anew", "ada@example.com")]:
        assert "deactivated or closed" in provider.sign_in(Pages(site), subject, email).text


def test_no_account_is_taken_over_by_its_email(site, provider, maya, noor, omar):
    prove(omar, "borealis.example")
    provider.set_up(omar)
    provider.sign_in(Pages(site), "ada", "ada@example.com")
    visitor, people = Pages(site), Person.objects.count()

    # A second organisation's provider asserts the first's emails, and even its subject.
    for subject, email in [("ada", "ada@example.com"), ("maya", maya.email), ("new", "new@example.com")]:
        refused = provider.sign_in(visitor, subject, email, typed="x@borealis.example", email_verified=True)
        assert refused.status_code == 403 and "not on a domain that its organisation has proved" in refused.text
    # Accounts that were registered beforehand, here and elsewhere.
    assert "then link it in Settings" in provider.sign_in(visitor, "noor", noor.email).text
    assert "account in another organisation" in provider.sign_in(visitor, "omar", omar.email).text
    assert (who(visitor), Person.objects.count(), Identity.objects.count()) == (None, people, 1)

    assert "not this account" in provider.sign_in(noor.pages, "thief", "thief@example.com").text
    assert "Your account is linked" in provider.sign_in(noor.pages, "noor", noor.email).text
    provider.sign_in(visitor, "noor", noor.email)
    assert who(visitor) == who(by_password(site, noor.email)) == noor.email

    # As SCIM makes them: in the organisation, with no password.
    made = maya.colleague("Tom Berg")
    Person.objects.filter(email__in=[made.email, omar.email]).update(password="!none")
    provider.sign_in(tom := Pages(site), "tom", made.email)
    assert who(tom) == made.email
    assert "account in another organisation" in provider.sign_in(Pages(site), "omar", omar.email).text

    # With another provider, old subjects mean nothing, and the sessions that they began end.
    with running_provider() as other:
        other.set_up(maya)
        assert (who(tom), who(visitor), who(noor.pages)) == (None, None, noor.email)
        other.sign_in(stranger := Pages(site), "noor", "stranger@example.com")
        assert who(stranger) == "stranger@example.com"
        Domain.objects.update(proved_at=None)
        assert "not on a domain" in other.sign_in(stranger, "noor", "stranger@example.com").text


def test_someone_with_no_password_confirms_through_the_provider(site, provider, clock):
    provider.sign_in(ada := Pages(site), "ada", "ada@example.com")
    assert "Set a password" in ada.text("/settings/")
    clock.skip(minutes=6)
    for path in ("2fa/totp/activate/", "password/change/", "reauthenticate/"):
        assert ada.get(f"/accounts/{path}").url.path == "/accounts/sso/"
    assert "prompt=login" in provider.begin(ada)
    provider.sign_in(ada, "ada", "ada@example.com")
    secret = enrol(ada)

    again = Pages(site)
    assert provider.sign_in(again, "ada", "ada@example.com", next="/apps/").url.path == "/accounts/2fa/authenticate/"
    assert again.submit("/accounts/2fa/authenticate/", code=code_for(secret, 1)).url.path == "/apps/"
    assert again.submit("/accounts/2fa/totp/deactivate/").url.path == "/accounts/2fa/"
    assert again.submit("/accounts/password/set/", password1=PASSWORD, password2=PASSWORD).url.path == "/settings/"
    assert who(by_password(site, "ada@example.com")) == "ada@example.com"


@pytest.mark.parametrize("age", [3600, None])
def test_an_old_session_at_the_provider_signs_in_but_confirms_nothing(site, provider, age):
    ada, old = Pages(site), {"auth_time": age and int(time.time()) - age}
    provider.sign_in(ada, "ada", "ada@example.com", **old)
    assert who(ada) == "ada@example.com" and ada.get("/accounts/password/set/").url.path == "/accounts/sso/"
    assert "max_age=0" in provider.begin(ada)

    refused = provider.sign_in(ada, "ada", "ada@example.com", **old)

    assert refused.status_code == 403 and "did not confirm that you signed in just now" in refused.text
    assert ada.get("/accounts/password/set/").url.path == "/accounts/sso/"
    provider.sign_in(ada, "ada", "ada@example.com")
    assert ada.get("/accounts/password/set/").url.path == "/accounts/password/set/"


def test_google_signs_in_and_links_only_accounts_that_the_organisation_manages(site, provider, noor):
    google = "https://accounts.google.com"  # only its name: every endpoint stays on loopback
    Provider.objects.update(issuer=google, discovered=Provider.objects.get().discovered | {"issuer": google})
    ada = Pages(site)

    for pages, email in [(ada, "ada@example.com"), (noor.pages, noor.email)]:
        for claims in ({}, {"hd": "other.example"}):
            refused = provider.sign_in(pages, email, email, iss=google, email_verified=True, **claims)
            assert refused.status_code == 403 and "not managed by your organisation" in refused.text

    assert who(ada) is None and not Identity.objects.exists() and "auth_time" in provider.begin(ada, "a@example.com")
    provider.sign_in(ada, "ada", "ada@example.com", iss=google, hd="example.com")
    assert who(ada) == "ada@example.com"


def test_required_single_sign_on_binds_every_session_but_a_keyholders(site, provider, settings, mailoutbox, maya, noor):
    settings.EMAIL_IS_SET_UP = True
    provider.sign_in(ada := Pages(site), "ada", "ada@example.com")
    assert who(noor.pages) == noor.email
    assert "One admin must keep a password with two-factor" in require(maya, require_sso="on")
    assert maya.request("PATCH", "organisation/", {"require_sso": True}).json()["error"]["code"] == "conflict"
    enrol(maya.pages)

    assert "Saved." in require(maya, require_sso="on", require_two_factor="on")

    for path in ("/", "/admin/", "/identity/o/authorize", "/accounts/2fa/totp/activate/", "/accounts/password/change/"):
        assert noor.pages.get(path).url.path == "/accounts/sso/"
    assert noor.pages.submit("/settings/tokens/", name="Way round").url.path == "/accounts/sso/"
    assert noor.pages.get("/api/v1/me/").status_code == 403 and noor.get("me/")["email"] == noor.email
    assert (who(ada), who(maya.pages)) == ("ada@example.com", maya.email)
    assert provider.sign_in(noor.pages, "noor", noor.email, next="/calls/").url.path == "/calls/"
    assert who(by_password(site, noor.email)) is None
    mailoutbox.clear()
    Pages(site).submit("/accounts/password/reset/", email="ada@example.com")
    assert mailoutbox == []

    act(maya, Person, "unlink_sso", pk(Person, email=noor.email))
    assert who(noor.pages) is None


def test_nothing_locks_out_the_last_admin_with_a_password(site, provider, maya):
    provider.sign_in(ada := Pages(site), "ada", "ada@example.com")
    me, her = pk(Person, email=maya.email), pk(Person, email="ada@example.com")
    maya.pages.submit(f"/admin/accounts/person/{her}/change/", role="admin")
    assert "must keep a password." in maya.pages.submit(f"/admin/accounts/person/{me}/change/", role="member").text
    enrol(maya.pages), require(maya, require_sso="on")

    def as_ada(action):
        return ada.submit("/admin/accounts/person/", action=action, _selected_action=[me], confirmed="")

    for refused in (
        as_ada("off_board"),
        as_ada("deactivate"),
        as_ada("reset_two_factor"),
        ada.submit(f"/admin/accounts/person/{me}/change/", role="member"),
        maya.pages.submit("/accounts/2fa/totp/deactivate/"),
    ):
        assert "One admin must keep a password with two-factor" in refused.text
    assert (
        "Stop requiring" in ada.submit(f"{ADMIN_PAGE}provider/remove/", provider=Provider.objects.get().public_id).text
    )
    Domain.objects.all().delete()
    assert maya.pages.get("/admin/").url.path == "/admin/"

    with mock.patch("getpass.getpass", return_value=PASSWORD):
        site.command("changepassword", maya.email, "--two-factor-off")
    enrol(back := by_password(site, maya.email))
    assert back.get("/admin/").url.path == "/admin/"


def test_required_two_factor_and_resetting_it(site, maya, noor):
    older, _ = by_password(site, noor.email), noor.pages
    assert "Nobody could sign in that way yet" in require(maya, require_sso="on")
    assert "Acme</bdi> requires it" in require(maya, require_two_factor="on")
    enrol(maya.pages)

    assert noor.pages.get("/calls/?state=open").url.path == "/accounts/2fa/required/" and who(noor.pages) is None
    secret = enrol(noor.pages)
    assert noor.pages.get("/accounts/2fa/required/").url == f"{site.url}/calls/?state=open"
    assert older.get("/").url.path == "/accounts/2fa/reauthenticate/"
    older.submit("/accounts/2fa/reauthenticate/", code=code_for(secret, 1))
    assert who(older) == noor.email

    assert "only a colleague" in act(maya, Person, "reset_two_factor", pk(Person, email=maya.email)).text
    assert "Two-factor is off for" in act(maya, Person, "reset_two_factor", pk(Person, email=noor.email)).text
    assert by_password(site, noor.email).get("/").url.path == "/accounts/2fa/required/"
    assert "two_factor.reset" in [event["kind"] for event in maya.all("audit/events/")]
