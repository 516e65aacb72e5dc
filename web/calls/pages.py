import re
from collections.abc import Callable
from functools import partial
from typing import Any

from django.conf import settings
from django.core.paginator import Paginator
from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from accounts.models import Person
from calls.access import access_artifact, calls_of, spoken_for_owner
from calls.files.uploads import too_large
from calls.models import OWED, Call, Kind, Line, Party
from calls.search.searchers import Found, search_as_owner
from core import limits
from core.saving import save_fields
from core.searching import Words
from core.tokens import new_id
from switchboard_operator.digest import note_look
from switchboard_operator.models import PromptKind
from switchboard_operator.prompts import prompts_of
from web.calls.call_minutes import download_minutes, minutes_context
from web.calls.lines import transcript_context
from web.calls.place_call import known_to
from web.calls.prompts import views_of, with_unheard_agents
from web.calls.transcript import CallView, access_view, view_of, with_parties
from web.views import download, is_in_place, page

_CALLS_ON_A_PAGE, _PROMPTS_ON_A_CALL = 30, 10
_LAST_PAGE_OF_RESULTS = 200


def _prompts_on(view: CallView, person: Person) -> dict[str, Any]:
    """A budget is an Agent's and no one call's, so its prompt shows on each call that the Agent is on."""
    over_budget = Q(kind=PromptKind.BUDGET, agent_id__in=[party.agent_id for party in view.present])
    waiting = prompts_of(person).filter(Q(call=view.call) | over_budget)
    shown = views_of(waiting[:_PROMPTS_ON_A_CALL])
    return {"prompts": shown, "more_prompts": len(shown) == _PROMPTS_ON_A_CALL and waiting.count() - len(shown)}


def render_call(request: HttpRequest, person: Person, view: CallView, status: int = 200, **extra: Any) -> HttpResponse:
    here = reverse("call", args=[view.call.public_id])
    if "Page-Hidden" not in request.headers:
        note_look(owner=person)
        for stay in view.own:
            if stay.lines_seen != stay.line_count:
                save_fields(stay, lines_seen=stay.line_count)
    context = {
        **transcript_context(request, view, view.lines(), here=here, show_secrets=True),
        **minutes_context(view, may_move=True),
        **_prompts_on(view, person),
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
    request: HttpRequest,
    calls: QuerySet[Call],
    search: Callable[..., Found],
    view: Callable[[Call], CallView],
    order: Any = "-id",
) -> dict[str, Any]:
    query = request.GET.get("q", "").strip()
    found: Found = {}
    if words := Words(query):
        found = search(words, calls, most=results_needed(request, _CALLS_ON_A_PAGE))
        calls = calls.filter(id__in=found)
    shown = Paginator(with_parties(calls).order_by("-id" if words else order, "-id"), _CALLS_ON_A_PAGE).get_page(
        request.GET.get("page")
    )

    def matching_lines(call: Call) -> list[tuple[str, list[tuple[str, bool]]]]:
        """The row shows the title and names already."""
        return [(each.id, words.marked(words.snippet(each.text))) for each in found.get(call.id, []) if each.line_id]

    return {"query": query, "page": shown, "rows": [(view(call), matching_lines(call)) for call in shown]}


@page
def calls(request: HttpRequest, person: Person) -> HttpResponse:
    search, view = partial(search_as_owner, person), partial(view_of, owner=person)
    stays = Party.objects.filter(call=OuterRef("pk"), agent__owner=person).order_by("-last_at")
    context = list_context(request, calls_of(person), search, view, Subquery(stays.values("last_at")[:1]).desc())
    _add_news(person, {each.call.id: each for each, _matches in context["rows"]})
    return render(request, "calls/calls.html", context)


def _add_news(person: Person, views: dict[int, CallView]) -> None:
    """Each call's last line, and how much is still owed on it."""
    own_ids = {each for view in views.values() for each in view.own_ids}
    said = Line.objects.filter(spoken_for_owner(own_ids), call=OuterRef("pk"), kind=Kind.LINE).order_by("-id")
    newest = Call.objects.filter(id__in=views).values(newest=Subquery(said.values("id")[:1]))
    for line in Line.objects.filter(id__in=newest).select_related("person"):
        views[line.call_id or 0].last_line = line.as_kept_by(person.organisation_id)
    owed = person.minutes.filter(call__in=views, state__in=OWED).exclude(side="")
    for call_id, count in owed.values_list("call").annotate(Count("line", distinct=True)):
        views[call_id].owed = count
