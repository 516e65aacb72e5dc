"""What holds for every request: its language, its encoding, its session, and how a failure is shown."""

import logging
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote_to_bytes

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.exceptions import SessionInterrupted
from django.contrib.sessions.middleware import SessionMiddleware
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.utils import timezone, translation
from django.utils.cache import patch_vary_headers
from django.utils.functional import SimpleLazyObject
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.sessions import SessionStore
from core import limits
from core.languages import speaking
from core.refusals import Refusal, status_of
from web.errors import DATABASE_UNAVAILABLE, error_response, unavailable_response
from web.inbox.alerts import count_in_inbox
from web.invisible_characters import reveal
from web.membership.requirements import what_is_lacking
from web.views import page_above

logger = logging.getLogger(__name__)

_CHARSETS = {"utf-8", "utf8", "us-ascii", "ascii", "iso-8859-1", "latin1", "windows-1252", "utf-16"}
_FOR_PROGRAMS = ("/api/", "/identity/o/api/")


def language_asked_by(request: HttpRequest) -> str:
    """Django's LocaleMiddleware would translate for programs too, whose library may send the computer's language."""
    if request.path.startswith(_FOR_PROGRAMS):
        return settings.LANGUAGE_CODE
    return translation.get_language_from_request(request)


class LanguageAndEncodingMiddleware:
    """Refuses what cannot be decoded. It speaks the browser's language, until it is known who is asking."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        with translation.override(language_asked_by(request)):
            refusal = Refusal("invalid_argument", problem) if (problem := _why_unreadable(request)) else None
            response = error_response(request.path, refusal) if refusal else self.get_response(request)
        patch_vary_headers(response, ["Accept-Language"])
        return response


def _why_unreadable(request: HttpRequest) -> str:
    if not re.fullmatch(r"[0-9]{0,12}", request.headers.get("Content-Length", "")):
        return _("Content-Length must be the number of bytes in the body. Correct it.")
    if (request.encoding or "utf-8").lower() not in _CHARSETS:
        return _("That character set is not read here. Send UTF-8.")
    if request.content_type == "application/x-www-form-urlencoded":
        if request.body.count(b"%") > limits.FORM_ESCAPES:
            return _("That form is too large. Go back, and send less at once.")
        request.encoding = "utf-8"  # a form always is, though some HTTP libraries label it ISO-8859-1
        try:
            unquote_to_bytes(request.body).decode()
        except UnicodeDecodeError:
            return _("A form must be sent in UTF-8. Encode it so, and send it again.")
    query = (text for name, values in request.GET.lists() for text in (name, *values))
    if any("\x00" in text for text in (request.path, *query)):
        return _("The address holds a NUL character. Remove it.")
    return ""


def session_key_of(cookies: Mapping[str, str]) -> str | None:
    """None, as for someone not signed in, if the cookie is missing or is nothing that Django would have set."""
    key = cookies.get(settings.SESSION_COOKIE_NAME, "")
    return key if re.fullmatch(r"[a-z0-9]{8,40}", key) else None


def signed_in_person(cookies: Mapping[str, str]) -> Person | None:
    """For code that runs outside the session's middleware. None until they meet what their organisation requires."""
    request = HttpRequest()
    request.session = SessionStore(session_key_of(cookies))
    person = auth.get_user(request)
    return person if isinstance(person, Person) and not what_is_lacking(request, person) else None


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
        # What a stale address was below has gone with it, so that leads back to its list.
        below = "/".join(request.path.split("/")[:3]) if error.code == "not_found" else request.path
        return render(request, "refused.html", {"refusal": error, "way_on": page_above(below)}, status=status_of(error))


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
