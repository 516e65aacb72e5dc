from core.refusals import Refusal

_STATUSES = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_host": 403,
    "not_found": 404,
    "already_decided": 409,
    "withdrawn": 409,
    "conflict": 409,
    "call_ended": 409,
    "still_ringing": 409,
    "key_reused": 409,
    "rate_limited": 429,
    "unavailable": 503,
}


def status_of(refusal: Refusal) -> int:
    return _STATUSES.get(refusal.code, 400)
