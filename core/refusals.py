"""The one error that every door presents."""

from typing import Any

from django.utils.translation import gettext as _


class Refusal(Exception):
    """A request that is not carried out. Every door presents it; its message says what to do next."""

    def __init__(self, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details

    def as_json(self) -> dict[str, Any]:
        return {"error": {"code": self.code, "message": self.message, **self.details}}


def invalid(argument: str, problem: str) -> Refusal:
    return Refusal("invalid_argument", f"`{argument}` {problem}", argument=argument)


def body_too_large() -> Refusal:
    return Refusal("too_large", _("A request may be 2 MiB at most. Send less at once."))


def unavailable() -> Refusal:
    return Refusal(
        "unavailable",
        _(
            "Switchboard could not complete this just now, so it says nothing about what is waiting. "
            "Try again in a few seconds; repeat a line with the same `key`."
        ),
    )


_STATUSES = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_allowed": 403,
    "not_host": 403,
    "not_found": 404,
    "wrong_method": 405,
    "already_decided": 409,
    "withdrawn": 409,
    "conflict": 409,
    "call_ended": 409,
    "still_ringing": 409,
    "key_reused": 409,
    "rate_limited": 429,
    "unavailable": 503,
}


def status_of(refusal: Refusal, *, of_whole_body: bool = False) -> int:
    """For a door that answers in HTTP. A body that is too large gets 413, and one field that is gets 400."""
    if of_whole_body and refusal.code == "too_large":
        return 413
    return _STATUSES.get(refusal.code, 400)
