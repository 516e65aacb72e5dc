"""The SCIM section of the Sign-in page."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest
from django.utils.translation import gettext as _

from accounts.models import Person
from membership.scim.tokens import keep_scim_token, make_scim_token, revoke_scim_token, scim_token_of
from web.admin.pages import Handler, Result
from web.admin.site import admin_of, site
from web.errors import SCIM_PATH
from web.views import SecretPage


def context(request: HttpRequest) -> dict[str, Any]:
    return {"scim_token": scim_token_of(admin_of(request).organisation_id), "scim_url": settings.SITE_URL + SCIM_PATH}


def make(request: HttpRequest, admin: Person) -> Result:
    token = make_scim_token(by=admin, seen=request.POST.get("seen", ""))
    shown = {**site.each_context(request), **context(request), "title": _("Your SCIM token"), "token": token}
    return SecretPage(request, "admin/scim_token.html", shown)


def keep(request: HttpRequest, admin: Person) -> None:
    keep_scim_token(by=admin, seen=request.POST.get("seen", ""))
    messages.success(request, _("The SCIM token is kept."))


def revoke(request: HttpRequest, admin: Person) -> None:
    revoke_scim_token(by=admin, seen=request.POST.get("seen", ""))
    messages.success(request, _("The SCIM token no longer works. Members stay as they are."))


POSTS: list[tuple[str, Handler, str]] = [
    ("scim/token/", make, "make_scim_token"),
    ("scim/keep/", keep, "keep_scim_token"),
    ("scim/revoke/", revoke, "revoke_scim_token"),
]
