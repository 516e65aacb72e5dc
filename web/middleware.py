from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.functional import SimpleLazyObject

from accounts.models import Person
from core.refusals import Refusal
from switchboard_operator.prompts import live_prompts
from web.statuses import status_of
from web.unseen import reveal


class PagesMiddleware:
    """What holds for every page: the reader's time zone, no hidden characters, and a refusal shown as a page."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if "\x00" in request.path or any("\x00" in value for value in request.GET.values()):
            return _present(request, Refusal("invalid_argument", "The address holds a NUL character. Remove it."))
        own_zone = "" if request.path.startswith("/api/") else getattr(request.user, "time_zone", "")
        with timezone.override(own_zone or "UTC"):
            response = self.get_response(request)
        if isinstance(response, HttpResponse) and response.get("Content-Type", "").startswith("text/html"):
            response.content = reveal(response.text)
        response.setdefault("Cache-Control", "no-store")  # a page or reply may show a token
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return _present(request, error) if isinstance(error, Refusal) else None


def _present(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse(refusal.as_json(), status=status_of(refusal))
    return render(request, "refused.html", {"refusal": refusal}, status=status_of(refusal))


def page_context(request: HttpRequest) -> dict[str, Any]:
    def count_prompts() -> int:
        person = getattr(request, "user", None)  # absent when the host was refused
        return live_prompts().filter(owner=person).count() if isinstance(person, Person) else 0

    return {
        "prompt_count": SimpleLazyObject(count_prompts),
        "site_url": settings.SITE_URL,
        "is_demo": settings.IS_DEMO,
        "email_is_set_up": settings.EMAIL_IS_SET_UP,
    }
