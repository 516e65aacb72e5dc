import logging
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote_to_bytes

from django.conf import settings
from django.contrib.sessions.exceptions import SessionInterrupted
from django.contrib.sessions.middleware import SessionMiddleware
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.functional import SimpleLazyObject
from django.utils.translation import gettext as _

from accounts.models import Person
from core import limits
from core.languages import speaking
from core.refusals import Refusal, status_of
from web.errors import DATABASE_UNAVAILABLE, error_response, unavailable_response
from web.inbox.alerts import count_in_inbox
from web.invisible_characters import reveal

logger = logging.getLogger(__name__)

_CHARSETS = {"utf-8", "utf8", "us-ascii", "ascii", "iso-8859-1", "latin1", "windows-1252", "utf-16"}


class EncodingMiddleware:
    """Refuses a request that Django, or the database, would fail to decode."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        problem = None
        charset = (request.encoding or "utf-8").lower()
        if not re.fullmatch(r"[0-9]{0,12}", request.headers.get("Content-Length", "")):
            problem = _("Content-Length must be the number of bytes in the body. Correct it.")
        elif charset not in _CHARSETS:
            problem = _("That character set is not read here. Send UTF-8.")
        elif request.content_type == "application/x-www-form-urlencoded":
            # Django takes these only as UTF-8. Some HTTP libraries label plain ASCII as ISO-8859-1.
            if request.body.count(b"%") > limits.FORM_ESCAPES:
                problem = _("That form is too large. Go back, and send less at once.")
            elif charset in ("utf-8", "utf8") or unquote_to_bytes(request.body).isascii():
                request.encoding = "utf-8"
            else:
                problem = _("A form must be sent in UTF-8. Encode it so, and send it again.")
        if not problem and ("\x00" in request.path or any("\x00" in text for text in _query_texts(request))):
            problem = _("The address holds a NUL character. Remove it.")
        if problem:
            return error_response(request.path, Refusal("invalid_argument", problem))
        return self.get_response(request)


def _query_texts(request: HttpRequest) -> list[str]:
    return [text for name, values in request.GET.lists() for text in (name, *values)]


def session_key_of(cookies: Mapping[str, str]) -> str | None:
    """None, as for someone not signed in, if the cookie is missing or is nothing that Django would have set."""
    key = cookies.get(settings.SESSION_COOKIE_NAME, "")
    return key if re.fullmatch(r"[a-z0-9]{8,40}", key) else None


class SessionsMiddleware(SessionMiddleware):
    """Django's, which would query for any cookie at all, and would report a timeout as a sign-out."""

    def process_request(self, request: HttpRequest) -> None:
        request.session = self.SessionStore(session_key_of(request.COOKIES))

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        try:
            return super().process_response(request, response)
        except DATABASE_UNAVAILABLE as error:
            return _unavailable(request, error)
        except SessionInterrupted as error:
            cause = error.__context__ and error.__context__.__context__  # Django wraps it twice
            if isinstance(cause, DATABASE_UNAVAILABLE):
                return _unavailable(request, cause)
            raise


class PagesMiddleware:
    """What holds for every page: the reader's zone and language, no hidden characters, and errors as pages."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        try:
            own_zone = "" if request.path.startswith("/api/") else getattr(request.user, "time_zone", "")
            language = None if request.path.startswith("/api/") else getattr(request.user, "language", None)
        except DATABASE_UNAVAILABLE as error:
            return _unavailable(request, error)
        with timezone.override(own_zone or "UTC"), speaking(language):
            response = self.get_response(request)
        if isinstance(response, HttpResponse) and response.get("Content-Type", "").startswith("text/html"):
            response.content = reveal(response.text)
        response.setdefault("Cache-Control", "no-store")  # a page or reply may show a token
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, DATABASE_UNAVAILABLE):
            return _unavailable(request, error)
        if not isinstance(error, Refusal):
            return None
        if request.path.startswith("/api/"):
            return JsonResponse(error.as_json(), status=status_of(error))
        return render(request, "refused.html", {"refusal": error}, status=status_of(error))


def _unavailable(request: HttpRequest, error: Exception) -> HttpResponse:
    logger.error("The database failed during a request: %s", type(error.__cause__ or error).__name__)
    return unavailable_response(request.path)


def page_context(request: HttpRequest) -> dict[str, Any]:
    def count_prompts() -> int:
        person = getattr(request, "user", None)  # absent when the host was refused
        try:
            return count_in_inbox(person) if isinstance(person, Person) else 0
        except DATABASE_UNAVAILABLE:  # error pages show the count too, and must not fail for want of it
            return 0

    return {
        "prompt_count": SimpleLazyObject(count_prompts),
        "site_url": settings.SITE_URL,
        "is_demo": settings.IS_DEMO,
        "email_is_set_up": settings.EMAIL_IS_SET_UP,
    }
