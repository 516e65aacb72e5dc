from datetime import timedelta
from functools import partial
from itertools import islice, pairwise
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person
from calls.access import spoken_for_organisation
from calls.files.access import file_for_auditor
from calls.files.links import DOWNLOAD, path_for
from calls.models import Call, Line, Party
from calls.search.searchers import search_as_auditor
from core.refusals import Refusal
from web.audit.chart import lines_per_day
from web.audit.differences import differences
from web.audit.events import EventFilters, event_rows, export_events
from web.audit.filters import LineFilters, filtered_lines
from web.audit.names import Names
from web.audit.reads import access_audited_agent, access_audited_artifact, admit_auditor, audited_agents
from web.audit.rows import audit_rows, export, with_row_details
from web.audit.sentences import details_of
from web.audit.titles import export_titles, title_rows, titled_calls
from web.audit.verification import check_record, refusing_unreadable_rows
from web.calls.lines import transcript_context
from web.calls.lists import list_context, results_needed
from web.calls.minutes import download_minutes, minutes_context
from web.calls.transcript import CallView, view_of, with_parties
from web.files.captions import files_on
from web.files.pages import thumbnail_of
from web.forms import refusals_on
from web.views import download, form_page, page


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


@page
@refusing_unreadable_rows()
def lines(request: HttpRequest, person: Person) -> HttpResponse:
    admit_auditor(person, request)
    form = LineFilters(request.GET)
    with refusals_on(form):
        if form.is_valid():
            return render(request, "audit/lines.html", {"form": form, **_page_of_lines(request, person, form)})
    return render(request, "audit/lines.html", {"form": form}, status=400)


def _page_of_lines(request: HttpRequest, person: Person, form: LineFilters) -> dict[str, Any]:
    lines, search = form.lines(person)
    if search:
        ids = (match.line_id for match in search.matching_lines(newest_first=True))
        lines = Line.objects.filter(id__in=list(islice(ids, results_needed(request, 50))))
    found = Paginator(with_row_details(lines).order_by("-id"), 50).get_page(request.GET.get("page"))
    files = files_on(line for line in found if not (line.is_withheld or line.has_left(person.organisation_id)))
    names = Names(person.organisation)
    described = audit_rows(list(found), names)
    names.learn(each["released_by"] or "" for row in described for each in row["recipients"])
    call_id = form.cleaned_data["call"]
    return {
        "page": found,
        "rows": [(line, row, files.get(line.id)) for line, row in zip(found, described, strict=True)],
        "names": names,
        "query": form.cleaned_data["q"] if search else "",
        "only_call": _calls(person).filter(public_id=call_id).first() if call_id else None,
    }


@page
def export_lines(request: HttpRequest, person: Person, extension: str) -> HttpResponseBase:
    found, search = filtered_lines(person, request.GET)
    admit_auditor(person, request, "audit.exported")
    return export(found, search, Names(person.organisation), extension)


@page
@refusing_unreadable_rows()
def titles(request: HttpRequest, person: Person) -> HttpResponse:
    admit_auditor(person, request)
    found = Paginator(titled_calls(person).order_by("-id"), 50).get_page(request.GET.get("page"))
    names = Names(person.organisation)
    rows = zip(found, title_rows(list(found), names), strict=True)
    return render(request, "audit/titles.html", {"page": found, "rows": list(rows), "names": names})


@page
def download_titles(request: HttpRequest, person: Person, extension: str) -> HttpResponseBase:
    admit_auditor(person, request, "audit.exported")
    return export_titles(person, extension)


def _calls(person: Person) -> QuerySet[Call]:
    ours = Party.objects.filter(agent__organisation_id=person.organisation_id).values("call_id")
    return Call.objects.filter(id__in=ours)


@page
@refusing_unreadable_rows()
def calls(request: HttpRequest, person: Person) -> HttpResponse:
    admit_auditor(person, request)
    ours = person.organisation_id
    search, view = partial(search_as_auditor, ours), partial(view_of, organisation_id=ours)
    return render(request, "audit/calls.html", list_context(request, _calls(person), search, view))


def _access_view(person: Person, call_id: str) -> CallView:
    found = with_parties(_calls(person)).filter(public_id=call_id).first()
    if found is None:
        raise Refusal("not_found", _("None of your organisation's Agents was on such a call."))
    return view_of(found, organisation_id=person.organisation_id)


@page
@refusing_unreadable_rows()
def call(request: HttpRequest, person: Person, call_id: str) -> HttpResponse:
    admit_auditor(person, request)
    view = _access_view(person, call_id)
    record = view.call.lines.filter(
        spoken_for_organisation(person.organisation_id) | Q(written_for_id__in=view.own_ids)
    )
    context = transcript_context(request, view, record, here=request.path, show_secrets=False)
    return render(request, "audit/call.html", context | minutes_context(view, may_move=False) | {"is_audit": True})


@page
@refusing_unreadable_rows()
def minutes(request: HttpRequest, person: Person, call_id: str) -> HttpResponse:
    admit_auditor(person, request, "audit.exported")
    return download_minutes(_access_view(person, call_id))


@page
def download_artifact(request: HttpRequest, person: Person, call_id: str, line_id: str) -> HttpResponse:
    admit_auditor(person, request, "audit.exported")
    line = access_audited_artifact(person, line_id)
    return download(line.artifact.content, line.artifact_name)


@page
@refusing_unreadable_rows()
def agents(request: HttpRequest, person: Person) -> HttpResponse:
    admit_auditor(person, request)
    found = Paginator(audited_agents(person).order_by("-id"), 100).get_page(request.GET.get("page"))
    return render(request, "audit/agents.html", {"page": found})


@page
@refusing_unreadable_rows()
def agent(request: HttpRequest, person: Person, name: str) -> HttpResponse:
    admit_auditor(person, request)
    found = access_audited_agent(person, name)
    versions = Paginator(found.guidance_versions.order_by("-version"), 20).get_page(request.GET.get("page"))
    shown = list(versions)
    earlier = found.guidance_versions.filter(version=shown[-1].version - 1).first() if shown else None
    changes = [(new, differences(old.text if old else "", new.text)) for new, old in pairwise([*shown, earlier]) if new]
    return render(request, "audit/agent.html", {"agent": found, "page": versions, "changes": changes})


@page
@refusing_unreadable_rows()
def events(request: HttpRequest, person: Person) -> HttpResponse:
    admit_auditor(person, request)
    form = EventFilters(request.GET)
    with refusals_on(form):
        if form.is_valid():
            return render(request, "audit/events.html", {"form": form, **_page_of_events(request, person, form)})
    return render(request, "audit/events.html", {"form": form}, status=400)


def _page_of_events(request: HttpRequest, person: Person, form: EventFilters) -> dict[str, Any]:
    found = Paginator(form.events(person.organisation).order_by("-link"), 50).get_page(request.GET.get("page"))
    call_ids = [str(details_of(event).get("call")) for event in found]
    ours = set(_calls(person).filter(public_id__in=call_ids).values_list("public_id", flat=True))
    rows = [
        row | {"moment": event.at, "day": timezone.localdate(event.at), "call_id": call_id in ours and call_id}
        for event, row, call_id in zip(
            found, event_rows(list(found), Names(person.organisation)), call_ids, strict=True
        )
    ]
    return {"page": found, "rows": rows}


@page
def download_events(request: HttpRequest, person: Person, extension: str) -> HttpResponseBase:
    filters = EventFilters(request.GET).checked()
    admit_auditor(person, request, "audit.exported")
    return export_events(filters.events(person.organisation), person.organisation, extension)


@page
def download_file(request: HttpRequest, person: Person, file_id: str) -> HttpResponse:
    admit_auditor(person, request, "audit.exported")
    return redirect(path_for(file_for_auditor(person, file_id), DOWNLOAD, person))


@page
def thumbnail(request: HttpRequest, person: Person, file_id: str) -> HttpResponse:
    admit_auditor(person, request)
    return thumbnail_of(file_for_auditor(person, file_id))
