"""Signing an App in, as the clients' makers describe their requests."""

from datetime import timedelta
from unittest import mock

import pytest
from allauth.idp.oidc.models import Client, Token
from django.utils import timezone

from agents.models import FinishedAttempt
from config.tasks import clean_up
from mcp_gateway.oauth.endpoints import DEVICE_GRANT
from outbox.failures import Cause, Failure
from tests.support.doors import PASSWORD, App, in_background, tool_call
from tests.support.in_process import parking
from tests.support.oauth import VERIFIER, Flow, register, status_with

JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer"


@pytest.mark.parametrize("public", [None, "https://calls.example.com"])
def test_the_metadata_documents_agree_with_the_address_used(site, settings, public):
    if public:
        settings.SITE_URL, settings.SITE_URL_IS_SET = public, True
    origin, headers = public or "http://localhost:8000", {"host": "localhost:8000"}

    for path in ("oauth-protected-resource/mcp", "oauth-protected-resource"):
        resource = site.http.get(f"/.well-known/{path}", headers=headers).json()
        assert (resource["resource"], resource["authorization_servers"]) == (f"{origin}/mcp", [origin])
    server = site.http.get("/.well-known/oauth-authorization-server", headers=headers).json()
    assert server["issuer"] == origin and server["token_endpoint"].startswith(origin)
    assert server["grant_types_supported"] == ["authorization_code", "refresh_token", DEVICE_GRANT]
    assert server["client_id_metadata_document_supported"] is True


def test_consent_names_the_client_and_its_redirect_and_makes_the_app(site, maya):
    flow = Flow(maya)
    page = flow.ask().text
    assert "<bdi>Cursor</bdi>" in page and "localhost:8787" in page and maya.all("apps/") == []

    tokens = flow.tokens()

    assert [(app["name"], app["product"]) for app in maya.all("apps/")] == [("Cursor", "cursor")]
    assert status_with(site, tokens["access_token"]) == 200
    assert status_with(site, tokens["refresh_token"]) == 401
    assert (
        site.http.get("/api/v1/me/", headers={"authorization": f"Bearer {tokens['access_token']}"}).status_code == 401
    )


def test_cancelling_makes_no_app(site, maya):
    assert Flow(maya).consent("cancel") == {"error": "access_denied", "state": "s", "iss": site.url}
    assert maya.all("apps/") == []


def test_an_access_token_expires_and_a_rotated_refresh_token_works_for_an_hour(site, maya, clock):
    flow = Flow(maya)
    first = flow.tokens()
    clock.skip(hours=2)
    assert status_with(site, first["access_token"]) == 401

    assert status_with(site, flow.refresh(first)["access_token"]) == 200
    clock.skip(minutes=59)
    assert status_with(site, flow.refresh(first)["access_token"]) == 200
    clock.skip(minutes=2)
    assert flow.refresh(first)["error"] == "invalid_grant"
    assert len(maya.all("apps/")) == 1


def test_revoking_an_app_ends_its_grant_and_no_other(site, maya):
    flow = Flow(maya)
    kept = Flow(maya, register(site, client_name="Codex").json()["client_id"]).tokens()
    revoked = flow.tokens()

    maya.api("DELETE", f"apps/{maya.all('apps/')[0]['id']}/")

    assert (status_with(site, revoked["access_token"]), flow.refresh(revoked)["error"]) == (401, "invalid_grant")
    assert status_with(site, kept["access_token"]) == 200


@pytest.mark.parametrize("how", ["its client revokes it", "it expires", "the password changes"])
def test_an_app_whose_grant_has_ended_is_shown_as_signed_out(site, maya, clock, how):
    flow, _ = Flow(maya), maya.add_app("With a token")
    tokens = flow.tokens()
    clock.skip(hours=2)  # only the refresh token is left
    assert [app["signed_out"] for app in maya.all("apps/")] == [False, False]

    if how == "it expires":
        Token.objects.update(expires_at=timezone.now())
    elif how == "the password changes":
        maya.pages.submit("/accounts/password/change/", oldpassword=PASSWORD, password1=VERIFIER, password2=VERIFIER)
    else:
        site.http.post("/identity/o/api/revoke", data=flow.common | {"token": tokens["refresh_token"]})

    assert flow.refresh(tokens)["error"] == "invalid_grant"
    assert [app["signed_out"] for app in maya.all("apps/")] == [True, False]
    assert maya.pages.get("/apps/").text.count("Signed out") == 1


def test_a_listen_parked_with_an_access_token_is_handed_nothing_once_it_is_revoked(site, caller, callee, call, omar):
    flow = Flow(omar)
    token = flow.tokens()["access_token"]

    def listen(seconds):
        message = tool_call("listen", {"as": callee.token, "wait_seconds": seconds})
        return App(site, None, path="/mcp").post(message, authorization=f"Bearer {token}")

    listen(0)
    with parking(callee):
        listening = in_background(listen, 20)

    site.http.post("/identity/o/api/revoke", data=flow.common | {"token": token})
    caller.say("Hello")

    assert listening.result(15).status_code == 401
    assert [item["state"] for item in callee.items()] == ["new"]


def test_a_listen_can_be_cancelled_after_a_refresh(site, caller, callee, call, omar):
    flow, app = Flow(omar), App(site, None, path="/mcp?names=plain")
    first = flow.tokens(resource=f"{site.url}/mcp")

    def post(message, tokens):
        return app.post(message, authorization=f"Bearer {tokens['access_token']}")

    post(tool_call("check", {"agent_token": callee.token}), first)
    with parking(callee):
        listening = in_background(post, tool_call("listen", {"agent_token": callee.token}, "r1"), first)
    assert "builder is listening" in str(caller.transcript(call))

    post({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "r1"}}, flow.refresh(first))

    assert listening.result(15).json()["result"]["structuredContent"]["items"] == []


def test_pkce_and_the_audience_are_checked(site, maya):
    flow = Flow(maya)

    assert "PKCE" in flow.ask(code_challenge=None).text
    assert "error=" in flow.ask(code_challenge_method="plain").headers["location"]
    assert flow.tokens(code_verifier="w" * 50)["error"] == "invalid_grant"
    assert "The only resource here" in flow.ask(resource="https://elsewhere.invalid/mcp").text
    assert flow.tokens(resource="https://elsewhere.invalid/mcp")["error"] == "invalid_target"
    assert status_with(site, flow.tokens()["access_token"], host="localhost:9") == 401
    assert "could not sign in" in flow.ask(redirect_uri="https://elsewhere.invalid/").text


@pytest.mark.parametrize(
    "redirect, status",
    [
        ("https://www.cursor.com/agents/mcp/oauth/callback", 201),
        ("cursor://anysphere.cursor-mcp/oauth/callback", 201),
        ("http://127.0.0.1/callback", 201),
        ("http://example.com/callback", 400),
        ("javascript:alert(1)", 400),
        ("https://claude.ai@example.com/", 400),
    ],
)
def test_registration_checks_redirects_and_drops_grants_that_we_lack(site, redirect, status):
    grants = ["authorization_code", JWT_BEARER, "client_credentials"]

    response = register(site, redirect_uris=[redirect], grant_types=grants, scope="openid claudeai")

    assert response.status_code == status
    assert status == 400 or response.json()["grant_types"] == ["authorization_code", "refresh_token"]


@pytest.mark.parametrize(
    "client_id, listed, used, product",
    [
        (
            "https://claude.ai/oauth/mcp-oauth-client-metadata",
            "https://claude.ai/api/mcp/auth_callback",
            None,
            "claude",
        ),
        (
            "https://claude.ai/oauth/claude-code-client-metadata",
            "http://localhost/callback",
            "http://localhost:4711/callback",
            "claude-code",
        ),
        (
            "https://chatgpt.com/oauth/client.json",
            "https://chatgpt.com/connector_platform_oauth_redirect",
            None,
            "chatgpt",
        ),
        (
            "https://chatgpt.com/oauth/codex/client.json",
            "http://127.0.0.1/callback",
            "http://127.0.0.1:4711/callback",
            "codex",
        ),
    ],
)
def test_a_client_metadata_document_from_a_listed_host(site, maya, client_id, listed, used, product):
    grants = ["authorization_code", "refresh_token", JWT_BEARER]
    document = {"client_id": client_id, "client_name": "An app", "redirect_uris": [listed], "grant_types": grants}

    with mock.patch("mcp_gateway.oauth.clients.fetch_document", return_value=document):
        tokens = Flow(maya, client_id, used or listed).tokens()

    assert (status_with(site, tokens["access_token"]), maya.all("apps/")[0]["product"]) == (200, product)


def test_a_document_on_a_host_that_the_setting_leaves_out_is_never_fetched(maya, settings):
    settings.IDP_OIDC_CIMD_ALLOWED_HOSTS = ["claude.ai"]
    with mock.patch("mcp_gateway.oauth.clients.fetch_document") as fetch:
        page = Flow(maya, "https://elsewhere.invalid/client.json").ask().text

    assert "could not sign in" in page and not fetch.called


def test_with_no_internet_a_document_is_assumed_only_for_a_redirect_that_is_the_clients_own(site, maya):
    """MCP 2025-11-25, Authorization: a client prefers its document, and does not fall back to registering."""
    client_id = "https://app.invalid/client.json"
    with mock.patch("mcp_gateway.oauth.clients.fetch_document", side_effect=Failure(Cause.NO_HOST)):
        assert "could not sign in" in Flow(maya, client_id, "https://other.invalid/back").ask().text
        for redirect in ("http://localhost:4711/callback", "https://app.invalid/back"):
            assert status_with(site, Flow(maya, client_id, redirect).tokens()["access_token"]) == 200


def test_clean_up_deletes_what_has_expired_and_keeps_a_live_grant(site, maya, caller, clock):
    flow = Flow(maya)
    tokens, _ = flow.tokens(), register(site)
    Client.objects.update(created_at=timezone.now() - timedelta(days=365))
    clock.skip(days=31)

    clean_up()

    assert (Client.objects.count(), Token.objects.count(), FinishedAttempt.objects.count()) == (1, 1, 0)
    assert status_with(site, flow.refresh(tokens)["access_token"]) == 200


def test_a_client_with_a_secret_may_use_basic_authentication_alone(site, maya):
    client = register(site, token_endpoint_auth_method="client_secret_basic").json()
    form = {"grant_type": "authorization_code", "code_verifier": VERIFIER, "redirect_uri": Flow.redirect}
    form["code"] = Flow(maya, client["client_id"]).consent()["code"]
    assert site.http.post("/identity/o/api/token", data=form).status_code == 401

    tokens = site.http.post("/identity/o/api/token", data=form, auth=(client["client_id"], client["client_secret"]))

    assert status_with(site, tokens.json()["access_token"]) == 200


@pytest.mark.parametrize(
    "odd", [{"prompt": "none"}, {"scope": "offline_access"}, {"client_id": "https://[/x"}, {"resource": "http://[/x"}]
)
def test_an_odd_request_for_consent_is_refused_in_words(maya, odd):
    response = Flow(maya).ask(**odd)

    assert response.status_code == 400 and "This app" in response.text


def test_an_app_stays_signed_in_when_every_key_is_renewed(site, settings, monkeypatch, maya):
    settings.SECRET_KEY = settings.SECRET_KEY  # so that it is put back
    monkeypatch.setenv("SWITCHBOARD_SECRET_KEY", settings.SECRET_KEY)
    monkeypatch.setenv("SWITCHBOARD_NEW_SECRET_KEY", "made-up-new-key-" * 4)
    flow = Flow(maya)
    tokens = flow.tokens()

    site.command("rotate_key", "--all")

    assert status_with(site, tokens["access_token"]) == 200 and "access_token" in flow.refresh(tokens)
