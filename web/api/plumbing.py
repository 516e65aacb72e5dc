"""What DRF's settings name: who is asking, how a body is read, and how a refusal looks."""

from typing import Any

from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.parsers import JSONParser
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.models import Person
from accounts.personal_tokens import person_with_token
from core.refusals import Refusal
from core.text import quotable

_CODES = {401: "unauthorized", 403: "forbidden", 404: "not_found", 405: "method_not_allowed"}


class PersonalTokenAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Person, None] | None:
        header = request.headers.get("Authorization")
        if not header:
            return None
        scheme, _, token = header.partition(" ")
        person = person_with_token(token.strip()) if scheme.lower() == "bearer" else None
        if person is None:
            raise exceptions.AuthenticationFailed("That is not a personal token. Make one (sbp_…) under Settings.")
        return person, None

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class JsonObjectParser(JSONParser):
    def parse(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            body = super().parse(*args, **kwargs)
        except RecursionError:
            body = None
        if not isinstance(body, dict):
            raise exceptions.ParseError("The body must be one flat JSON object.")
        return body


def present_error(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, exceptions.APIException):
        code = _CODES.get(error.status_code, "invalid_argument")
        headers = {"WWW-Authenticate": "Bearer"} if error.status_code == 401 else None
        return Response(Refusal(code, quotable(str(error.detail), 200)).as_json(), error.status_code, headers=headers)
    return None  # `PagesMiddleware` presents refusals and database failures
