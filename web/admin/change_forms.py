"""Makes every change form in admin notice what others changed meanwhile; see `web.forms.stale`."""

from collections.abc import Iterator
from typing import Any

from django.contrib import admin
from django.db import connection
from django.http import HttpRequest

from accounts.models import Organisation
from web.forms.stale import NoticesRemovals, noticing_changes


class EditsUnderLock(admin.ModelAdmin):  # type: ignore[type-arg]
    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        """Django saves a form in one transaction. Whatever changes what is edited here locks its organisation."""
        found = super().get_object(request, object_id, from_field)
        if not (found and connection.in_atomic_block and self.has_change_permission(request, found)):
            return found
        Organisation.objects.select_for_update(no_key=True).get(id=getattr(found, "organisation_id", found.pk))
        return super().get_object(request, object_id, from_field)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return noticing_changes(super().get_form(request, obj, change, **kwargs))

    def get_formsets_with_inlines(self, request: HttpRequest, obj: Any = None) -> Iterator[Any]:
        for formset, inline in super().get_formsets_with_inlines(request, obj):
            yield type(formset.__name__, (NoticesRemovals, formset), {"form": noticing_changes(formset.form)}), inline
