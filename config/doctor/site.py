"""The site URL: whether it is fit for use, and leads to this installation."""

import ipaddress
import os
import secrets
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urljoin, urlsplit

import httpx2
from cryptography import x509
from django.conf import settings
from django.utils.translation import gettext as _

from config.doctor import probe
from config.doctor.findings import TIMEOUT_SECONDS, Finding, failure, ok, quoted, warning
from core.origins import is_loopback

_RENEWAL = timedelta(days=14)


@dataclass
class Reply:
    url: str
    status: int
    headers: httpx2.Headers
    fields: dict[str, Any]  # empty unless the body is a JSON object
    certificate: bytes | None

    @property
    def is_redirect(self) -> bool:
        return 300 <= self.status < 400

    def __str__(self) -> str:
        if not self.is_redirect:
            return f"HTTP {self.status}"
        target = urlsplit(urljoin(self.url, self.headers.get("location", "")))  # its query could hold a token
        shown = f"{target.scheme}://{target.netloc.rpartition('@')[2]}{target.path}"
        return _("a redirect to {url}").format(url=quoted(shown))


class Site:
    """Asks the site URL alone: it follows no redirect, and ignores HTTP_PROXY."""

    def __init__(self, url: str) -> None:
        self.url, self._nonce = url, secrets.token_hex(16)
        self.seen: dict[str, Any] = {}  # how a request arrived, once the server has proved to be ours

    def ask(self, method: str, path: str, headers: dict[str, str] | None = None) -> Reply:
        trust = httpx2.create_ssl_context()  # honours SSL_CERT_FILE
        with (
            httpx2.Client(verify=trust, trust_env=False, timeout=TIMEOUT_SECONDS) as client,
            client.stream(method, self.url + path, headers=headers, json={} if method == "POST" else None) as response,
        ):
            tls = response.extensions["network_stream"].get_extra_info("ssl_object")
            certificate = tls.getpeercert(True) if tls else None
            return Reply(self.url + path, response.status_code, response.headers, _fields(response), certificate)

    def probe(self, method: str, path: str, headers: dict[str, str] | None = None) -> Reply:
        return self.ask(method, path, {probe.HEADER: probe.signed(self._nonce), **(headers or {})})

    def is_ours(self, reply: Reply) -> bool:
        return reply.fields.get("proof") == probe.proof(self._nonce)


def _fields(response: httpx2.Response) -> dict[str, Any]:
    if "json" not in response.headers.get("content-type", ""):
        return {}
    response.read()
    try:
        body = response.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def judge_url(url: str, *, is_set: bool) -> Finding:
    topic, parts = _("Site URL"), urlsplit(url)
    advice = _("Put a TLS proxy in front, and set SWITCHBOARD_SITE_URL to its https:// address.")
    if is_loopback(parts.hostname):
        if is_set:
            return ok(topic, _("{url}, for this machine alone.").format(url=url))
        return ok(topic, _("Not set, which suits this machine alone. To serve others, set SWITCHBOARD_SITE_URL."))
    if parts.scheme == "https":
        return ok(topic, _("{url}, with HTTPS.").format(url=url))
    text = _("{url} has no HTTPS: passwords and tokens travel in the clear, and apps may refuse to sign in.")
    return (warning if _is_private(parts.hostname or "") else failure)(topic, text.format(url=url), advice)


def _is_private(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".localhost", ".internal", ".lan", ".home.arpa"))


def check_site(site: Site) -> Iterator[Finding]:
    yield judge_url(site.url, is_set=settings.SITE_URL_IS_SET)
    try:
        reply = site.probe("GET", "/healthz")
    except httpx2.TransportError as error:
        yield _unreachable(site.url, error)
        return
    if reply.certificate:
        yield _judge_certificate(x509.load_der_x509_certificate(reply.certificate))
    if not site.is_ours(reply):
        yield _not_ours(site.url, reply)
    elif (theirs := reply.fields["site_url"]) != (settings.SITE_URL if settings.SITE_URL_IS_SET else ""):
        text = (
            _("It runs with SWITCHBOARD_SITE_URL={url}, and this command does not.").format(url=quoted(theirs))
            if theirs
            else _("It runs without SWITCHBOARD_SITE_URL, and this command has it.")
        )
        yield failure(_("Server"), text, _("Give both the same value. The server reads it when it starts."))
    else:
        site.seen = reply.fields
        yield ok(_("Server"), _("{url} answers, and is this installation.").format(url=site.url))


def _unreachable(url: str, error: Exception) -> Finding:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        advice = _(
            "Give the proxy a current certificate for the host in SWITCHBOARD_SITE_URL, with its full chain. "
            "For a private authority, name its certificate in SSL_CERT_FILE."
        )
        reason = quoted(getattr(cause, "verify_message", cause))
        return failure(_("Certificate"), _("It is not trusted ({cause}).").format(cause=reason), advice)
    if cause or (url.startswith("https:") and "handshake" in str(error)):
        advice = _("Switchboard does no TLS itself. Put a TLS proxy at that port, or correct SWITCHBOARD_SITE_URL.")
        return failure(_("Server"), _("{url} does not answer with TLS.").format(url=url), advice)
    advice = (
        _("Start `switchboard serve` and any proxy, or correct SWITCHBOARD_SITE_URL.")
        if settings.SITE_URL_IS_SET
        else _("Start `switchboard serve`. If it listens elsewhere, give the doctor the same --port and --host.")
    )
    return failure(_("Server"), _("Nothing answers at {url} ({cause}).").format(url=url, cause=quoted(error)), advice)


def _not_ours(url: str, reply: Reply) -> Finding:
    error = reply.fields.get("error")
    if isinstance(error, dict) and error.get("code") == "other_key":
        text = _("{url} is a Switchboard with another secret key.")
        advice = _("Use the server's SWITCHBOARD_DATA_DIR or SWITCHBOARD_SECRET_KEY, or correct SWITCHBOARD_SITE_URL.")
    elif "sweeps" in reply.fields:
        text = _("{url} is a Switchboard, but did not answer the doctor.")
        advice = _("Restart it if you have upgraded, and let the proxy pass the Switchboard-Doctor header.")
    elif reply.status in (502, 503, 504):
        text = _("The proxy at {url} cannot reach the server ({reply}).")
        advice = _("Start `switchboard serve`, and point the proxy at its --host and --port (nginx: proxy_pass).")
    else:
        text = _("{url}/healthz answers with {reply}, and not as Switchboard does.")
        advice = _("Set SWITCHBOARD_SITE_URL to the server's final address, and let the proxy pass every path.")
        if not settings.SITE_URL_IS_SET:
            advice = _("Another program has that port. Give `switchboard serve` and the doctor a free one with --port.")
    return failure(_("Server"), text.format(url=url, reply=reply), advice)


def _judge_certificate(certificate: x509.Certificate) -> Finding:
    topic, ends = _("Certificate"), certificate.not_valid_after_utc
    # Some certificates last only days, and are renewed in their last third.
    if ends - datetime.now(UTC) < min(_RENEWAL, (ends - certificate.not_valid_before_utc) / 4):
        text = _("It expires on {day}.").format(day=ends.date())
        return warning(topic, text, _("Renew it, and reload the proxy."))
    if os.environ.get("SSL_CERT_FILE"):
        return ok(topic, _("Trusted through SSL_CERT_FILE, and valid until {day}.").format(day=ends.date()))
    return ok(topic, _("Trusted, and valid until {day}.").format(day=ends.date()))
