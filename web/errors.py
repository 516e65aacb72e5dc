"""Error responses that need no database, session or signed-in person."""

from django.db import InterfaceError, InternalError, OperationalError
from django.http import HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from core.refusals import Refusal, status_of

# A timeout or a lost connection. Other database errors are bugs, and are logged as such.
DATABASE_UNAVAILABLE = (OperationalError, InterfaceError, InternalError)


def error_response(path: str, refusal: Refusal) -> HttpResponse:
    headers, status = {"Cache-Control": "no-store"}, status_of(refusal)
    if path.startswith("/api/"):
        return JsonResponse(refusal.as_json(), status=status, headers=headers)
    if path.startswith("/scim/"):
        return scim_error(refusal)
    if path.startswith("/identity/o/api/"):  # OAuth clients expect the shape that RFC 6749 gives
        code = "temporarily_unavailable" if status == 503 else "invalid_request"
        return JsonResponse({"error": code, "error_description": refusal.message}, status=status, headers=headers)
    return HttpResponse(render_to_string("refused.html", {"refusal": refusal}), status=status, headers=headers)


def unavailable_response(path: str) -> HttpResponse:
    message = _(
        "Switchboard is busy or cannot reach its database. Try again in a few seconds. "
        "If you were changing something, check first whether it was saved."
    )
    response = error_response(path, Refusal("unavailable", message))
    response["Retry-After"] = "5"
    return response


SCIM_PATH = "/scim/v2"
SCIM_MEDIA_TYPE = "application/scim+json"

# Providers read 409 as "this User exists", so no other conflict may have it.
_SCIM_ERRORS = {
    "taken": (409, "uniqueness"),
    "immutable": (400, "mutability"),
    "conflict": (400, "mutability"),
    "invalid_filter": (400, "invalidFilter"),
    "body_too_large": (413, None),
}


def scim_error(refusal: Refusal) -> JsonResponse:
    status = status_of(refusal)
    status, kind = _SCIM_ERRORS.get(refusal.code, (status, "invalidValue" if status == 400 else None))
    body = {"schemas": ["urn:ietf:params:scim:api:messages:2.0:Error"], "status": str(status)}
    body |= {"detail": refusal.message} | ({"scimType": kind} if kind else {})
    headers = {"Cache-Control": "no-store"} | ({"WWW-Authenticate": 'Bearer realm="SCIM"'} if status == 401 else {})
    return JsonResponse(body, status=status, content_type=SCIM_MEDIA_TYPE, headers=headers)
