"""The ceiling that an organisation sets on budgets, and its members cannot raise."""

from django.utils.translation import gettext as _

from accounts.models import Organisation
from core.refusals import invalid


def check_budget(organisation: Organisation, chosen: int | None) -> None:
    if chosen is not None and organisation.budget_under_policy(chosen) != chosen:
        problem = _("must be from 1 to %(most)d, the most that your organisation allows. Ask an admin for more.")
        raise invalid("hourly_line_budget", problem % {"most": organisation.max_hourly_line_budget})
