from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.people import change_settings
from calls.minutes import close_entry
from calls.usage import usage_of
from switchboard_operator.digest import HEADINGS, Digest, digest_for
from web.minutes.filters import MinutesFilter, filtered_minutes, start_of_digest
from web.views import action, page, way_back

_PAGE = 50


@page
def minutes(request: HttpRequest, person: Person) -> HttpResponse:
    form = MinutesFilter(request.GET)
    names = person.agents.order_by("name").values_list("name", "name")
    form.fields["agent"].widget = forms.Select(choices=[("", _("All")), *names])
    found = filtered_minutes(person, form)
    if (
        before := found.filter(line__public_id=request.GET.get("before", "")).first()
        if "before" in request.GET
        else None
    ):
        found = found.filter(line_id__lt=before.line_id)
    shown = list(found[: _PAGE + 1])
    context = {"form": form, "minutes": shown[:_PAGE], "older_than": len(shown) > _PAGE and shown[_PAGE - 1]}
    return render(request, "minutes/minutes.html", context)


@action
def close(request: HttpRequest, person: Person, line_id: str) -> HttpResponse:
    close_entry(owner=person, line_id=line_id)
    messages.success(request, _("Closed in your own minutes. Nobody is told."))
    return redirect(way_back(request))


def sections_of(digest: Digest, most: int | None = None) -> list[dict[str, Any]]:
    return [
        {"name": name, "heading": heading, "minutes": found[:most], "count": len(found)}
        for name, heading in HEADINGS.items()
        if (found := digest.minutes.get(name))
    ]


@page
def digest(request: HttpRequest, person: Person) -> HttpResponse:
    found = digest_for(person, start_of_digest(request.GET.get("after")))
    context = {"digest": found, "sections": sections_of(found), "usage": usage_of(person, found.after)}
    return render(request, "minutes/digest.html", context)


@action
def dismiss_digest(request: HttpRequest, person: Person) -> HttpResponse:
    change_settings(person=person, away_since=None)
    return redirect("inbox")
