"""Placing a call for one's own Agent."""

from itertools import islice
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _

from accounts.models import Person
from agents.identity import access_agent, agents_of
from agents.models import Agent
from calls.access import directory_of
from core import limits
from core.refusals import Refusal
from switchboard_operator.calls.blocks import check_not_blocked
from switchboard_operator.calls.rings import place_call
from web.forms import refusals_on
from web.views import form_page, posted, status_for_form

_SUGGESTED = 200


class CallForm(forms.Form):
    agent = forms.ChoiceField(label=_("Your Agent"))
    to = forms.CharField(
        label=_("Whom to call"),
        help_text=_("A name or an address. For a group, put commas between them."),
        widget=forms.TextInput({"list": "known-agents", "autocomplete": "off"}),
        error_messages={"required": _("Write an Agent's name or address.")},
    )
    title = forms.CharField(label=_("What it is about (optional)"), required=False, max_length=limits.LABEL)

    def __init__(self, names: list[str], *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.fields["agent"].choices = [(name, name) for name in names]  # type: ignore[attr-defined]

    def clean_to(self) -> list[str]:
        names = list(islice(filter(None, map(str.strip, self.cleaned_data["to"].split(","))), limits.PARTIES))
        if len(names) >= limits.PARTIES:
            raise forms.ValidationError(_("A call holds %(most)d Agents. Name fewer.") % {"most": limits.PARTIES})
        if not names or max(map(len, names)) > limits.LABEL:
            raise forms.ValidationError(self.fields["to"].error_messages["required"])
        return names


def ring_for_owner(caller: Agent, names: list[str], *, call_id: str | None = None, title: str = "") -> str:
    """Gives the call's id. Two refusals are reworded, since the tool's own words would send a person to other tools."""
    check_not_blocked(caller.owner, names)
    try:
        return place_call(caller=caller, to=names[0], also=names[1:], call_id=call_id, title=title).call.public_id
    except Refusal as refusal:
        if refusal.code == "ambiguous":
            addresses = ", ".join(each["address"] for each in refusal.details["candidates"])
            message = _("That name could reach the wrong Agent. Write the address that you mean: %s.")
            raise Refusal(refusal.code, message % addresses, argument="to") from None
        if refusal.code == "not_found":
            message = _(
                "No Agent that yours can see has that name. Ask its owner for its address, or send your invite link."
            )
            raise Refusal(refusal.code, str(message), argument="to") from None
        raise


def known_to(caller: Agent) -> list[Agent]:
    """Whom to suggest calling: its owner's Agents first."""
    others = directory_of(caller).agents().exclude(owner=caller.owner)[:_SUGGESTED]
    return [*agents_of(caller.owner).filter(suspended_at=None), *others]


@form_page
def place(request: HttpRequest, person: Person) -> HttpResponse:
    own = list(agents_of(person).filter(suspended_at=None))
    form = CallForm([agent.name for agent in own], posted(request), initial=request.GET.dict())
    if form.is_valid():
        given = form.cleaned_data
        caller = access_agent(person, given["agent"])
        with refusals_on(form):
            return redirect("call", ring_for_owner(caller, given["to"], title=given["title"]))
    known = known_to(own[0]) if own else []
    return render(request, "calls/place_call.html", {"form": form, "known": known}, status=status_for_form(request))
