"""What the pages' views share."""

import functools
import re
from collections.abc import Callable
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import is_valid_path
from django.utils.encoding import escape_uri_path
from django.utils.http import content_disposition_header, url_has_allowed_host_and_scheme
from django.views.csrf import csrf_failure
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRefresh

from accounts.models import Person

View = Callable[..., HttpResponseBase]


class SecretPage(TemplateResponse):
    """Shows a token, a secret or a link once. Every other POST that changes something must answer with a redirect.

    The server has only the secret's digest, so `web.repeats` keeps this page for a double click or a reload.
    """


def page_above(path: str) -> str:
    """Where an action's address leads when it is opened, as from the address bar or after signing in."""
    while path != "/":
        path = path.rstrip("/").rpartition("/")[0] + "/"
        if (match := is_valid_path(path)) and "GET" in getattr(match.func, "methods", ()):
            break
    return escape_uri_path(path)


def _signed_in(*methods: str) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @functools.wraps(view)
        def run(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            if request.method not in methods:
                return redirect(page_above(request.path))
            if isinstance(request.user, Person):
                return view(request, request.user, **arguments)
            if is_in_place(request):
                return HttpResponseClientRefresh()
            return redirect_to_login(request.get_full_path() if "GET" in methods else page_above(request.path))

        vars(run)["methods"] = methods
        return require_http_methods(sorted({"GET", "HEAD", *methods}))(run)

    return decorate


# Each hands its view the signed-in person, after the request.
page = _signed_in("GET", "HEAD")
form_page = _signed_in("GET", "HEAD", "POST")
action = _signed_in("POST")


def way_back(request: HttpRequest) -> str:
    """The form's `next`, if it is a page of this site."""
    back = request.POST.get("next", "")
    return back if back.startswith("/") and back.isprintable() and url_has_allowed_host_and_scheme(back, None) else "/"


def form_expired(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Signing in renews the CSRF token, so a second click on Sign in or Sign up may bring the old one."""
    entrances = ("account_login", "account_signup", "mfa_authenticate")
    if request.resolver_match and request.resolver_match.url_name in entrances and request.user.is_authenticated:
        return redirect(way_back(request))
    return csrf_failure(request, reason)


def posted(request: HttpRequest) -> Any:
    """What to bind a form to."""
    return request.POST if request.method == "POST" else None


def status_for_form(request: HttpRequest) -> int:
    """A form that is rendered after a POST was refused."""
    return 400 if request.method == "POST" else 200


def is_in_place(request: HttpRequest) -> bool:
    """Whether a page's script sent this, and the page is staying where it is."""
    return "HX-Request" in request.headers


def in_place(problem: str = "", status: int = 200, outcome: str = "") -> HttpResponse:
    """The answer to a form that `call.js` sent."""
    return JsonResponse({"problem": problem, "outcome": outcome}, status=status)


def download(content: str, name: str) -> HttpResponse:
    """Always as plain text and as an attachment, so that a browser never runs what an Agent sent."""
    safe_name = re.sub(r"[^\w. -]", "_", name).strip(". ") or "artifact.txt"
    headers = {"Content-Disposition": content_disposition_header(True, safe_name) or "attachment"}
    return HttpResponse(content, "text/plain; charset=utf-8", headers=headers)
