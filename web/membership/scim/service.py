"""What the endpoint offers, and the hand-over to scim2-server, which speaks the protocol."""

import contextlib
import json
import re

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from scim2_models import (
    AuthenticationScheme,
    Bulk,
    ChangePassword,
    ETag,
    Filter,
    Patch,
    SCIMException,
    ScimPolicy,
    ScimProvider,
    ServiceProviderConfig,
    Sort,
)
from scim2_server.handler import ScimHandler
from scim2_server.requests import ScimRequest
from scim2_server.responses import ScimResponse
from scim2_server.service import ScimService

from accounts.events import Provisioner
from core.refusals import Refusal
from core.sizes import check_values
from membership.scim.users import ChangedMeanwhile
from web.errors import SCIM_PATH
from web.membership.scim.resources import User
from web.membership.scim.storage import Members

PAGE = 200
_TRIES = 4
_MOST_VALUES = 1_000  # a User has about 50, and each PATCH operation validates it again

_BEARER = AuthenticationScheme(
    type=AuthenticationScheme.Type.oauthbearertoken, name="Bearer token", description="From Admin, Sign-in."
)
_CONFIG = ServiceProviderConfig(
    patch=Patch(supported=True),
    filter=Filter(supported=True, max_results=PAGE),
    bulk=Bulk(supported=False, max_operations=0, max_payload_size=0),
    change_password=ChangePassword(supported=False),
    sort=Sort(supported=False),
    etag=ETag(supported=False),
    authentication_schemes=[_BEARER],
)
# Providers send attributes that we do not keep. Entra also removes by value, and adds to a filter with no match.
_POLICY = ScimPolicy(
    unknown=ScimPolicy.Unknown.ignore,
    remove_value_as_filter=ScimPolicy.RemoveValue.apply,
    unmatched_path_filter=ScimPolicy.UnmatchedPathFilter.create,
)
_SERVICE = ScimService(ScimProvider([User], config=_CONFIG, policy=_POLICY))


def _handle(request: ScimRequest, by: Provisioner) -> ScimResponse:
    for _ in range(_TRIES):
        try:
            return ScimHandler(_SERVICE, Members(by, is_patch=request.method == "PATCH")).handle(request)
        except SCIMException as error:
            return _SERVICE.error_response(error)
        except ChangedMeanwhile:
            continue
    raise Refusal("unavailable", "Other requests keep changing this User. Try again in a few seconds.")


def answer(request: HttpRequest, path: str, body: bytes, by: Provisioner) -> HttpResponse:
    with contextlib.suppress(ValueError, RecursionError):  # the library says what is wrong with it
        check_values("body", json.loads(body), _MOST_VALUES)
    method, query = request.method or "", {name: request.GET.get(name, "") for name in request.GET}
    if "filter" in query:  # Entra asks for a User's manager before it sets one. None is kept, so none matches.
        query["filter"] = re.sub(r'(?i) and manager(\.value)? eq "[^"]*"$', ' and id eq "0"', query["filter"])
    if method == "PATCH" and not query.keys() & {"attributes", "excludedAttributes"}:
        query["excludedAttributes"] = "meta.version"  # or the library answers 204, where providers expect the User
    asked = ScimRequest(
        method, settings.SITE_URL + SCIM_PATH, f"/{path.strip('/')}", query, dict(request.headers), body
    )
    reply = _handle(asked, by)
    if reply.body is None:
        return HttpResponse(status=reply.status, headers=reply.headers)
    headers = dict(reply.headers)
    return JsonResponse(reply.body, status=reply.status, content_type=headers.pop("Content-Type"), headers=headers)
