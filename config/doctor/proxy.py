"""What the proxy does to a request, as the server reports it, and to the documents that say where to sign in."""

import base64
import re
import secrets
from collections.abc import Iterator
from typing import Any

import httpx2
from django.utils.translation import gettext as _

from config.doctor import probe
from config.doctor.findings import Finding, failure, ok, quoted, warning
from config.doctor.site import Site

_RESOURCE = "/.well-known/oauth-protected-resource/mcp"
_SERVER = "/.well-known/oauth-authorization-server"
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "registration_endpoint")


def check_proxy(site: Site) -> Iterator[Finding]:
    yield _judge_host(site.url, site.seen["host"])
    if site.seen["forwarded_proto"] or site.url.startswith("https:"):
        yield _judge_scheme(site.url, site.seen["forwarded_proto"])
    yield _judge_client_address(site.seen)
    yield _check_mcp(site)
    yield _check_websocket(site)


def _judge_host(url: str, host: str) -> Finding:
    topic, sent = _("Host header"), httpx2.URL(url).netloc.decode()
    if host.lower() in (sent, url.partition("://")[2]):
        return ok(topic, _("It arrives unchanged."))
    text = _("The server sees {seen} in place of {sent}.").format(seen=quoted(host), sent=sent)
    return failure(topic, text, _("Make the proxy pass it on (nginx: proxy_set_header Host $http_host)."))


def _judge_scheme(url: str, forwarded: str) -> Finding:
    topic, scheme = _("Scheme"), url.partition(":")[0]
    if not forwarded:
        return ok(topic, _("No X-Forwarded-Proto arrives, and none is needed: SWITCHBOARD_SITE_URL decides."))
    if forwarded.partition(",")[0].strip().lower() == scheme:
        return ok(topic, _("X-Forwarded-Proto is {scheme}, as the site URL is.").format(scheme=scheme))
    text = _("X-Forwarded-Proto is {seen}, but the site URL is {scheme}.").format(seen=quoted(forwarded), scheme=scheme)
    return warning(topic, text, _("The server goes by SWITCHBOARD_SITE_URL. Correct that, or the proxy's header."))


def _judge_client_address(seen: dict[str, Any]) -> Finding:
    """The doctor sends no X-Forwarded-For, so each address in it was added by a proxy."""
    topic, added, expected = _("Client address"), len(seen["forwarded_for"]), seen["proxies"]
    if added == expected:
        address = quoted(seen["forwarded_for"][0] if added else seen["peer"])
        text = _("The server sees {address}, from X-Forwarded-For.") if added else _("The server sees {address}.")
        return ok(topic, text.format(address=address))
    if not added:
        text = _("No X-Forwarded-For arrives, so everyone shares one sign-in rate limit, or can forge an address.")
        advice = _("Make the proxy add it (nginx: proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for).")
        return warning(topic, text, advice)
    counts = {"added": added, "expected": expected}
    advice = _("Set SWITCHBOARD_PROXIES={added}, or make each proxy add to the header.").format(**counts)
    if added < expected:
        text = _("SWITCHBOARD_PROXIES is {expected}, but X-Forwarded-For shows {added}, so signing in fails.")
        return failure(topic, text.format(**counts), advice)
    text = _("SWITCHBOARD_PROXIES is {expected}, but X-Forwarded-For shows {added}, so people share a rate limit.")
    return warning(topic, text.format(**counts), _("Set SWITCHBOARD_PROXIES={added}.").format(**counts))


def _check_mcp(site: Site) -> Finding:
    reply = site.probe("POST", "/mcp", {"authorization": probe.AUTHORIZATION})
    if not site.is_ours(reply):
        text = _("/mcp is answered with {reply}, and does not reach this server.").format(reply=reply)
        return failure("MCP", text, _("Make the proxy pass /mcp as it is: no redirect, added slash or login."))
    if not reply.fields["authorization_arrived"]:
        text = _("The proxy drops or replaces the Authorization header, so no app can stay signed in.")
        return failure("MCP", text, _("Make it pass the header on (nginx: remove proxy_set_header Authorization)."))
    return ok("MCP", _("/mcp is reached with its Authorization header, and no redirect."))


def _check_websocket(site: Site) -> Finding:
    key = base64.b64encode(secrets.token_bytes(16)).decode()
    upgrade = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13", "sec-websocket-key": key}
    try:
        reply = site.probe("GET", "/ws/", upgrade | {"origin": site.url})
    except httpx2.TransportError as error:
        cause = quoted(error)
    else:
        if reply.status == 101:
            return ok("WebSocket", _("/ws/ is upgraded."))
        cause = _("the Upgrade header does not arrive") if site.is_ours(reply) else str(reply)
    text = _("/ws/ is not upgraded ({cause}), so pages do not show new rings.").format(cause=cause)
    advice = _("Make the proxy use HTTP/1.1 and pass Upgrade and Connection, as deploy/nginx.conf does.")
    return failure("WebSocket", text, advice)


def check_sign_in(site: Site) -> Iterator[Finding]:
    yield from [*_check_challenge(site), *_check_metadata(site)] or [
        ok(_("Sign-in"), _("The 401 challenge and both metadata documents agree with the site URL."))
    ]


def _check_challenge(site: Site) -> Iterator[Finding]:
    reply = site.ask("POST", "/mcp")
    named = re.search(r'resource_metadata="([^"]*)"', reply.headers.get("www-authenticate", ""))
    if reply.status != 401:
        text = _("Without a token, /mcp answers with {reply} in place of 401.").format(reply=reply)
        yield failure(_("Sign-in"), text, _("Correct any failure above, and let the proxy pass the server's 401."))
    elif not named:
        text = _("The 401 from /mcp does not say where to sign in.")
        yield failure(_("Sign-in"), text, _("Make the proxy pass the server's WWW-Authenticate header."))
    elif named[1] != site.url + _RESOURCE:
        yield _disagreement(_("The 401 challenge"), "resource_metadata", named[1], site.url + _RESOURCE)


def _check_metadata(site: Site) -> Iterator[Finding]:
    documents: dict[str, dict[str, object]] = {
        _RESOURCE: {"resource": f"{site.url}/mcp", "authorization_servers": [site.url]},
        _SERVER: {"issuer": site.url},
    }
    for path, expected in documents.items():
        reply = site.ask("GET", path)
        if reply.status != 200 or not reply.fields:
            text = _("{path} answers with {reply}, and no metadata.").format(path=path, reply=reply)
            advice = _("Correct any failure above, and let the proxy pass /.well-known/oauth-* to the server.")
            yield failure(_("Sign-in"), text, advice)
            continue
        wrong = [(name, value) for name, value in expected.items() if reply.fields.get(name) != value]
        if path == _SERVER:
            elsewhere = (name for name in _ENDPOINTS if not str(reply.fields.get(name)).startswith(f"{site.url}/"))
            wrong += [(name, f"{site.url}/...") for name in elsewhere]
        for name, value in wrong[:1]:
            yield _disagreement(path, name, reply.fields.get(name), value)


def _disagreement(where: str, name: str, found: object, expected: object) -> Finding:
    text = _("{where} gives {name} as {found} in place of {expected}.")
    advice = _("Give every server the same SWITCHBOARD_SITE_URL, and let no proxy rewrite or cache the reply.")
    return failure(_("Sign-in"), text.format(where=where, name=name, found=quoted(found), expected=expected), advice)
