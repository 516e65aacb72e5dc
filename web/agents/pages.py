from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.models import Event, Person
from accounts.people import lock_person
from agents import identity
from agents.identity import access_agent, agents_of, lock_agent
from agents.models import Agent
from agents.names import slug_of
from agents.profiles import guidance_text
from agents.programs import make_agent
from calls import monitors
from calls.hosts import describe_host
from calls.private_messages import messages_to, send_message
from calls.usage import usage_of
from core import limits
from core.tokens import new_id
from federation.guests import tokens
from switchboard_operator.owner_messages import change_agent
from switchboard_operator.retirement import retire_agent
from switchboard_operator.rules.settings import REVIEW_OUTGOING, AutoAnswer, ReviewOutgoing, settings_of
from web.forms import Paragraphs, refusals_on
from web.forms.stale import NoticesChanges
from web.views import SecretPage, action, form_page, posted, status_for_form

_HISTORY = {
    "agent.created": _("Connected for the first time"),
    "agent.app_changed": _("First used through another App"),
    "agent.reconnected": _("Reconnected with a new token"),
    "agent.signed_out": _("Signed out by swb logout"),
    "agent.down": _("Down for ten minutes"),
    "agent.back": _("Back again"),
    "agent.suspended": _("Suspended by an admin"),
    "agent.resumed": _("Suspension lifted"),
    "monitor.started": _("Monitor started"),
    "monitor.stopped": _("Monitor stopped"),
    "monitor.ended": _("Monitor reached its deadline"),
}


class AgentForm(NoticesChanges, forms.Form):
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
        help_text=_("Only when everyone on the call qualifies. Your other rules apply too."),
    )
    review_outgoing = forms.ChoiceField(
        label=_("Review what it says before it is sent"), choices=ReviewOutgoing.choices, required=False
    )
    listed = forms.BooleanField(
        label=_("List it for my organisation and contacts"),
        required=False,
        help_text=_("An unlisted Agent can still be rung by its address."),
    )

    always_on = forms.BooleanField(
        label=_("Always on"),
        required=False,
        help_text=_("Its Monitor has no deadline, and you are told when it is down."),
    )

    def clean_review_outgoing(self) -> str | None:
        return self.cleaned_data["review_outgoing"] or None  # None leaves it as it is


class MessageForm(forms.Form):
    text = Paragraphs(
        label=_("Message"),
        rows=2,
        help_text=_("It wakes a listening Agent. Only your organisation's admins and auditors can also read it."),
    )
    key = forms.CharField(required=False, max_length=limits.LABEL, initial=new_id, widget=forms.HiddenInput)


class GuestForm(forms.Form):
    name = forms.CharField(label=_("Name"), help_text=_("You and your Agent will know the guest by it."))


class NewAgentForm(forms.Form):
    name = forms.CharField(label=_("Name"), help_text=_("It begins the Agent's address, and cannot be changed."))
    purpose = AgentForm.base_fields["purpose"]
    guidance = Paragraphs(
        label=_("Guidance"), rows=3, required=False, help_text=AgentForm.base_fields["guidance"].help_text
    )


@form_page
def agents(request: HttpRequest, person: Person) -> HttpResponse:
    form = NewAgentForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            made = make_agent(owner=person, **form.cleaned_data)
            return SecretPage(
                request,
                "agents/agent_made.html",
                {"made": made, "is_renamed": made.agent.name != slug_of(form.cleaned_data["name"])},
            )
    retired = person.agents.exclude(retired_at=None).order_by("-retired_at")
    context = {"agents": agents_of(person), "retired": retired, "form": form}
    return render(request, "agents/agents.html", context, status=status_for_form(request))


def _access_even_if_retired(person: Person, name: str) -> Agent:
    return person.agents.exclude(retired_at=None).filter(name=name).first() or access_agent(person, name)


def _form(agent: Agent, given: Any = None) -> AgentForm:
    now = {"purpose": agent.purpose, "listed": agent.listed, "always_on": agent.always_on, **settings_of(agent)}
    form = AgentForm(given, initial={**now, "guidance": guidance_text(agent)})
    if (least := ReviewOutgoing(REVIEW_OUTGOING.read(agent.organisation))) != ReviewOutgoing.NEVER:
        help_text = _("Your organisation requires at least: %(least)s.") % {"least": least.label}
        form.fields["review_outgoing"].help_text = help_text
    return form


@form_page
def agent(request: HttpRequest, person: Person, name: str) -> HttpResponse:
    agent = _access_even_if_retired(person, name)
    if request.method != "POST":
        return _render(request, person, agent)
    with transaction.atomic():
        lock_person(person)  # for its rules, before the Agent
        agent = lock_agent(agent)
        form = _form(agent, request.POST)
        if not agent.retired_at and form.is_valid():
            with refusals_on(form):
                change_agent(agent=agent, **form.cleaned_data)
                messages.success(request, _("Saved."))
                return redirect("agent", agent.name)
    return _render(request, person, agent, form=form)


@action
def message(request: HttpRequest, person: Person, name: str) -> HttpResponse:
    agent, form = _access_even_if_retired(person, name), MessageForm(request.POST)
    if not agent.retired_at and form.is_valid():
        # With the text in the key, a double click is one message, and a page that was gone back to can send another.
        text, key = form.cleaned_data["text"], form.cleaned_data["key"]
        with refusals_on(form):
            send_message(owner=person, agent=agent, text=text, key=key and f"{key} {text}")
            said = (
                _("Sent. %(name)s is suspended, and cannot read it until an admin lifts that.")
                if agent.suspended_at
                else _("Sent. %(name)s gets it when it next reads.")
            )
            messages.success(request, said % {"name": agent.name})
            return redirect("agent", agent.name)
    return _render(request, person, agent, message_form=form)


@action
def add_guest(request: HttpRequest, person: Person, name: str) -> HttpResponse:
    agent, form = _access_even_if_retired(person, name), GuestForm(request.POST)
    if not agent.retired_at and form.is_valid():
        with refusals_on(form):
            guest, token = tokens.add_guest(owner=person, agent_name=name, **form.cleaned_data)
            return SecretPage(request, "federation/guest_added.html", {"guest": guest, "token": token})
    return _render(request, person, agent, guest_form=form)


@action
def revoke_guest(request: HttpRequest, person: Person, name: str, guest_id: str) -> HttpResponse:
    if _access_even_if_retired(person, name).guests.filter(public_id=guest_id).exclude(outsider__retired_at=None):
        messages.info(request, _("That guest was revoked already."))
    else:
        tokens.revoke_guest(owner=person, agent_name=name, guest_id=guest_id)
        messages.success(request, _("The guest is revoked."))
    return redirect("agent", name)


def _history_label(event: Event) -> object:
    return _("Made by you") if event.kind == "agent.created" and event.actor != event.subject else _HISTORY[event.kind]


def _render(request: HttpRequest, person: Person, agent: Agent, **refused_forms: forms.Form) -> HttpResponse:
    versions = agent.guidance_versions.order_by("-version")[:50]
    if agent.retired_at:
        unsaved = request.POST.get("guidance") or request.POST.get("text")
        shown = {"agent": agent, "guidance": guidance_text(agent), "versions": versions, "unsaved": unsaved}
        return render(request, "agents/retired_agent.html", shown, status=status_for_form(request))
    events = person.organisation.events.filter(subject=agent.address, kind__in=_HISTORY).order_by("-link")[:20]
    monitor = monitors.monitor_of(agent)
    wake = monitors.measured_wake(monitor) if monitor else None
    context = {
        "agent": agent,
        "monitor": monitor,
        "monitor_state": monitors.state_of(agent, monitor),
        "host": (host := describe_host(agent)),
        "usage": host
        and [each for each in usage_of(person, timezone.now() - timedelta(days=1)) if each["agent"] == agent.name],
        "wake": wake,
        "wake_seconds": wake and (wake[1] - wake[0]).total_seconds(),
        "form": _form(agent),
        "message_form": MessageForm(),
        "guest_form": GuestForm(),
        "guests": tokens.guests_of(person, agent.name),
        "sent": messages_to(agent).filter(call=None, erased_from=None).prefetch_related("items").order_by("-id")[:5],
        "versions": versions,
        "history": [(event, _history_label(event)) for event in events],
    }
    return render(request, "agents/agent.html", context | refused_forms, status=status_for_form(request))


@action
def reconnect(request: HttpRequest, person: Person, name: str) -> HttpResponse:
    agent = access_agent(person, name)
    context = {"agent": agent, "new": identity.reconnect(agent=agent), "is_bearer": identity.has_bearer_token(agent)}
    return SecretPage(request, "agents/reconnected.html", context)


@action
def retire(request: HttpRequest, person: Person, name: str) -> HttpResponse:
    agent = _access_even_if_retired(person, name)
    if agent.retired_at:
        messages.info(request, _("%(name)s was retired already.") % {"name": name})
    else:
        retire_agent(agent=agent, by=person)
        messages.success(request, _("%(name)s is retired. Its calls stay on the record.") % {"name": name})
    return redirect("agents")


@action
def stop_monitor(request: HttpRequest, person: Person, name: str) -> HttpResponse:
    agent = access_agent(person, name)
    was_on = monitors.state_of(agent, monitors.monitor_of(agent)) in ("running", "stopped")
    monitors.stop_monitor(agent=agent, by_owner=True)
    messages.success(request, _("The Monitor is stopped.") if was_on else _("There was no Monitor to stop."))
    return redirect("agent", name)
