from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from accounts.models import Person
from projects.projects import access_project, copy_decision
from web.views import action, page


@page
def projects(request: HttpRequest, person: Person) -> HttpResponse:
    found = person.organisation.projects.prefetch_related("members").order_by("archived", "name")
    return render(request, "projects/projects.html", {"projects": found})


@page
def project(request: HttpRequest, person: Person, name: str) -> HttpResponse:
    return render(
        request, "projects/project.html", {"project": access_project(person.organisation.projects.all(), name)}
    )


@action
def copy_into_project(request: HttpRequest, person: Person, line_id: str) -> HttpResponse:
    project = access_project(person.organisation.projects.all(), request.POST.get("project", ""))
    copy_decision(by=person, project=project, line_id=line_id)
    messages.success(request, _("The decision is in %(name)s.") % {"name": project.name})
    return redirect("project", project.name)
