"""The admin site, and what keeps every one of its models inside the admin's organisation."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import ImproperlyConfigured, PermissionDenied
from django.db import DatabaseError, models
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from core.refusals import Refusal
from web.admin.editing import EditsUnderLock

M = TypeVar("M", bound=models.Model)


def admin_of(request: HttpRequest) -> Person:
    assert isinstance(request.user, Person)
    return request.user


class Scoped(EditsUnderLock):
    """Lists, searches, autocompletes, history and object URLs all start from `get_queryset`."""

    organisation_path = "organisation"
    list_per_page = 50

    def get_queryset(self, request: HttpRequest) -> "models.QuerySet[Any]":
        return super().get_queryset(request).filter((self.organisation_path, admin_of(request).organisation_id))

    def has_module_permission(self, request: HttpRequest) -> bool:
        return getattr(request.user, "is_admin", False)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def response_action(self, request: HttpRequest, *arguments: Any, **options: Any) -> Any:
        if not all(each.isdecimal() for each in request.POST.getlist(ACTION_CHECKBOX_NAME)):
            raise Refusal("invalid_argument", "That selection cannot be read. Go back to the list and choose again.")
        return super().response_action(request, *arguments, **options)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # Django allows any of a model's own columns, so ?password__startswith= would spell out a hash.
        return any(
            lookup == (f"{each[0]}__isempty" if isinstance(each, tuple) else f"{each}__exact")
            for each in self.list_filter
        )


def confirmed(
    model_admin: Scoped,
    request: HttpRequest,
    rows: "models.QuerySet[M]",
    words: Any,
    warning: Any,
    act: Callable[[M], None],
    check: Callable[[list[M]], None] = lambda _: None,
) -> HttpResponse | None:
    """An action that asks first. Each row has a transaction of its own: one for all would take locks out of order."""
    if "confirmed" not in request.POST:
        context = {
            "title": words,
            "warning": warning,
            "rows": rows,
            "checkbox": ACTION_CHECKBOX_NAME,
            "opts": model_admin.opts,
        }
        return TemplateResponse(request, "admin/confirm.html", site.each_context(request) | context)
    chosen, done = list(rows), []
    try:
        check(chosen)
        for row in chosen:
            act(row)
            model_admin.log_change(request, row, str(words))
            done.append(str(row))
    except Refusal as refusal:
        messages.error(request, refusal.message if done else f"{refusal.message} {_('Nothing was changed.')}")
    except DatabaseError:
        messages.error(request, _("The database failed. Try again for: %s.") % ", ".join(map(str, chosen[len(done) :])))
    if done:
        messages.success(request, _("Done for: %s.") % ", ".join(done))
    return None


class TenantSite(admin.AdminSite):
    site_header = site_title = _("Switchboard admin")
    index_title = _("Your organisation")
    enable_nav_sidebar = False

    def register(self, model_or_iterable: Any, admin_class: Any = None, **options: Any) -> None:
        if not (admin_class and issubclass(admin_class, Scoped)):
            raise ImproperlyConfigured("A model in this admin must be registered with a subclass of Scoped.")
        super().register(model_or_iterable, admin_class, **options)

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """Only allauth signs anyone in, so that two-factor and its rate limits apply."""
        if request.user.is_authenticated and not self.has_permission(request):
            raise PermissionDenied
        return redirect_to_login(request.GET.get("next", "/admin/"))

    def logout(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return redirect("account_logout")

    def get_urls(self) -> list[URLResolver | URLPattern]:
        unwanted = ("password_change", "password_change_done", "view_on_site")
        return [url for url in super().get_urls() if getattr(url, "name", None) not in unwanted]


site = TenantSite()
site.disable_action("delete_selected")
