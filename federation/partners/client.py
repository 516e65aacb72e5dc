"""One request to a partner's server: an A2A `SendMessage` that holds a single data part."""

import json
import re
from typing import Any

from core.sizes import Json
from core.tokens import new_id
from federation.a2a import headers_for, post
from outbox import http
from outbox.failures import Cause, Failure, failure_for

EXTENSION = "urn:switchboard:a2a:partners:1"
QUESTIONS = "urn:switchboard:a2a:questions:1"  # what lines have gained since: see `PartnerTransport.check_supported`
EXTENSIONS = (EXTENSION, QUESTIONS)
PATH = "/a2a/partners/"
_UPLOAD_SECONDS = 300


class Refused(Failure):
    """The other server understood, and said no. Its own words are never shown, only this code."""

    def __init__(self, reason: str) -> None:
        self.reason = reason.lower() if re.fullmatch(r"[A-Z_]{1,30}", reason) else "unknown"
        super().__init__(Cause.REFUSED, self.reason)


def message_with(data: Json, role: str) -> Json:
    return {"messageId": new_id(), "role": role, "extensions": [EXTENSION], "parts": [{"data": data}]}


def ask(server: str, token: str, data: Json, *, seconds: float | None = None) -> Any:
    """Gives the reply's data, which is not to be trusted."""
    headers, params = (
        headers_for(token) | {"A2A-Extensions": ", ".join(EXTENSIONS)},
        {"message": message_with(data, "ROLE_USER")},
    )
    reply = post(server + PATH, headers, "SendMessage", params, seconds=seconds)
    if not reply.ok:
        raise failure_for(reply, gone=())
    try:
        answer = json.loads(reply.body)
        if "error" in answer:
            raise Refused(str(answer["error"]["data"][0]["reason"]))
        return answer["result"]["message"]["parts"][0]["data"]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise unreadable() from None


def unreadable() -> Failure:
    return Failure(Cause.REFUSED, "unreadable reply")


def upload(server: str, path: str, content: bytes) -> None:
    reply = http.request("PUT", server + path, body=content, seconds=_UPLOAD_SECONDS)
    if reply.status in (400, 413):
        raise Refused("FILE")
    if not reply.ok:
        raise failure_for(reply, gone=())
