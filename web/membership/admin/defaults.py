"""Whom a change to the organisation's default clocks and budget does not reach, or not yet."""

from collections.abc import Collection, Iterator

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import ngettext

from accounts.models import ALLOWANCES, Organisation


def exceptions_to_new_defaults(organisation: Organisation, changed: Collection[str]) -> Iterator[str]:
    now = timezone.now()

    def following(names: Collection[str], **state: object) -> int:
        """The Agents in this state whose owners use one of these defaults, if it has changed."""
        uses = [(f"owner__{name}", None) for name in names if name in changed]
        agents = organisation.agents.filter(Q(*uses, _connector=Q.OR), retired_at=None, suspended_at=None, **state)
        return agents.count() if uses else 0

    if count := following(["silence_minutes", "cap_minutes"], cap_ends_at__gt=now, silence_ends_at__gt=now):
        yield ngettext(
            "%(count)s Agent is listening now, and keeps the old limit until it next starts listening.",
            "%(count)s Agents are listening now, and keep the old limit until they next start listening.",
            count,
        ) % {"count": count}
    if count := following(["monitor_minutes"], monitor__deadline__gt=now):
        yield ngettext(
            "%(count)s Monitor has started already, and keeps its deadline.",
            "%(count)s Monitors have started already, and keep their deadlines.",
            count,
        ) % {"count": count}
    if count := following(["hourly_line_budget"], awaits_budget=True):
        yield ngettext(
            "%(count)s Agent is held at the old budget until its owner answers in their Inbox.",
            "%(count)s Agents are held at the old budget until their owners answer in their Inbox.",
            count,
        ) % {"count": count}
    own = [(f"{name}__isnull", False) for name in ALLOWANCES if name in changed]
    if own and (count := organisation.people.filter(Q(*own, _connector=Q.OR), is_active=True).count()):
        yield ngettext(
            "%(count)s member has set their own value, which stays.",
            "%(count)s members have set their own values, which stay.",
            count,
        ) % {"count": count}
