"""Audit's first page: a chart of the last 30 days, and checking the record against its seals."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import Any
from urllib.parse import quote

from django.db.models import Count, QuerySet
from django.db.models.functions import TruncDate
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone

from accounts.models import Organisation, Person
from calls.models import Line
from calls.verification import verify_organisation
from calls.verification.reading import Finding
from web.audit.filters import crosses_boundary
from web.audit.reads import admit_auditor, audited_lines
from web.views import form_page

DAYS = 30
_FINDINGS_SHOWN = 50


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


@form_page
def overview(request: HttpRequest, person: Person) -> HttpResponse:
    checking = request.method == "POST"
    admit_auditor(person, request, "audit.verified" if checking else "audit.read")
    bars, this_month = lines_per_day(person), timezone.localdate().replace(day=1)
    context = {
        "bars": bars,
        "inside": sum(bar.inside for bar in bars),
        "outside": sum(bar.outside for bar in bars),
        "this_month": this_month,
        "last_month": (this_month - timedelta(days=1)).replace(day=1),
        "checked": checking,
        **(check_record(person.organisation) if checking else {}),
    }
    return render(request, "audit/overview.html", context)


def check_record(organisation: Organisation) -> dict[str, Any]:
    """The first findings with their links, and how many there are in all."""
    findings = verify_organisation(organisation)
    shown = [(finding.text, _url_of(finding)) for finding in islice(findings, _FINDINGS_SHOWN)]
    return {"findings": shown, "found": len(shown) + sum(1 for _finding in findings)}


def _url_of(finding: Finding) -> str:
    name = quote(finding.name, safe="")  # not through `reverse`, which would fail on some edited names
    if finding.about == "event":
        return f"{reverse('audit_events')}?link={name}"
    if finding.about == "agent":
        return f"{reverse('audit_agents')}{name}/"
    line = quote(finding.line, safe="")
    return f"{reverse('audit_calls')}{name}/" + (f"?at={line}#{line}" if line else "")
