"""The Partners page: other organisations, and A2A services. Each section has a module and a template of its own."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.module_loading import import_string
from django.utils.translation import gettext_lazy as _

from accounts.partners import Partnership
from web.admin.site import Scoped, admin_of, site
from web.views import status_for_form

PAGE = "admin:accounts_partnership_changelist"

# In the page's order. Each is a module of `web.admin`, as in `sign_in`, with a template in admin/partners/.
_SECTIONS = ["partners", "services"]


def show(request: HttpRequest, **overrides: Any) -> HttpResponse:
    """A section passes its bound form, to show what was refused."""
    if not admin_of(request).is_admin:
        raise PermissionDenied
    context = {
        **site.each_context(request),
        "title": PartnersAdmin.title,
        "parts": [f"admin/partners/{name}.html" for name in _SECTIONS],
    }
    for name in _SECTIONS:
        context |= import_string(f"web.federation.{name}_admin.context")(request)
    return TemplateResponse(request, "admin/partners.html", context | overrides, status=status_for_form(request))


@admin.register(Partnership, site=site)
class PartnersAdmin(Scoped):
    title = _("Partners")
    summary = _("Other organisations and A2A services that your Agents can call.")

    def get_urls(self) -> list[URLPattern]:
        theirs = [url for name in _SECTIONS for url in import_string(f"web.federation.{name}_admin.urlpatterns")]
        return [path("", site.admin_view(show), name="accounts_partnership_changelist"), *theirs]
