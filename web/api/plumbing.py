"""What DRF's settings name: who is asking, how a body is read, and how a refusal looks."""

from io import BytesIO
from typing import IO, Any

from django.utils.translation import gettext as _
from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.parsers import JSONParser
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.models import Person, PersonalToken, TokenScope
from accounts.personal_tokens import find_personal_token
from core.languages import speaking
from core.refusals import Refusal
from core.sizes import check_before_parsing, check_values
from core.text import quotable
from core.times import iso

_CODES = {401: "unauthorized", 403: "forbidden", 404: "not_found", 405: "method_not_allowed"}


class PersonalTokenAuthentication(BaseAuthentication):
    """It checks the scope too. A permission class would not do, since a route that named its own would drop it."""

    def authenticate(self, request: Request) -> tuple[Person, PersonalToken] | None:
        header = request.headers.get("Authorization")
        if not header:
            return None
        scheme, _space, given = header.partition(" ")
        token = find_personal_token(given.strip()) if scheme.lower() == "bearer" else None
        if token is None:
            raise exceptions.AuthenticationFailed("That is not a personal token. Make one (sbp_…) under Settings.")
        with speaking(token.person.language):
            _check_token(token, _scope_needed_for(request))
        return token.person, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


def _scope_needed_for(request: Request) -> TokenScope:
    """Any change needs `all`, unless its route names a narrower `scope_to_change`."""
    if request.method in SAFE_METHODS:
        return TokenScope.READ
    return getattr((request.parser_context or {}).get("view"), "scope_to_change", TokenScope.ALL)


def _check_token(token: PersonalToken, needed: TokenScope) -> None:
    if token.has_expired:
        message = _("This personal token expired at %(time)s. Make a new one under Settings.")
        raise exceptions.AuthenticationFailed(message % {"time": iso(token.expires_at)})
    if not token.allows(needed):
        message = _(
            "This personal token has the scope `%(scope)s`, and this request needs `%(needed)s`. "
            "Make a token with that scope under Settings."
        )
        raise exceptions.PermissionDenied(message % {"scope": token.scope, "needed": needed.value})


def has_full_access(request: Request) -> bool:
    """A GET must ask this before it gives out anything that can be used to make a change."""
    return not isinstance(request.auth, PersonalToken) or request.auth.allows(TokenScope.ALL)


class JsonObjectParser(JSONParser):
    def parse(self, stream: IO[bytes], *args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            check_before_parsing(content := stream.read())
            body = super().parse(BytesIO(content), *args, **kwargs)
        except RecursionError:
            body = None
        if not isinstance(body, dict):
            raise exceptions.ParseError("The body must be one flat JSON object.")
        try:
            check_values("body", body)
        except Refusal:
            body.clear()  # or the traceback would keep it until the next full garbage collection
            raise
        return body


def present_error(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, exceptions.APIException):
        code = _CODES.get(error.status_code, "invalid_argument")
        headers = {"WWW-Authenticate": "Bearer"} if error.status_code == 401 else None
        return Response(Refusal(code, quotable(str(error.detail), 200)).as_json(), error.status_code, headers=headers)
    return None  # `PagesMiddleware` presents refusals and database failures
