"""An App's side of the OAuth flow."""

import base64
import hashlib
import re
from html import unescape
from urllib.parse import parse_qsl, urlsplit

from tests.support.doors import App, tool_call

VERIFIER = "v" * 50
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def register(site, **metadata):
    usual = {"client_name": "Cursor", "redirect_uris": [Flow.redirect], "token_endpoint_auth_method": "none"}
    return site.http.post("/identity/o/api/clients", json=usual | metadata)


class Flow:
    redirect = "http://localhost:8787/callback"

    def __init__(self, owner, client_id=None, redirect=redirect):
        self.site, self.pages = owner.site, owner.pages
        self.common = {"client_id": client_id or register(self.site).json()["client_id"], "redirect_uri": redirect}
        self.pages.http.follow_redirects = False

    def ask(self, **changes):
        query = {"response_type": "code", "code_challenge": CHALLENGE, "code_challenge_method": "S256", "state": "s"}
        query |= {"resource": f"{self.site.url}/mcp", "scope": "mcp", **self.common, **changes}
        return self.pages.get("/identity/o/authorize", params={k: v for k, v in query.items() if v})

    def consent(self, action="grant", **changes):
        signed = unescape(re.search('name="request" value="(.*?)"', self.ask(**changes).text)[1])
        sent = self.pages.submit("/identity/o/authorize", request=signed, scopes="mcp", action=action)
        return dict(parse_qsl(urlsplit(sent.headers["location"]).query))

    def exchange(self, **fields):
        return self.site.http.post("/identity/o/api/token", data=self.common | fields).json()

    def tokens(self, **fields):
        code = self.consent()["code"]
        return self.exchange(**{"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER} | fields)

    def refresh(self, tokens):
        return self.exchange(grant_type="refresh_token", refresh_token=tokens["refresh_token"])


def status_with(site, token, **headers):
    return (
        App(site, None, path="/mcp")
        .post(tool_call("rules", {}), authorization=f"Bearer {token}", **headers)
        .status_code
    )
