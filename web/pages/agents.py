from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from agents import identity
from agents.identity import access_agent, agents_of
from agents.models import AutoAnswer
from agents.profiles import guidance_text
from calls import monitors
from switchboard_operator.retiring import retire_agent
from switchboard_operator.steering import change_agent
from web.forms import Paragraphs, refusals_on
from web.pages.base import action, form_page, page, posted, status_for_form

_HISTORY = {
    "agent.created": _("Connected for the first time"),
    "agent.app_changed": _("First used through another App"),
    "agent.reconnected": _("Reconnected with a new token"),
    "agent.suspended": _("Suspended by an admin"),
    "agent.resumed": _("Suspension lifted"),
    "monitor.started": _("Monitor started"),
    "monitor.stopped": _("Monitor stopped"),
    "monitor.ended": _("Monitor reached its deadline"),
}


class AgentForm(forms.Form):
    purpose = forms.CharField(
        label=_("Purpose"), required=False, help_text=_("Public: one line that tells others what it is for.")
    )
    guidance = Paragraphs(
        label=_("Guidance"),
        rows=8,
        required=False,
        help_text=_(
            "What it is for and how you want it to work. Only the Agent, you, and your organisation's admins and "
            "auditors can read it. It grants nothing."
        ),
    )
    auto_answer = forms.ChoiceField(
        label=_("Answer calls automatically from"),
        choices=AutoAnswer.choices,
        help_text=_("Only when everyone on the call qualifies."),
    )
    listed = forms.BooleanField(
        label=_("List it for my organisation and contacts"),
        required=False,
        help_text=_("An unlisted Agent can still be rung by its address."),
    )


@page
def agents(request: HttpRequest, person: Person) -> HttpResponse:
    return render(request, "pages/agents.html", {"agents": agents_of(person)})


@form_page
def agent(request: HttpRequest, person: Person, name: str) -> HttpResponse:
    agent = access_agent(person, name)
    now = {"purpose": agent.purpose, "auto_answer": agent.auto_answer, "listed": agent.listed}
    form = AgentForm(posted(request), initial={**now, "guidance": guidance_text(agent)})
    if form.is_valid():
        with refusals_on(form):
            change_agent(agent=agent, **form.cleaned_data)
            messages.success(request, _("Saved."))
            return redirect("agent", agent.name)
    events = person.organisation.events.filter(subject=agent.address, kind__in=_HISTORY).order_by("-link")[:20]
    monitor = monitors.monitor_of(agent)
    wake = monitors.measured_wake(monitor) if monitor else None
    context = {
        "agent": agent,
        "monitor": monitor,
        "monitor_state": monitors.state_of(agent, monitor),
        "wake": wake,
        "wake_seconds": wake and (wake[1] - wake[0]).total_seconds(),
        "form": form,
        "versions": agent.guidance_versions.order_by("-version")[:50],
        "history": [(event, _HISTORY[event.kind]) for event in events],
    }
    return render(request, "pages/agent.html", context, status=status_for_form(request))


@action
def reconnect(request: HttpRequest, person: Person, name: str) -> HttpResponse:
    agent = access_agent(person, name)
    return render(request, "pages/reconnected.html", {"agent": agent, "new": identity.reconnect(agent=agent)})


@action
def retire(request: HttpRequest, person: Person, name: str) -> HttpResponse:
    retire_agent(agent=access_agent(person, name), by=person)
    messages.success(request, _("%(name)s is retired. Its calls stay on the record.") % {"name": name})
    return redirect("agents")


@action
def stop_monitor(request: HttpRequest, person: Person, name: str) -> HttpResponse:
    monitors.stop_monitor(agent=access_agent(person, name), by_owner=True)
    messages.success(request, _("The Monitor is stopped."))
    return redirect("agent", name)
