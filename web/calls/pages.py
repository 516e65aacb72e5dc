from typing import Any

from django.conf import settings
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from accounts.models import Person
from calls.access import access_artifact
from calls.files.uploads import too_large
from core import limits
from core.tokens import new_id
from switchboard_operator.models import PromptKind
from switchboard_operator.prompts import prompts_of
from web.calls.lines import transcript_context
from web.calls.minutes import download_minutes, minutes_context
from web.calls.place_call import known_to
from web.calls.prompts import PromptView, views_of, with_unheard_agents
from web.calls.transcript import CallView, access_view
from web.views import download, is_in_place, page


def _prompts_on(view: CallView, person: Person) -> list[PromptView]:
    """A budget is an Agent's and no one call's, so its prompt shows on each call that the Agent is on."""
    over_budget = Q(kind=PromptKind.BUDGET, agent_id__in=[party.agent_id for party in view.present])
    return views_of(prompts_of(person).filter(Q(call=view.call) | over_budget)[:10])


def render_call(request: HttpRequest, person: Person, view: CallView, status: int = 200, **extra: Any) -> HttpResponse:
    here = reverse("call", args=[view.call.public_id])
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
