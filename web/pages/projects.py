from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from accounts.models import Person
from projects.planning import access_project
from web.pages.base import page


@page
def projects(request: HttpRequest, person: Person) -> HttpResponse:
    found = person.organisation.projects.prefetch_related("members").order_by("name")
    return render(request, "pages/projects.html", {"projects": found})


@page
def project(request: HttpRequest, person: Person, name: str) -> HttpResponse:
    return render(request, "pages/project.html", {"project": access_project(person.organisation.projects.all(), name)})
