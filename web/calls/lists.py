"""Lists of calls, and searches of them, for an owner and for an auditor."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from accounts.models import Person
from calls.access import calls_of
from calls.models import Call
from calls.search.searchers import Found, search_as_owner
from core.searching import Words
from web.calls.transcript import CallView, view_of, with_parties
from web.views import page

_PAGE = 30
_LAST_PAGE_OF_RESULTS = 200


def results_needed(request: HttpRequest, per_page: int) -> int:
    """A search counts nothing: it stops once it has filled the page asked for, and knows whether another follows."""
    number = request.GET.get("page", "")
    pages = int(number) if re.fullmatch("[1-9][0-9]{0,8}", number) else 1
    return min(pages * per_page + 1, _LAST_PAGE_OF_RESULTS * per_page)


def list_context(
    request: HttpRequest, calls: QuerySet[Call], search: Callable[..., Found], view: Callable[[Call], CallView]
) -> dict[str, Any]:
    query = request.GET.get("q", "").strip()
    found: Found = {}
    if words := Words(query):
        found = search(words, calls, most=results_needed(request, _PAGE))
        calls = calls.filter(id__in=found)
    shown = Paginator(with_parties(calls).order_by("-id"), _PAGE).get_page(request.GET.get("page"))

    def matching_lines(call: Call) -> list[tuple[str, list[tuple[str, bool]]]]:
        """The row shows the title and names already."""
        return [(each.id, words.marked(words.snippet(each.text))) for each in found.get(call.id, []) if each.line_id]

    return {"query": query, "page": shown, "rows": [(view(call), matching_lines(call)) for call in shown]}


@page
def calls(request: HttpRequest, person: Person) -> HttpResponse:
    search, view = partial(search_as_owner, person), partial(view_of, owner=person)
    return render(request, "calls/calls.html", list_context(request, calls_of(person), search, view))
