"""Signing in on a client's defaults, refreshing, signing in again, and revoking."""

import json
import re
import threading
import time
from html import unescape
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock
from urllib.parse import parse_qsl, quote, urlsplit

import pytest
from allauth.idp.oidc.models import Client
from mcp.client.auth import OAuthClientProvider
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

from config.tasks import clean_up
from mcp_gateway.oauth.clients import fetch_document
from outbox.failures import Cause, Failure
from tests.support.doors import App, together, tool_call
from tests.support.oauth import VERIFIER, Flow, register, status_with
from tests.support.official_client import official_client

FETCH = "mcp_gateway.oauth.clients.fetch_document"
DOCUMENT = "https://claude.ai/oauth/claude-code-client-metadata"


class Storage:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


def test_the_python_sdk_signs_in_on_its_defaults(server):
    owner, answer = server.person("Maya"), {}

    async def allow(url):
        asked = dict(parse_qsl(urlsplit(url).query))
        answer.update(Flow(owner, asked["client_id"]).consent(**asked))

    async def callback():
        return AuthorizationCodeResult(**answer)

    metadata = OAuthClientMetadata(client_name="Python", redirect_uris=[Flow.redirect])
    auth = OAuthClientProvider(f"{server.url}/mcp", metadata, Storage(), allow, callback)

    with official_client(f"{server.url}/mcp", auth=auth) as app:
        assert app.call("connect")["status"] == "question"
    assert [app["name"] for app in owner.all("apps/")] == ["Python"]


@pytest.mark.parametrize("encode", [str, quote])
def test_a_secret_with_punctuation_works_encoded_or_not(site, maya, encode):
    client = Client.objects.get(id=register(site, token_endpoint_auth_method="client_secret_basic").json()["client_id"])
    client.set_secret("a@%41#&+"), client.save()
    form = {"grant_type": "authorization_code", "code_verifier": VERIFIER, "redirect_uri": Flow.redirect}
    form["code"] = Flow(maya, client.id).consent()["code"]

    assert site.http.post("/identity/o/api/token", data=form, auth=(client.id, "a%40")).status_code == 401
    assert site.http.post("/identity/o/api/token", data=form, auth=(client.id, encode("a@%41#&+"))).status_code == 200


def test_five_chats_refresh_at_once_and_one_signing_out_ends_the_grant(site, maya):
    flow = Flow(maya)
    shared, elsewhere = flow.tokens(), flow.tokens()

    chats = together(*[lambda: flow.refresh(shared)] * 5)
    assert [status_with(site, each["access_token"]) for each in chats] == [200] * 5

    wrong_hint = {"token": chats[0]["refresh_token"], "token_type_hint": "access_token"}
    site.http.post("/identity/o/api/revoke", data=flow.common | wrong_hint)
    assert {flow.refresh(each).get("error") for each in [shared, *chats]} == {"invalid_grant"}
    assert status_with(site, flow.refresh(elsewhere)["access_token"]) == 200


def test_signing_in_again_renews_the_app_and_keeps_its_place(site, caller, callee, call, omar):
    def check(tokens):
        message, bearer = tool_call("check", {"as": callee.token}), f"Bearer {tokens['access_token']}"
        return App(site, None, path="/mcp").post(message, authorization=bearer).json()["result"]["structuredContent"]

    first, port = Flow(omar).tokens(), "http://localhost:9999/callback"
    caller.say("Hello")
    assert check(first)["items"]

    second = Flow(omar, register(site, redirect_uris=[port]).json()["client_id"], port).tokens()

    assert [app["name"] for app in omar.all("apps/")] == ["Cursor", "Laptop"]
    assert check(second)["items"] == check(first)["items"] == []


def test_another_owner_or_redirect_or_a_revoked_app_is_not_renewed(site, maya, omar):
    first, second, other = Flow(maya).tokens(), Flow(maya).tokens(), "https://example.com/callback"
    maya.api("DELETE", f"apps/{maya.all('apps/')[0]['id']}/")

    Flow(maya).tokens(), Flow(omar).tokens()
    Flow(maya, register(site, redirect_uris=[other]).json()["client_id"], other).tokens()

    assert (len(maya.all("apps/")), len(omar.all("apps/"))) == (2, 1)
    assert [status_with(site, each["access_token"]) for each in (first, second)] == [401, 401]


def test_a_registered_localhost_port_may_change_and_offline_access_be_added(site, maya):
    flow = Flow(maya, redirect="http://localhost:9999/callback")
    token = flow.tokens()["refresh_token"]

    refreshed = flow.exchange(grant_type="refresh_token", refresh_token=token, scope="mcp offline_access")

    assert status_with(site, refreshed["access_token"]) == 200


def test_a_client_id_outlives_its_tokens(site, maya, clock):
    flow = Flow(maya)
    flow.tokens()
    clock.skip(days=400)
    clean_up()
    maya.pages.http.cookies.clear()
    maya.pages.http.follow_redirects = True
    maya.pages.sign_in(maya.email)

    assert status_with(site, Flow(maya, flow.common["client_id"]).tokens()["access_token"]) == 200


def test_a_document_is_not_needed_again_to_refresh_or_sign_in(site, maya, clock):
    flow = Flow(maya, DOCUMENT)
    grants = ["authorization_code", "refresh_token"]
    with mock.patch(FETCH, side_effect=Failure(Cause.TLS)):
        assert "could not sign in" in flow.ask().text
    with mock.patch(
        FETCH, return_value={"client_id": DOCUMENT, "redirect_uris": [Flow.redirect], "grant_types": grants}
    ):
        tokens = flow.tokens()
    clock.skip(hours=2)

    with mock.patch(FETCH, side_effect=Failure(Cause.CONNECTION)) as fetch:
        assert "access_token" in flow.refresh(tokens) and not fetch.called
        assert "access_token" in flow.tokens()


def test_a_document_may_come_slowly_and_in_pieces(settings):
    settings.IDP_OIDC_CIMD_ALLOWED_HOSTS = ["127.0.0.1"]

    class Slow(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\n{"a":\r\n')
            time.sleep(1.3)  # the slowness is what is tested
            self.wfile.write(b"2\r\n1}\r\n0\r\n\r\n")

    with HTTPServer(("127.0.0.1", 0), Slow) as host:
        threading.Thread(target=host.handle_request, daemon=True).start()

        assert fetch_document(f"http://127.0.0.1:{host.server_port}/client.json") == {"a": 1}


@pytest.mark.parametrize("route, status", [("api/token", 400), ("api/revoke", 400), ("authorize", 302)])
def test_odd_forms_are_answered(site, route, status):
    latin = {"content-type": "application/x-www-form-urlencoded; charset=iso-8859-1"}

    assert site.http.post(f"/identity/o/{route}", content="client_id=a%00", headers=latin).status_code == status


@pytest.mark.parametrize("redirects", ['"' + "[" * 3000 + '"', "[" * 3000, '["http://localhost:x/"]'], ids=len)
def test_odd_redirects_are_refused(site, redirects):
    assert site.http.post("/identity/o/api/clients", content=f'{{"redirect_uris": {redirects}}}').status_code == 400


def test_revoke_and_reconnect_ends_the_agent_token_of_a_leaked_url(site, maya, caller, peer):
    leaked = maya.api("POST", "agents/planner/reconnect/")["token"]

    reply = maya.api("POST", f"apps/{maya.all('apps/')[0]['id']}/revoke-and-reconnect/")

    (agent,) = reply["agents"]
    assert agent["name"] == "planner" and leaked not in json.dumps(reply)
    assert caller.app.call("whoami", **{"as": leaked})["status"] == "question"
    assert caller.app.call("whoami", **{"as": agent["token"]})["name"] == "planner"


def test_consent_needs_the_csrf_token(maya):
    signed = unescape(re.search('name="request" value="(.*?)"', Flow(maya).ask().text)[1])

    sent = maya.pages.http.post("/identity/o/authorize", data={"request": signed, "scopes": "mcp", "action": "grant"})

    assert sent.status_code == 403 and maya.all("apps/") == []
