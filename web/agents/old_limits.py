"""What saving new clocks or a new budget has not changed."""

from collections.abc import Mapping

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person
from calls.models import Monitor

_NAMED = 10


def warn_of_old_limits(request: HttpRequest, person: Person, changes: Mapping[str, object]) -> None:
    now = timezone.now()
    listening = (
        Q(cap_ends_at__gt=now, silence_ends_at__gt=now),
        _("A listen that is under way keeps its old limits until it pauses: %(agents)s."),
    )
    monitored = Q(id__in=Monitor.objects.filter(deadline__gt=now).values("agent"))
    unchanged = [
        ("silence_minutes", *listening),
        ("cap_minutes", *listening),
        ("monitor_minutes", monitored, _("A Monitor that has started keeps its old deadline: %(agents)s.")),
        (
            "hourly_line_budget",
            Q(awaits_budget=True),
            _("Lines stay held until the budget prompt in the Inbox is answered: %(agents)s."),
        ),
        (
            "hourly_line_budget",
            Q(budget_lifted_until__gt=now),
            _("A budget that was lifted for 24 hours stays lifted until then: %(agents)s."),
        ),
    ]
    warnings = []
    for setting, condition, words in unchanged:
        if setting in changes:
            agents = person.agents.filter(condition, retired_at=None).order_by("name")
            if names := list(agents.values_list("name", flat=True)[: _NAMED + 1]):
                warnings.append(words % {"agents": ", ".join(names[:_NAMED] + ["…"] * (len(names) > _NAMED))})
    if changes.get("hourly_line_budget") == 0:
        warnings.append(_("A budget of 0 is no limit: nothing now stops a runaway loop."))
    for warning in dict.fromkeys(warnings):
        messages.warning(request, warning)
