from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from django.db.models import Count, QuerySet
from django.db.models.functions import TruncDate
from django.utils import timezone

from accounts.models import Person
from calls.models import Line
from web.audit.filters import crosses_boundary
from web.audit.reads import audited_lines

DAYS = 30


@dataclass
class Bar:
    """One day, with heights out of 100."""

    day: date
    inside: int
    outside: int
    most: int

    @property
    def top(self) -> int:
        return 100 - self.height

    @property
    def height(self) -> int:
        return -(-100 * (self.inside + self.outside) // self.most)

    @property
    def outside_height(self) -> int:
        return -(-100 * self.outside // self.most)


def lines_per_day(person: Person) -> list[Bar]:
    days = [timezone.localdate() - timedelta(days=ago) for ago in reversed(range(DAYS))]
    start = timezone.make_aware(datetime.combine(days[0], time()))
    # With an end as well, so that an impossible date cannot break the page on which the record is checked.
    lines = audited_lines(person).filter(at__gte=start, at__lt=start + timedelta(days=DAYS + 1))

    def by_day(found: QuerySet[Line]) -> dict[date, int]:
        return dict(
            found.annotate(day=TruncDate("at")).values("day").annotate(count=Count("id")).values_list("day", "count")
        )

    total, outside = by_day(lines), by_day(lines.filter(crosses_boundary(person.organisation_id)))
    most = max(total.values(), default=1)
    return [Bar(day, total.get(day, 0) - outside.get(day, 0), outside.get(day, 0), most) for day in days]
