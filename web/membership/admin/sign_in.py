"""The Sign-in page: domains, single sign-on and SCIM. Each section has a module and a template of its own."""

from typing import Any

from django.conf import settings
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.module_loading import import_string
from django.utils.translation import gettext_lazy as _

from accounts.models import Domain
from web.admin.site import Scoped, admin_of, site
from web.views import status_for_form

PAGE = "admin:accounts_domain_changelist"

# In the page's order. Each is a module of `web.admin` with `context(request)` and `urlpatterns`, whose views are
# wrapped in `site.admin_view`, and has a template of the same name in admin/sign_in/. They are named, not imported,
# because they import `show`.
_SECTIONS = ["domains", "single_sign_on", "scim"]


def show(request: HttpRequest, **overrides: Any) -> HttpResponse:
    """A section passes its bound form, to show what was refused."""
    if not admin_of(request).is_admin:
        raise PermissionDenied
    context = {
        **site.each_context(request),
        "title": SignInAdmin.title,
        "site_url": settings.SITE_URL,  # Django admin has a variable of that name too
        "parts": [f"admin/sign_in/{name}.html" for name in _SECTIONS],
    }
    for name in _SECTIONS:
        context |= import_string(f"web.membership.admin.{name}.context")(request)
    return TemplateResponse(request, "admin/sign_in.html", context | overrides, status=status_for_form(request))


@admin.register(Domain, site=site)
class SignInAdmin(Scoped):
    title = _("Sign-in")
    summary = _("Your email domains, single sign-on, two-factor and SCIM.")

    def get_urls(self) -> list[URLPattern]:
        theirs = [url for name in _SECTIONS for url in import_string(f"web.membership.admin.{name}.urlpatterns")]
        return [path("", site.admin_view(show), name="accounts_domain_changelist"), *theirs]
