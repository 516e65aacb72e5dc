"""The SCIM section of the Sign-in page."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import path
from django.utils.translation import gettext as _

from core.refusals import Refusal
from membership.scim.tokens import keep_scim_token, make_scim_token, revoke_scim_token, scim_token_of
from web.admin.site import admin_of, site
from web.membership.admin.sign_in import PAGE
from web.membership.scim.errors import PATH


def context(request: HttpRequest) -> dict[str, Any]:
    return {"scim_token": scim_token_of(admin_of(request).organisation_id), "scim_url": settings.SITE_URL + PATH}


def make(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        try:
            token = make_scim_token(by=admin_of(request), seen=request.POST.get("seen", ""))
        except Refusal as refusal:
            messages.warning(request, refusal.message)
        else:
            shown = {**site.each_context(request), **context(request), "title": _("Your SCIM token"), "token": token}
            return TemplateResponse(request, "admin/scim_token.html", shown)
    return redirect(PAGE)


def keep(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        try:
            keep_scim_token(by=admin_of(request), seen=request.POST.get("seen", ""))
            messages.success(request, _("The SCIM token is kept."))
        except Refusal as refusal:
            messages.warning(request, refusal.message)
    return redirect(PAGE)


def revoke(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        try:
            revoke_scim_token(by=admin_of(request), seen=request.POST.get("seen", ""))
            messages.success(request, _("The SCIM token no longer works. Members stay as they are."))
        except Refusal as refusal:
            messages.warning(request, refusal.message)
    return redirect(PAGE)


urlpatterns = [
    path("scim/token/", site.admin_view(make), name="make_scim_token"),
    path("scim/keep/", site.admin_view(keep), name="keep_scim_token"),
    path("scim/revoke/", site.admin_view(revoke), name="revoke_scim_token"),
]
