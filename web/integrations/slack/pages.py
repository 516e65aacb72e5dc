"""Settings → Slack."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from accounts.models import Person
from integrations.slack import links
from integrations.slack.installation import COMMAND
from outbox.queue import last_attempts
from web.forms import refusals_as_warnings
from web.views import action, page


@page
def slack(request: HttpRequest, person: Person) -> HttpResponse:
    app, link, pending = links.access_app(person), links.link_of(person), links.request_of(person)
    context = {
        "app": app,
        "link": link,
        "attempts": last_attempts(link.destination) if link else [],
        "pending": pending,
        "command": f"{COMMAND} link {pending.code}" if pending else "",
    }
    return render(request, "integrations/slack.html", context)


@action
def begin(request: HttpRequest, person: Person) -> HttpResponse:
    links.begin_link(person=person)
    return redirect("slack")


@action
def confirm(request: HttpRequest, person: Person) -> HttpResponse:
    with refusals_as_warnings(request):
        links.confirm_link(person=person, code=request.POST.get("code", ""))
        messages.success(request, _("Linked. New prompts will reach you in Slack."))
    return redirect("slack")


@action
def cancel(request: HttpRequest, person: Person) -> HttpResponse:
    links.cancel_link(person=person, code=request.POST.get("code", ""))
    return redirect("slack")


@action
def unlink(request: HttpRequest, person: Person, link_id: str) -> HttpResponse:
    with refusals_as_warnings(request):
        links.unlink(person=person, link_id=link_id)
        messages.success(request, _("This Slack account is no longer linked to Switchboard."))
    return redirect("slack")
