"""How many lines an owner's Agents said, and the tokens that they report."""

from datetime import datetime

from django.db.models import Count, Max, OuterRef, Subquery, Sum

from accounts.models import Person
from calls.models import Line, Party
from core.sizes import Json


def usage_of(owner: Person, after: datetime) -> list[Json]:
    """Lines have no index by time. So it walks back along each recent call to find where the period begins."""
    recent = Party.objects.filter(agent__owner=owner, last_at__gte=after)
    earlier = Line.objects.filter(call_id=OuterRef("call_id"), at__lt=after).order_by("-id").values("id")[:1]
    edge = recent.aggregate(edge=Max(Subquery(earlier)))["edge"] or 0
    said = Line.objects.filter(call_id__in=recent.values("call_id"), id__gt=edge, at__gte=after)
    totals = said.filter(speaker__owner=owner, person=None).values_list("speaker__name")
    sums = Count("id"), Sum("input_tokens", default=0), Sum("output_tokens", default=0)
    names = ("agent", "lines", "input_tokens", "output_tokens")
    return [
        dict(zip(names, row, strict=True))
        for row in totals.annotate(lines=sums[0], read=sums[1], written=sums[2]).order_by("speaker__name")
    ]
