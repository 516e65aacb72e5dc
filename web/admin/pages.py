"""Admin's pages that have forms of their own, where Django would list rows."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path

from web.admin.site import Scoped, admin_of, site
from web.forms import refusals_as_warnings
from web.views import status_for_form

# What a POST's handler gives: None to go back to the page, a refused form by its name there, or a page of its own.
Result = HttpResponse | dict[str, Any] | None
Handler = Callable[..., Result]  # it takes the request, the admin and the route's arguments


class AdminPage(Scoped):
    template: str
    contexts: list[Callable[[HttpRequest], dict[str, Any]]]  # one for each section
    posts: list[tuple[str, Handler, str]]  # route, handler and name

    @property
    def url_name(self) -> str:
        return f"{self.opts.app_label}_{self.opts.model_name}_changelist"

    def get_urls(self) -> list[URLPattern]:
        posts = [path(route, self._view_of(handler), name=name) for route, handler, name in self.posts]
        return [path("", site.admin_view(self.changelist_view), name=self.url_name), *posts]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_module_permission(request):
            raise PermissionDenied
        context = site.each_context(request) | {"title": self.title, "site_url": settings.SITE_URL}
        for section in self.contexts:
            context |= section(request)
        context |= extra_context or {}
        return TemplateResponse(request, self.template, context, status=status_for_form(request))

    def _view_of(self, handler: Handler) -> Callable[..., HttpResponse]:
        def view(request: HttpRequest, **arguments: Any) -> HttpResponse:
            if not self.has_module_permission(request):
                raise PermissionDenied
            result = None
            if request.method == "POST":
                with refusals_as_warnings(request):
                    result = handler(request, admin_of(request), **arguments)
            if isinstance(result, dict):
                return self.changelist_view(request, result)
            return result or redirect(f"admin:{self.url_name}")

        return site.admin_view(view)
