"""Slack's Web API: the SDK's client, with the outbox's guarded HTTP underneath."""

import json
import re
from collections.abc import Mapping
from typing import Any

from django.conf import settings

from outbox import http
from outbox.failures import PERMANENT_STATUSES, Cause, Failure, Reply, failure_for

_CHECK_SECONDS = 8  # an admin is waiting
# Slack answers most errors with HTTP 200. Any that is not listed here would only come again.
_BUSY = {"ratelimited", "rate_limited", "message_limit_exceeded"}
_TEMPORARY = {
    "fatal_error",
    "internal_error",
    "org_login_required",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
    "update_failed",
}
# These would meet every message that waits for the same person.
_GONE = {"account_inactive", "invalid_auth", "missing_scope", "token_expired", "token_revoked"}


def identify(token: str) -> tuple[str, str]:
    """The id and the name of the token's workspace."""
    answer = _client(token, _CHECK_SECONDS).auth_test()
    return _id_in(answer, "team_id"), "".join(filter(str.isprintable, str(answer.get("team", ""))))


def post_message(token: str, user_id: str, content: Mapping[str, Any]) -> tuple[str, str]:
    """Gives the channel and the `ts`, which together name the message."""
    as_written = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    answer = _client(token).chat_postMessage(channel=user_id, parse="none", **as_written, **content)
    return _id_in(answer, "channel"), _id_in(answer, "ts")


def update_message(token: str, channel: str, ts: str, content: Mapping[str, Any]) -> tuple[str, str]:
    _client(token).chat_update(channel=channel, ts=ts, parse="none", **content)
    return channel, ts


def _client(token: str, seconds: float | None = None) -> Any:
    from slack_sdk import WebClient  # most servers never use Slack

    class GuardedClient(WebClient):
        """Each of the SDK's methods ends in `api_call`, whose own would follow redirects and read without limit."""

        def api_call(self, api_method: str, **request: Any) -> Any:
            given = request.get("json") or request.get("params") or {}
            body = json.dumps({name: value for name, value in given.items() if value is not None}).encode()
            headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json; charset=utf-8"}
            url = self.base_url + api_method
            return _read(http.request("POST", url, headers=headers, body=body, seconds=seconds, from_settings=True))

    return GuardedClient(token, base_url=settings.SLACK_API_URL)


def _read(reply: Reply) -> dict[str, Any]:
    if not reply.ok:
        raise failure_for(reply, permanent=PERMANENT_STATUSES, gone=())
    if (answer := reply.json_object()) is None:
        raise Failure(Cause.REFUSED, "invalid_json")
    if answer.get("ok") is True:
        return answer
    code = str(answer.get("error"))
    raise Failure(
        Cause.BUSY if code in _BUSY else Cause.REFUSED,
        code if re.fullmatch(r"[a-z_]{1,60}", code) else "unknown_error",
        permanent=code not in _BUSY | _TEMPORARY,
        gone=code in _GONE,
        retry_after=failure_for(reply).retry_after,
    )


def _id_in(answer: Mapping[str, Any], name: str) -> str:
    value = answer.get(name)
    if not (isinstance(value, str) and re.fullmatch(r"[A-Za-z0-9._-]{1,32}", value)):
        raise Failure(Cause.REFUSED, f"no_{name}", permanent=True)
    return value
