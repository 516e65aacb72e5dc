from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from accounts.models import Person
from web.pages.base import page
from web.transcript import search_calls, view_of, with_parties


@page
def calls(request: HttpRequest, person: Person) -> HttpResponse:
    query = request.GET.get("q", "").strip()
    found = Paginator(with_parties(search_calls(person, query)).order_by("-id"), 30).get_page(request.GET.get("page"))
    context = {"query": query, "page": found, "views": [view_of(call, owner=person) for call in found]}
    return render(request, "pages/calls.html", context)
