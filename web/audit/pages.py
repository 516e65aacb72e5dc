import logging
import re
from collections.abc import Callable
from functools import partial, wraps
from itertools import islice, pairwise
from typing import Any

from django.core.paginator import Paginator
from django.db import DataError
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from rapidfuzz.distance import Indel

from accounts.models import Person
from calls.access import spoken_for_organisation
from calls.files.access import file_for_auditor
from calls.files.links import DOWNLOAD, path_for
from calls.models import Call, Line, Party
from calls.search.searchers import search_as_auditor
from core.refusals import Refusal
from core.sizes import Json
from switchboard_operator.rules.sentences import sentences
from web.audit.events import EventFilters, event_rows
from web.audit.filters import Filters, LineFilters
from web.audit.names import Names
from web.audit.reads import access_audited_agent, access_audited_artifact, admit_auditor, audited_agents
from web.audit.rows import audit_rows, with_row_details
from web.audit.sentences import details_of
from web.audit.titles import title_rows, titled_calls
from web.calls.call_minutes import download_minutes, minutes_context
from web.calls.lines import transcript_context
from web.calls.pages import list_context, results_needed
from web.calls.transcript import CallView, view_of, with_parties
from web.files.captions import files_on
from web.files.pages import thumbnail_of
from web.forms import refusals_on
from web.views import View, download, page

logger = logging.getLogger(__name__)
_MOST_RUNS = 200  # more would be slow to render, and nobody could read them


def _audit_page(view: View, kind: str = "audit.read") -> View:
    """Only for an admin or an auditor, whose reading goes on the record."""

    @wraps(view)
    def run(request: HttpRequest, person: Person, **arguments: str) -> HttpResponseBase:
        try:
            admit_auditor(person, request, kind)
            return view(request, person, **arguments)
        except (DataError, OverflowError, ValueError):  # findings link here, and the driver fails on impossible dates
            logger.exception("An audit page met a row that it cannot read.")
            problem = _(
                "A row on this page cannot be read, as when its date is impossible. Check the record, under Audit."
            )
            raise Refusal("conflict", problem) from None

    return page(run)


_audit_download = partial(_audit_page, kind="audit.exported")


def _filtered_page(request: HttpRequest, template: str, form: Filters, results: Callable[[], Json]) -> HttpResponse:
    with refusals_on(form):
        if form.is_valid():
            return render(request, template, {"form": form, **results()})
    return render(request, template, {"form": form}, status=400)


@_audit_page
def lines(request: HttpRequest, person: Person) -> HttpResponse:
    form = LineFilters(request.GET)
    return _filtered_page(request, "audit/lines.html", form, lambda: _page_of_lines(request, person, form))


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


@_audit_page
def titles(request: HttpRequest, person: Person) -> HttpResponse:
    found = Paginator(titled_calls(person).order_by("-id"), 50).get_page(request.GET.get("page"))
    names = Names(person.organisation)
    rows = zip(found, title_rows(list(found), names), strict=True)
    return render(request, "audit/titles.html", {"page": found, "rows": list(rows), "names": names})


def _calls(person: Person) -> QuerySet[Call]:
    ours = Party.objects.filter(agent__organisation_id=person.organisation_id).values("call_id")
    return Call.objects.filter(id__in=ours)


@_audit_page
def calls(request: HttpRequest, person: Person) -> HttpResponse:
    ours = person.organisation_id
    search, view = partial(search_as_auditor, ours), partial(view_of, organisation_id=ours)
    return render(request, "audit/calls.html", list_context(request, _calls(person), search, view))


def _access_view(person: Person, call_id: str) -> CallView:
    found = with_parties(_calls(person)).filter(public_id=call_id).first()
    if found is None:
        raise Refusal("not_found", _("None of your organisation's Agents was on such a call."))
    return view_of(found, organisation_id=person.organisation_id)


@_audit_page
def call(request: HttpRequest, person: Person, call_id: str) -> HttpResponse:
    view = _access_view(person, call_id)
    record = view.call.lines.filter(
        spoken_for_organisation(person.organisation_id) | Q(written_for_id__in=view.own_ids)
    )
    context = transcript_context(request, view, record, here=request.path, show_secrets=False)
    return render(request, "audit/call.html", context | minutes_context(view, may_move=False) | {"is_audit": True})


@_audit_download
def minutes(request: HttpRequest, person: Person, call_id: str) -> HttpResponse:
    return download_minutes(_access_view(person, call_id))


@_audit_download
def download_artifact(request: HttpRequest, person: Person, call_id: str, line_id: str) -> HttpResponse:
    line = access_audited_artifact(person, line_id)
    return download(line.artifact.content, line.artifact_name)


@_audit_page
def agents(request: HttpRequest, person: Person) -> HttpResponse:
    found = Paginator(audited_agents(person).order_by("-id"), 100).get_page(request.GET.get("page"))
    return render(request, "audit/agents.html", {"page": found})


@_audit_page
def agent(request: HttpRequest, person: Person, name: str) -> HttpResponse:
    found = access_audited_agent(person, name)
    versions = Paginator(found.guidance_versions.order_by("-version"), 20).get_page(request.GET.get("page"))
    shown = list(versions)
    earlier = found.guidance_versions.filter(version=shown[-1].version - 1).first() if shown else None
    changes = [(new, differences(old.text if old else "", new.text)) for new, old in pairwise([*shown, earlier]) if new]
    return render(request, "audit/agent.html", {"agent": found, "page": versions, "changes": changes})


@_audit_page
def events(request: HttpRequest, person: Person) -> HttpResponse:
    form = EventFilters(request.GET)
    return _filtered_page(request, "audit/events.html", form, lambda: _page_of_events(request, person, form))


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


@_audit_download
def download_file(request: HttpRequest, person: Person, file_id: str) -> HttpResponse:
    return redirect(path_for(file_for_auditor(person, file_id), DOWNLOAD, person))


@_audit_page
def thumbnail(request: HttpRequest, person: Person, file_id: str) -> HttpResponse:
    return thumbnail_of(file_for_auditor(person, file_id))


def differences(old: str, new: str) -> list[tuple[str, str]]:
    """Runs of words, each `same`, `removed` or `added`.

    difflib takes cubic time on repetitive text. This comparison takes about the same time for any text of one length.
    """
    before, after = (re.findall(r" ?\w+|\W", text) for text in (old, new))
    kept = [(block.a, block.b, block.size) for block in Indel.editops(before, after).as_matching_blocks()]
    if 3 * len(kept) > _MOST_RUNS:  # keep the longest unchanged runs, and the empty one that marks the end
        kept = [*sorted(sorted(kept, key=lambda block: -block[2])[: _MOST_RUNS // 3 - 1]), kept[-1]]
    runs, old_at, new_at = [], 0, 0
    for old_start, new_start, size in kept:
        runs += [("removed", before[old_at:old_start]), ("added", after[new_at:new_start])]
        old_at, new_at = old_start + size, new_start + size
        runs.append(("same", after[new_start:new_at]))
    return [(change, "".join(words)) for change, words in runs if words]


@_audit_page
def rules(request: HttpRequest, person: Person) -> HttpResponse:
    every = person.organisation.rules.select_related("owner").order_by("-id")
    shown = Paginator(every, 50).get_page(request.GET.get("page"))
    return render(
        request, "audit/rules.html", {"page": shown, "rules": zip(shown, sentences(list(shown)), strict=True)}
    )
