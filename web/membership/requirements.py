"""Keeps a session from every page until it meets what its organisation requires."""

import enum
from collections.abc import Callable
from typing import Any

from allauth.account.authentication import get_authentication_records
from allauth.mfa.utils import is_mfa_enabled
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django_htmx.http import HttpResponseClientRefresh

from accounts.models import Person
from core.refusals import Refusal
from membership.sign_in.models import Identity
from membership.sign_in.requirements import fallback_admins
from web.errors import DATABASE_UNAVAILABLE, error_response, unavailable_response
from web.views import is_in_place, page

SSO = "sso"  # among the session's authentication records
_AFTER_ENROLLING = "after_enrolling"  # in the session


class Lack(enum.Enum):
    """Each has the page that asks for it, then those that it takes."""

    PROVIDER = ("sso",)
    ENROLMENT = ("two_factor_required", "mfa_activate_totp", "account_reauthenticate")
    CODE = ("mfa_reauthenticate",)


_ALWAYS_OPEN = ("account_logout", "sso", "sso_callback")


def what_is_lacking(request: HttpRequest, person: Person) -> Lack | None:
    organisation, records = person.organisation, get_authentication_records(request, person)
    identities = [each["identity"] for each in records if each["method"] == SSO]
    if identities and Identity.objects.filter(person=person, public_id__in=identities).exists():
        return None  # a second factor is then the provider's business
    methods = {each["method"] for each in records}
    if identities and "password" not in methods:
        return Lack.PROVIDER  # the link that let this session in has ended
    if not (organisation.require_sso or organisation.require_two_factor):
        return None
    is_enrolled = is_mfa_enabled(person)
    if organisation.require_sso:
        if not (person.is_admin and person.has_usable_password()):
            return Lack.PROVIDER
        # After `changepassword --two-factor-off` there may be no fallback admin, and one must then get back in.
        if not is_enrolled and fallback_admins(organisation.id, with_two_factor=True).exists():
            return Lack.PROVIDER
    if not is_enrolled:
        return Lack.ENROLMENT
    return None if "mfa" in methods else Lack.CODE


class RequirementsMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        return self.get_response(request)

    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponseBase | None:
        is_api = request.path.startswith("/api/")
        if is_api and request.headers.get("Authorization"):
            return None  # the API then ignores the session
        try:
            lack = what_is_lacking(request, request.user) if isinstance(request.user, Person) else None
        except DATABASE_UNAVAILABLE:
            return unavailable_response(request.path)
        if lack is None or getattr(request.resolver_match, "view_name", "") in (*_ALWAYS_OPEN, *lack.value):
            return None
        if is_api:
            message = _("Your organisation requires single sign-on or two-factor. Open any page to go on.")
            return error_response(request.path, Refusal("forbidden", message))
        if is_in_place(request):
            return HttpResponseClientRefresh()
        back = request.get_full_path() if request.method == "GET" else "/"
        return redirect(reverse(lack.value[0], query={"next": back}))


def next_page(request: HttpRequest, otherwise: str = "/") -> str:
    given = request.POST.get("next") or request.GET.get("next", "")
    return given if given.startswith("/") and url_has_allowed_host_and_scheme(given, None) else otherwise


@page
def two_factor_required(request: HttpRequest, person: Person) -> HttpResponse:
    """The recovery codes lead back here, and so on to where they were going."""
    if what_is_lacking(request, person) != Lack.ENROLMENT:
        return redirect(request.session.pop(_AFTER_ENROLLING, "/"))
    request.session[_AFTER_ENROLLING] = next_page(request)
    return render(request, "mfa/required.html")
