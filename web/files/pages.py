"""A file's lasting addresses, which need a session."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from accounts.models import Person
from calls.files.access import file_for_owner, no_such_file
from calls.files.links import DOWNLOAD, path_for
from calls.files.pictures import scaled_to_fit
from calls.models import File
from core.refusals import Refusal
from web.files.findings import file_excerpts
from web.views import page

_THUMBNAIL_SIDE = 480


def thumbnail_of(file: File) -> HttpResponse:
    scaled = scaled_to_fit(file, _THUMBNAIL_SIDE) if file.picture_type else None
    if scaled is None:
        raise Refusal("not_found", _("This file is no picture that can be shown. Download it instead."))
    return HttpResponse(*scaled, headers={"Cache-Control": "private, max-age=900"})


@page
def download(request: HttpRequest, person: Person, file_id: str) -> HttpResponse:
    return redirect(path_for(file_for_owner(person, file_id), DOWNLOAD, person))


@page
def thumbnail(request: HttpRequest, person: Person, file_id: str) -> HttpResponse:
    return thumbnail_of(file_for_owner(person, file_id))


@page
def excerpts(request: HttpRequest, person: Person, file_id: str) -> HttpResponse:
    file = file_for_owner(person, file_id)
    if file.owner_id != person.id or not file.encoding:
        raise no_such_file()
    return render(request, "files/parts/excerpts.html", {"excerpts": file_excerpts(file)})
