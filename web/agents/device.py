"""The page on which an owner gives a machine one Agent's token."""

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from accounts.people import lock_person
from agents.devices import access_request, give_agent, use_code
from agents.identity import access_agent, agents_of
from core import limits
from core.origins import client_address
from switchboard_operator.owner_messages import change_agent
from switchboard_operator.rules.settings import AutoAnswer
from web.agents.pages import AgentForm
from web.forms import refusals_on
from web.views import form_page, posted, status_for_form


class CodeForm(forms.Form):
    code = forms.CharField(label=_("Code"), max_length=limits.LABEL, widget=forms.TextInput({"autocomplete": "off"}))


class DeviceForm(forms.Form):
    agent = forms.ChoiceField(
        label=_("Agent"),
        required=False,
        help_text=_("If you pick one that you have, its chats and programs will be disconnected."),
    )
    name = forms.CharField(label=_("Name of the new Agent"), required=False)
    purpose = AgentForm.base_fields["purpose"]
    auto_answer = forms.ChoiceField(
        label=_("Answer calls automatically from"),
        required=False,
        choices=[("", _("No change; nobody if it is new")), *AutoAnswer.choices],
    )
    always_on = AgentForm.base_fields["always_on"]


@form_page
def device(request: HttpRequest, person: Person) -> HttpResponse:
    code_form, asking = CodeForm(request.GET if "code" in request.GET else None), None
    if code_form.is_valid():
        with refusals_on(code_form):
            asking = access_request(person, code_form.cleaned_data["code"])
    if asking is None:
        return render(request, "agents/device.html", {"code_form": code_form}, status=400 if code_form.errors else 200)
    if "refuse" in request.POST:
        use_code(asking)
        messages.success(request, _("Refused. That machine was given nothing."))
        return redirect("agents")
    form = DeviceForm(posted(request))
    form.fields["name"].initial = asking.agent_name  # only a suggestion
    form.fields["agent"].choices = [("", _("A new Agent")), *agents_of(person).values_list("name", "name")]  # type: ignore[attr-defined]
    if form.is_valid():
        given = form.cleaned_data
        with refusals_on(form), transaction.atomic():
            lock_person(person)  # for its rules, before the Agent
            existing = access_agent(person, given["agent"]) if given["agent"] else None
            agent = give_agent(
                request=asking, owner=person, existing=existing, name=given["name"], purpose=given["purpose"]
            )
            always_on = given["always_on"] or agent.always_on  # the box starts empty, whichever Agent is picked
            change_agent(agent=agent, always_on=always_on, auto_answer=given["auto_answer"] or None)
            messages.success(
                request, _("That machine is now %(name)s. Go back to its terminal.") % {"name": agent.name}
            )
            return redirect("agent", agent.name)
    context = {"asking": asking, "code": request.GET["code"].upper(), "form": form}
    context["is_elsewhere"] = asking.network != client_address(request)
    return render(request, "agents/device.html", context, status=status_for_form(request))
