"""The admin site, and what keeps every one of its models inside the admin's organisation."""

from collections.abc import Iterator
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import ImproperlyConfigured, PermissionDenied
from django.db import connection, models, transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, URLResolver
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.models import Organisation, Person
from core.refusals import Refusal
from web.forms.stale import NoticesChanges, NoticesRemovals


def admin_of(request: HttpRequest) -> Person:
    assert isinstance(request.user, Person)
    return request.user


def _mixed_in(mixin: type, built: Any, **attributes: Any) -> Any:
    """A subclass of a form or formset class that Django admin has built."""
    return type(built)(built.__name__, (mixin, built), attributes)


class Scoped(admin.ModelAdmin):  # type: ignore[type-arg]
    """Lists, searches, autocompletes, history and object URLs all start from `get_queryset`."""

    title: Any
    summary: Any
    add_label: Any = None
    labels: dict[str, Any] = {}
    help_texts: dict[str, Any] = {}
    organisation_path = "organisation"
    list_per_page = 50
    show_facets = admin.ShowFacets.NEVER
    empty_value_display = "—"

    def name_in_full(self, row: Any) -> str:
        """Enough to tell it from another of the same name."""
        return str(row)

    def get_queryset(self, request: HttpRequest) -> "models.QuerySet[Any]":
        return super().get_queryset(request).filter((self.organisation_path, admin_of(request).organisation_id))

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        """Django saves a form in one transaction. Whatever changes what is edited here locks its organisation."""
        found = super().get_object(request, object_id, from_field)
        if not (found and connection.in_atomic_block and self.has_change_permission(request, found)):
            return found
        Organisation.objects.select_for_update(no_key=True).get(id=getattr(found, "organisation_id", found.pk))
        return super().get_object(request, object_id, from_field)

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
        if not all(each.isdecimal() and len(each) < 19 for each in request.POST.getlist(ACTION_CHECKBOX_NAME)):
            message = gettext("That selection cannot be read. Go back to the list and choose again.")
            raise Refusal("invalid_argument", message)
        return super().response_action(request, *arguments, **options)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # Django allows any of a model's own columns, so ?password__startswith= would spell out a hash.
        return any(
            lookup == (f"{each}__exact" if isinstance(each, str) else getattr(each, "parameter_name", None))
            for each in self.list_filter
        )

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        return super().get_actions(request) if self.has_module_permission(request) else {}

    def _buttons(self, request: HttpRequest) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.get_actions(request)}

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if request.method == "POST" and self.get_actions(request) and ACTION_CHECKBOX_NAME not in request.POST:
            messages.warning(request, gettext("Tick at least one row first. Nothing was changed."))
            return redirect(request.get_full_path())
        context = {"title": self.title, "buttons": self._buttons(request)}
        return super().changelist_view(request, context | (extra_context or {}))

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, labels=self.labels, help_texts=self.help_texts, **kwargs)
        return _mixed_in(NoticesChanges, form)

    def get_formsets_with_inlines(self, request: HttpRequest, obj: Any = None) -> Iterator[Any]:
        for formset, inline in super().get_formsets_with_inlines(request, obj):
            yield _mixed_in(NoticesRemovals, formset, form=_mixed_in(NoticesChanges, formset.form)), inline

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        row = context["original"]
        context["title"] = str(row) if row else self.add_label
        context["buttons"] = {name: each for name, each in self._buttons(request).items() if not each.why_not(row)}
        return super().render_change_form(request, context, *args, **kwargs)

    def what_was_saved(self, request: HttpRequest, form: Any) -> list[str]:
        return [gettext("Saved: %(name)s.") % {"name": self.name_in_full(form.instance)}]

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if any(each.has_changed() for each in (form, *formsets)):
            said = " ".join(self.what_was_saved(request, form))
        else:
            said = gettext("Nothing had changed, so there was nothing to save.")
        transaction.on_commit(lambda: messages.success(request, said))

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        return self.response_post_save_add(request, obj)

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        if obj == request.user and not obj.is_staff:  # they have just given up the admin role
            return redirect("inbox")
        return self.response_post_save_change(request, obj)


class TenantSite(admin.AdminSite):
    site_header = site_title = _("Switchboard admin")
    index_title = _("Your organisation")
    enable_nav_sidebar = False
    menu: list[type[Scoped]]  # set in `web.urls`

    def register(self, model_or_iterable: Any, admin_class: Any = None, **options: Any) -> None:
        if not (admin_class and issubclass(admin_class, Scoped)):
            raise ImproperlyConfigured("A model in this admin must be registered with a subclass of Scoped.")
        super().register(model_or_iterable, admin_class, **options)

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        context = super().each_context(request)
        allowed = [each for app in context["available_apps"] for each in app["models"]]
        sections = [each | {"admin": self.get_model_admin(each["model"])} for each in allowed]
        return context | {"sections": sorted(sections, key=lambda each: self.menu.index(type(each["admin"])))}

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
