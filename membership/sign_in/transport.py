"""Sends allauth's requests through the guarded client. Importing `requests` is slow, so import this late."""

import io
from typing import Any

import requests
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from requests.adapters import BaseAdapter

from outbox import http
from outbox.failures import Cause, Failure

_SECONDS = 8  # someone is waiting for a page
_MOST_BYTES = 256 * 1024


class _Guarded(BaseAdapter):
    def send(self, request: requests.PreparedRequest, *arguments: Any, **options: Any) -> requests.Response:
        body: Any = request.body
        reply = http.request(
            request.method or "GET",
            request.url or "",
            headers={name: str(value) for name, value in request.headers.items()},
            body=body.encode() if isinstance(body, str) else body,
            seconds=_SECONDS,
            most_bytes=_MOST_BYTES,
        )
        if 300 <= reply.status < 400:
            raise Failure(Cause.REDIRECT, f"HTTP {reply.status}")
        response = requests.Response()
        response.status_code, response.raw, response.request = reply.status, io.BytesIO(reply.body), request
        response.headers.update({"content-type": "", **reply.headers})
        return response

    def close(self) -> None:
        """No connection is kept."""


def guarded_session() -> requests.Session:
    session = requests.Session()
    session.trust_env = False  # or it would send what .netrc holds
    session.headers.clear()
    session.headers["Accept"] = "application/json"
    session.adapters.clear()
    session.mount("", _Guarded())
    return session


class GuardedAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def get_requests_session(self) -> requests.Session:
        return guarded_session()
