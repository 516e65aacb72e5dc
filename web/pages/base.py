import functools
import re
from collections.abc import Callable
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRefresh

from accounts.models import Person

View = Callable[..., HttpResponseBase]


def _signed_in(*methods: str) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @functools.wraps(view)
        def run(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            if isinstance(request.user, Person):
                return view(request, request.user, **arguments)
            if is_in_place(request):
                return HttpResponseClientRefresh()
            return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")

        return require_http_methods(methods)(run)

    return decorate


# Each hands its view the signed-in person, after the request.
page = _signed_in("GET", "HEAD")
form_page = _signed_in("GET", "HEAD", "POST")
action = _signed_in("POST")


def posted(request: HttpRequest) -> Any:
    """What to bind a form to."""
    return request.POST if request.method == "POST" else None


def status_for_form(request: HttpRequest) -> int:
    """A form that is rendered after a POST was refused."""
    return 400 if request.method == "POST" else 200


def is_in_place(request: HttpRequest) -> bool:
    """Whether a page's script sent this, and the page is staying where it is."""
    return "HX-Request" in request.headers


def in_place(problem: str = "", status: int = 200) -> HttpResponse:
    """The answer to a form that `call.js` sent."""
    return JsonResponse({"problem": problem}, status=status)


def download(content: str, name: str) -> HttpResponse:
    """Always as plain text and as an attachment, so that a browser never runs what an Agent sent."""
    safe_name = re.sub(r"[^\w. -]", "_", name).strip(". ") or "artifact.txt"
    headers = {"Content-Disposition": content_disposition_header(True, safe_name) or "attachment"}
    return HttpResponse(content, "text/plain; charset=utf-8", headers=headers)
