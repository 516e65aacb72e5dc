"""An action on one row or several. It asks first, and then says for each row what really happened."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.db import DatabaseError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from accounts.models import Person
from core.refusals import Refusal
from web.admin.site import Scoped, admin_of
from web.forms.wording import in_plain_words

_MOST_NAMED = 10  # messages travel in a cookie


@dataclass(frozen=True, kw_only=True)
class Action:
    label: Any
    warning: Any
    done: Any  # a sentence with %(names)s
    act: Callable[[Any, Person], bool]  # whether it changed anything
    why_not: Callable[[Any], Any]  # a sentence with %(name)s if it would change nothing
    check: Callable[[list[Any]], None] = lambda rows: None
    is_dangerous: bool = True

    do_not_call_in_templates = True

    def __call__(self, model_admin: Scoped, request: HttpRequest, queryset: QuerySet[Any]) -> HttpResponse:
        rows, back = list(queryset), request.get_full_path()
        if "own_page" in request.POST and len(rows) == 1:
            back = f"{request.path}{rows[0].pk}/change/"
        if "confirmed" not in request.POST and not all(map(self.why_not, rows)):
            context = {
                "title": self.label,
                "action": self,
                "rows": [(row.pk, model_admin.name_in_full(row)) for row in rows if not self.why_not(row)],
                "left_out": self._reasons(model_admin, rows),
                "checkbox": ACTION_CHECKBOX_NAME,
                "back": back,
            }
            return TemplateResponse(
                request, "admin/confirm.html", model_admin.admin_site.each_context(request) | context
            )
        self._carry_out(model_admin, request, rows)
        return redirect(back)

    def _reasons(self, model_admin: Scoped, rows: list[Any]) -> list[str]:
        return [reason % {"name": model_admin.name_in_full(row)} for row in rows if (reason := self.why_not(row))]

    def _carry_out(self, model_admin: Scoped, request: HttpRequest, rows: list[Any]) -> None:
        """Each row has a transaction of its own: one for all would take locks out of order."""
        done, unchanged = [], []
        try:
            self.check(rows)
            for row in rows:
                if not self.why_not(row) and self.act(row, admin_of(request)):
                    model_admin.log_change(request, row, str(self.label))
                    done.append(row)
                else:
                    row.refresh_from_db()  # someone else may have got there first
                    unchanged.append(row)
        except Refusal as refusal:
            cause = in_plain_words(refusal)
            messages.error(request, cause if done else f"{cause} {_('Nothing was changed.')}")
        except DatabaseError:
            names = _names(model_admin, rows[len(done) + len(unchanged) :])
            messages.error(request, _("The database failed. Try again for: %(names)s.") % {"names": names})
        if done:
            messages.success(request, self.done % {"names": _names(model_admin, done)})
        if len(unchanged) > _MOST_NAMED:
            names = _names(model_admin, unchanged)
            messages.warning(request, _("There was nothing to change for: %(names)s.") % {"names": names})
        elif reasons := self._reasons(model_admin, unchanged):
            messages.warning(request, " ".join(reasons))
        elif not rows:
            messages.warning(request, _("Nothing was changed."))


def _names(model_admin: Scoped, rows: list[Any]) -> str:
    names = ", ".join(map(model_admin.name_in_full, rows[:_MOST_NAMED]))
    if len(rows) <= _MOST_NAMED:
        return names
    return _("%(names)s and %(count)s more") % {"names": names, "count": len(rows) - _MOST_NAMED}
