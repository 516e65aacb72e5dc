from django.http import JsonResponse

from core.refusals import Refusal, status_of

PATH = "/scim/v2"
MEDIA_TYPE = "application/scim+json"

# Providers read 409 as "this User exists", so no other conflict may have it.
_KINDS = {
    "taken": (409, "uniqueness"),
    "immutable": (400, "mutability"),
    "conflict": (400, "mutability"),
    "invalid_filter": (400, "invalidFilter"),
    "body_too_large": (413, None),
}


def scim_error(refusal: Refusal) -> JsonResponse:
    status = status_of(refusal)
    status, kind = _KINDS.get(refusal.code, (status, "invalidValue" if status == 400 else None))
    body = {"schemas": ["urn:ietf:params:scim:api:messages:2.0:Error"], "status": str(status)}
    body |= {"detail": refusal.message} | ({"scimType": kind} if kind else {})
    headers = {"Cache-Control": "no-store"} | ({"WWW-Authenticate": 'Bearer realm="SCIM"'} if status == 401 else {})
    return JsonResponse(body, status=status, content_type=MEDIA_TYPE, headers=headers)
