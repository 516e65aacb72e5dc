"""How much mail a person, an organisation or a network may cause, and how much one mailbox may be sent."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from django.conf import settings
from django.utils import timezone

from accounts.models import MailCount
from core.tokens import keyed_hash

DAY = timedelta(days=1)


@dataclass(frozen=True)
class Quota:
    what: str
    most: int
    within: timedelta = DAY

    @cached_property
    def key(self) -> str:
        return keyed_hash("mail-count", self.what)


def mailbox(email: str) -> str:
    """Most mail servers put ada+1@ and ada+2@ in one mailbox."""
    local, _at, domain = email.lower().rpartition("@")
    return f"{local.partition('+')[0]}@{domain}"


class Tally:
    """What some quotas have used, read in one statement. Lock whoever is sending first."""

    def __init__(self, quotas: Iterable[Quota]) -> None:
        self.now = timezone.now()
        self.used: dict[str, list[datetime]] = defaultdict(list)
        self.taken: list[MailCount] = []
        counts = MailCount.objects.filter(key__in={quota.key for quota in quotas}, at__gt=self.now - DAY)
        for key, at in counts.order_by("at").values_list("key", "at"):
            self.used[key].append(at)

    def wait_for(self, quotas: Sequence[Quota]) -> timedelta:
        """How long until all of these have room for one more. Zero if they have now."""
        full = [quota for quota in quotas if settings.RATE_LIMITS and len(self.used[quota.key]) >= quota.most]
        return max([timedelta(), *(self.used[each.key][-each.most] + each.within - self.now for each in full)])

    def take(self, quotas: Sequence[Quota]) -> None:
        for quota in quotas:
            self.used[quota.key].append(self.now)
            self.taken.append(MailCount(key=quota.key, at=self.now))

    def save(self) -> None:
        MailCount.objects.bulk_create(self.taken)


def count_one(quotas: Sequence[Quota]) -> None:
    MailCount.objects.bulk_create(MailCount(key=quota.key) for quota in quotas)


def delete_old_counts() -> None:
    MailCount.objects.filter(at__lte=timezone.now() - DAY).delete()
