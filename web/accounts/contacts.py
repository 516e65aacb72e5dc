from dataclasses import dataclass
from datetime import datetime

from django import forms
from django.contrib import messages
from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_http_methods

from accounts.contacts import access_contact, access_inviter, are_contacts, rotate_invite_link
from accounts.models import Block, Person
from agents.models import Agent
from calls.models import Party
from calls.past_parties import past_parties_of
from switchboard_operator.calls import blocks
from switchboard_operator.consent_rules import set_auto_answer
from switchboard_operator.contacts import accept_contact_link, ask_for_contact, remove_contact
from switchboard_operator.models import Prompt, PromptKind
from switchboard_operator.rules.settings import is_auto_answered
from web.accounts.sign_up import INVITE_CODE
from web.forms import refusals_on
from web.views import action, form_page, posted, status_for_form


class AddressForm(forms.Form):
    address = forms.CharField(
        label=_("Address of one of their Agents"), help_text=_("One that has rung you, or been on a call with yours.")
    )


def _blocked(request: HttpRequest, block: Block) -> HttpResponse:
    messages.success(request, _("%(name)s is blocked, and is not told.") % {"name": block.blocked.name})
    return redirect("contacts")


@form_page
def contacts(request: HttpRequest, person: Person) -> HttpResponse:
    form = AddressForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            return _blocked(request, blocks.block_owner_of(owner=person, address=form.cleaned_data["address"]))
    context = {
        "form": form,
        "contacts": (known := person.contacts.select_related("other__organisation").order_by("other__name")),
        "auto_answered": list(filter(is_auto_answered, known)),
        "partners": _strangers_spoken_with(person),
        "blocked_ids": set(person.blocks.values_list("blocked_id", flat=True)),
        "blocks": blocks.blocks_of(person).order_by("-id"),
    }
    return render(request, "accounts/contacts.html", context, status=status_for_form(request))


@action
def ask(request: HttpRequest, person: Person) -> HttpResponse:
    form = AddressForm(request.POST)
    added = ask_for_contact(owner=person, address=form.cleaned_data["address"] if form.is_valid() else "")
    asked = _("Asked. They will be under your contacts if they agree.")
    messages.success(request, _("You are now contacts.") if added else asked)
    return redirect("contacts")


@action
def auto_answer(request: HttpRequest, person: Person, contact_id: str) -> HttpResponse:
    contact, on = access_contact(person, contact_id), request.POST.get("on") == "true"
    set_auto_answer(contact=contact, on=on)
    said = (
        _("Your Agents now answer and hear the Agents of %(name)s without asking you.")
        if on
        else _("Calls from %(name)s now follow your other rules.")
    )
    if on and person.blocks.filter(blocked=contact.other).exists():
        said = _("Auto-answer is on, but %(name)s is blocked, so no call gets through.")
    messages.success(request, said % {"name": contact.other.name})
    return redirect("contacts")


@action
def remove(request: HttpRequest, person: Person, contact_id: str) -> HttpResponse:
    contact = access_contact(person, contact_id)
    remove_contact(contact=contact)
    said = _("%(name)s is no longer a contact. You have a new invite link, so they cannot come back by the old one.")
    messages.success(request, said % {"name": contact.other.name})
    present = Party.objects.filter(left_at=None)
    shared = present.filter(agent__owner=person, call__in=present.filter(agent__owner=contact.other).values("call"))
    if count := shared.values("call").distinct().count():
        still_open = ngettext(
            "%(count)s call with their Agents is still open. To end it, hang up under Calls.",
            "%(count)s calls with their Agents are still open. To end them, hang up under Calls.",
            count,
        )
        messages.warning(request, still_open % {"count": count})
    return redirect("contacts")


@action
def block(request: HttpRequest, person: Person, contact_id: str) -> HttpResponse:
    return _blocked(request, blocks.block_person(owner=person, other=access_contact(person, contact_id).other))


@action
def rotate(request: HttpRequest, person: Person) -> HttpResponse:
    rotate_invite_link(person=person)
    messages.success(request, _("You have a new invite link. The old one no longer works."))
    return redirect("contacts")


@action
def unblock(request: HttpRequest, person: Person, block_id: str) -> HttpResponse:
    blocks.unblock(block=blocks.access_block(person, block_id))
    messages.success(request, _("Block lifted."))
    return redirect("contacts")


@require_http_methods(["GET", "HEAD", "POST"])
def invite(request: HttpRequest, code: str) -> HttpResponse:
    """Opening the link changes nothing: a contact is made by a button, or by signing up."""
    inviter, person = access_inviter(code), request.user
    if not isinstance(person, Person):
        request.session[INVITE_CODE] = code
        return render(request, "accounts/invite.html", {"inviter": inviter})
    if request.method == "POST":
        accept_contact_link(person=person, inviter=inviter)
        messages.success(request, _("You and %(name)s are now contacts.") % {"name": inviter.name})
        return redirect("contacts")
    known = inviter.organisation_id == person.organisation_id or are_contacts(person, inviter)
    return render(request, "accounts/invite.html", {"inviter": inviter, "known": known})


_LISTED = 200


@dataclass
class _PastParty:
    """A stranger, with those of their Agents that have spoken with one's own."""

    person: Person
    agents: list[Agent]
    asked_at: datetime | None


def _strangers_spoken_with(owner: Person) -> list[_PastParty]:
    """By name. Someone who has blocked `owner` is listed like anyone else, since nothing may tell of a block."""
    strangers = (
        past_parties_of(owner)
        .exclude(organisation_id=owner.organisation_id)
        .exclude(owner__in=owner.contacts.values("other"))
        .exclude(owner__in=owner.blocks.values("blocked"))
    )
    agents = list(strangers.filter(owner__is_active=True).order_by("-id")[:_LISTED])
    requests = Prompt.objects.filter(
        kind=PromptKind.CONTACT, owner_id__in={agent.owner_id for agent in agents}, asker__owner=owner
    )
    asked_at = dict(requests.values_list("owner_id").annotate(Max("created_at")))
    people: dict[int, _PastParty] = {}
    for agent in sorted(agents, key=lambda agent: (agent.owner.name.casefold(), agent.name)):
        listed = people.setdefault(agent.owner_id, _PastParty(agent.owner, [], asked_at.get(agent.owner_id)))
        listed.agents.append(agent)
    return list(people.values())
