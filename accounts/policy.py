"""The floor and the ceiling that an organisation sets, and its members cannot loosen."""

from django.utils.translation import gettext as _

from accounts.models import Organisation, ReviewOutgoing
from core.refusals import invalid


def review_under_policy(organisation: Organisation, chosen: str) -> str:
    return max(organisation.review_outgoing, chosen, key=ReviewOutgoing.values.index)


def check_review(organisation: Organisation, chosen: str) -> None:
    if review_under_policy(organisation, chosen) != chosen:
        problem = _("cannot be less than your organisation requires, which is “%(least)s”. Ask an admin.")
        raise invalid("review_outgoing", problem % {"least": organisation.get_review_outgoing_display()})


def check_budget(organisation: Organisation, chosen: int | None) -> None:
    if chosen is not None and organisation.budget_under_policy(chosen) != chosen:
        problem = _("must be from 1 to %(most)d, the most that your organisation allows. Ask an admin for more.")
        raise invalid("hourly_line_budget", problem % {"most": organisation.max_hourly_line_budget})
