import re
from collections.abc import Callable
from functools import partial
from typing import Any

from django.conf import settings
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from accounts.models import Person
from calls.access import access_artifact, calls_of
from calls.files.uploads import too_large
from calls.models import Call
from calls.search.searchers import Found, search_as_owner
from core import limits
from core.searching import Words
from core.tokens import new_id
from switchboard_operator.digest import note_lines_seen, note_look
from switchboard_operator.models import PromptKind
from switchboard_operator.prompts import prompts_of
from web.calls.call_minutes import download_minutes, minutes_context
from web.calls.lines import transcript_context
from web.calls.place_call import known_to
from web.calls.prompts import PromptView, views_of, with_unheard_agents
from web.calls.transcript import CallView, access_view, view_of, with_parties
from web.views import download, is_in_place, page

_CALLS_ON_A_PAGE = 30
_LAST_PAGE_OF_RESULTS = 200


def _prompts_on(view: CallView, person: Person) -> list[PromptView]:
    """A budget is an Agent's and no one call's, so its prompt shows on each call that the Agent is on."""
    over_budget = Q(kind=PromptKind.BUDGET, agent_id__in=[party.agent_id for party in view.present])
    return views_of(prompts_of(person).filter(Q(call=view.call) | over_budget)[:10])


def render_call(request: HttpRequest, person: Person, view: CallView, status: int = 200, **extra: Any) -> HttpResponse:
    here = reverse("call", args=[view.call.public_id])
    if "Page-Hidden" not in request.headers:
        note_look(owner=person)
        note_lines_seen(view.own)
    context = {
        **transcript_context(request, view, view.lines(), here=here, show_secrets=True),
        **minutes_context(view, may_move=True),
        "prompts": _prompts_on(view, person),
        "asks_about_everyone": bool(with_unheard_agents(person, [view])),
        "key": new_id(),
        "file_limits": {"bytes": settings.FILE_BYTES, "count": limits.FILES_PER_LINE, "too_large": too_large().message},
        "known": known_to(view.own_present[0].agent) if view.own_present and not is_in_place(request) else [],
    }
    return render(request, "calls/call.html", context | extra, status=status)


@page
def call(request: HttpRequest, person: Person, call_id: str) -> HttpResponse:
    return render_call(request, person, access_view(person, call_id))


@page
def minutes(request: HttpRequest, person: Person, call_id: str) -> HttpResponse:
    return download_minutes(access_view(person, call_id))


@page
def download_artifact(request: HttpRequest, person: Person, call_id: str, line_id: str) -> HttpResponse:
    line = access_artifact(access_view(person, call_id).lines(), line_id, person.organisation_id)
    return download(line.artifact.content, line.artifact_name)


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
        found = search(words, calls, most=results_needed(request, _CALLS_ON_A_PAGE))
        calls = calls.filter(id__in=found)
    shown = Paginator(with_parties(calls).order_by("-id"), _CALLS_ON_A_PAGE).get_page(request.GET.get("page"))

    def matching_lines(call: Call) -> list[tuple[str, list[tuple[str, bool]]]]:
        """The row shows the title and names already."""
        return [(each.id, words.marked(words.snippet(each.text))) for each in found.get(call.id, []) if each.line_id]

    return {"query": query, "page": shown, "rows": [(view(call), matching_lines(call)) for call in shown]}


@page
def calls(request: HttpRequest, person: Person) -> HttpResponse:
    search, view = partial(search_as_owner, person), partial(view_of, owner=person)
    return render(request, "calls/calls.html", list_context(request, calls_of(person), search, view))
