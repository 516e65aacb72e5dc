"""Values as the rest of the product shows them, where Django would use its own icons and dates."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from web.dates import when


def badge(words: Any, tone: str = "") -> str:
    return format_html('<span class="badge {}">{}</span>', tone, words)


def moment(field: str, label: Any) -> Callable[[Any, Any], Any]:
    @admin.display(description=label, ordering=field)
    def column(model_admin: Any, row: Any) -> Any:
        return when(getattr(row, field)) or _("Never")

    return column


class States(admin.SimpleListFilter):
    """Filters by the states that a subclass names, each with its label and its condition."""

    title = _("state")
    parameter_name = "state"
    states: dict[str, tuple[Any, Any]]

    def lookups(self, request: Any, model_admin: Any) -> Any:
        return [(name, label) for name, (label, _condition) in self.states.items()]

    def queryset(self, request: Any, queryset: Any) -> Any:
        state = self.states.get(self.value() or "")
        return queryset.filter(state[1]) if state else queryset
