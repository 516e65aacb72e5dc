from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from accounts.models import Person
from calls.access import access_artifact
from calls.models import Gate, Kind, Line
from switchboard_operator.calling.hang_ups import hang_up_as_owner
from switchboard_operator.prompting.prompts import prompts_of
from web.pages.base import action, download, page
from web.prompting import PromptView
from web.transcript import CallView, access_view, entries

_PAGE = 50
_MOST_LIVE = 1000


def transcript_context(
    request: HttpRequest, view: CallView, lines: QuerySet[Line], *, show_secrets: bool
) -> dict[str, Any]:
    """The newest lines; or those `before` one; or, for a live page's refresh, all `from` its first."""
    # Receipts and delivery notices are shown as each line's state instead.
    lines = lines.exclude(kind__in=[Kind.DELIVERED, Kind.UNDELIVERED]).exclude(
        kind=Kind.STATUS, facts__isnull=False, facts__has_key="read_up_to"
    )
    edges = {
        name: lines.filter(public_id=request.GET[name]).first() for name in ("before", "from") if name in request.GET
    }
    window = lines.order_by("-id")
    if before := edges.get("before"):
        window = window.filter(id__lt=before.id)
    first = edges.get("from")
    shown = list(window.filter(id__gte=first.id)[:_MOST_LIVE] if first else window[:_PAGE])[::-1]
    context = {
        "view": view,
        "entries": entries(_without_echoes(shown), view.own_ids, show_secrets=show_secrets),
        "first": shown[0] if shown else None,
        "live_url": f"{request.path}?from={shown[0].public_id}" if shown else request.path,
        "has_older": bool(shown) and lines.filter(id__lt=shown[0].id).exists(),
        "is_past": before is not None,
    }
    if line_id := request.GET.get("artifact"):
        context["artifact"] = access_artifact(lines if show_secrets else lines.exclude(gate=Gate.SECRET), line_id)
    return context


def _without_echoes(lines: list[Line]) -> list[Line]:
    """The Operator writes to each Agent, so someone with two on a call would read everything twice."""
    kept: list[Line] = []
    for line in lines:
        last = kept[-1] if kept else None
        same_news = (
            last
            and last.kind == line.kind
            and ((last.text, last.facts) == (line.text, line.facts) or line.kind == Kind.CONNECTED)
        )
        if not (last and same_news and last.written_for_id != line.written_for_id):
            kept.append(line)
    return kept


@page
def call(request: HttpRequest, person: Person, call_id: str) -> HttpResponse:
    view = access_view(person, call_id)
    context = transcript_context(request, view, view.lines(), show_secrets=True)
    context["prompts"] = [PromptView(prompt) for prompt in prompts_of(person).filter(call=view.call)[:10]]
    return render(request, "pages/call.html", context)


@page
def download_artifact(request: HttpRequest, person: Person, call_id: str, line_id: str) -> HttpResponse:
    line = access_artifact(access_view(person, call_id).lines(), line_id)
    return download(line.artifact.content, line.artifact_name)


@action
def hang_up(request: HttpRequest, person: Person, call_id: str) -> HttpResponse:
    whom = request.POST.get("agent", "").replace("\x00", "")
    status = hang_up_as_owner(owner=person, call=access_view(person, call_id).call, whom=whom)
    said = {"ended": _("The call has ended."), "left": _("You left the call."), "removed": _("Removed from the call.")}
    messages.success(request, said[status])
    return redirect("call", call_id)
