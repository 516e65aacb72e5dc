"""The three steps by which an app finds out where to sign in."""

import re
from collections.abc import Iterator

from django.utils.translation import gettext as _

from config.doctor.findings import Finding, failure, ok, quoted
from config.doctor.site import Site

_RESOURCE = "/.well-known/oauth-protected-resource/mcp"
_SERVER = "/.well-known/oauth-authorization-server"
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "registration_endpoint")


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
