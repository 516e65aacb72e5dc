"""A real OpenID Connect provider on loopback, and a browser's way through it."""

import contextlib
import logging
import os
import re
import time
from html import unescape
from unittest import mock

import httpx2
from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value
from django.utils import timezone

from accounts.models import Domain, Organisation
from tests.support.doors import PASSWORD, Pages

ADMIN_PAGE = "/admin/accounts/domain/"


class Provider:
    def __init__(self, url):
        self.url, self.http = url, httpx2.Client(base_url=url, trust_env=False)

    def register(self, owner):
        """The fields of admin's form, for a new client."""
        back = f"{owner.site.url}/accounts/sso/{owner.code}/callback/"
        client = self.http.post("/oauth2/clients", json={"redirect_uris": [back]}).json()
        return {"issuer": self.url, "client_id": client["client_id"], "secret": client["client_secret"]}

    def set_up(self, owner, **changes):
        replaces = re.search('name="replaces"(?: value="(.*?)")?', owner.pages.text(ADMIN_PAGE))[1] or ""
        return owner.pages.submit(f"{ADMIN_PAGE}provider/", **self.register(owner) | changes, replaces=replaces)

    def knows(self, subject, email, **claims):
        self.http.put(f"/users/{subject}", json={"email": email, **claims}).raise_for_status()

    def begin(self, pages, email="", **fields):
        with mock.patch.object(pages.http, "follow_redirects", False):
            return pages.submit("/accounts/sso/", email=email, **fields).headers["location"]

    def answer(self, url, subject):
        return self.http.post(url, data={"sub": subject}).headers["location"]

    def sign_in(self, pages, subject, email, *, typed=None, next="/", **claims):
        self.knows(subject, email, **claims)
        return pages.get(self.answer(self.begin(pages, typed or email, next=next), subject))


@contextlib.contextmanager
def running_provider():
    from oidc_provider_mock import run_server_in_thread  # slow to import

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with (
        mock.patch.dict(os.environ, AUTHLIB_INSECURE_TRANSPORT="1"),
        run_server_in_thread(require_client_registration=True, require_nonce=True) as server,
    ):
        yield Provider(f"http://127.0.0.1:{server.server_port}")


def prove(owner, name):
    Domain.objects.create(organisation=Organisation.objects.get(code=owner.code), name=name, proved_at=timezone.now())


def code_for(secret, step=0):
    return format_hotp_value(hotp_value(secret, int(time.time()) // 30 + step))


def enrol(pages):
    """Turns two-factor on, and gives its secret."""
    if pages.get("/accounts/2fa/totp/activate/").url.path == "/accounts/reauthenticate/":
        pages.submit("/accounts/reauthenticate/", password=PASSWORD, next="/accounts/2fa/totp/activate/")
    secret = re.search("[A-Z2-7]{32}", pages.text("/accounts/2fa/totp/activate/").partition("authenticator_secret")[2])[
        0
    ]
    assert "recovery-codes" in pages.submit("/accounts/2fa/totp/activate/", code=code_for(secret)).url.path
    return secret


def by_password(site, email):
    pages = Pages(site)
    pages.submit("/accounts/login/", login=email, password=PASSWORD)
    return pages


def words(response):
    return unescape(response.text)
