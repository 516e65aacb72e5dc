"""Which language a request is answered in."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.utils import translation
from django.utils.cache import patch_vary_headers

_FOR_PROGRAMS = ("/api/", "/identity/o/api/")


class BrowserLanguageMiddleware:
    """The browser's language, until `PagesMiddleware` or the API knows who is asking and what they chose.

    Django's LocaleMiddleware would translate for programs too, whose HTTP library may send the computer's language.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        with translation.override(language_asked_by(request)):
            response = self.get_response(request)
        patch_vary_headers(response, ["Accept-Language"])
        return response


def language_asked_by(request: HttpRequest) -> str:
    if request.path.startswith(_FOR_PROGRAMS):
        return settings.LANGUAGE_CODE
    return translation.get_language_from_request(request)
