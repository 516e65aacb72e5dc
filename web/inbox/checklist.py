"""The four steps to a first call."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.people import change_settings
from agents.identity import agents_of
from agents.installations import apps_of, with_signed_out
from calls.access import has_been_on_a_call
from web.agents.apps import install_recipes
from web.views import action


def checklist_of(person: Person) -> dict[str, Any] | None:
    if person.hid_checklist:
        return None
    organisation, agent_count = person.organisation, agents_of(person).count()
    used = apps_of(person).exclude(first_used_at=None)
    done = {
        "app": used.exclude(token_digest=None).exists()
        or any(not app.signed_out for app in with_signed_out(person, used)),
        "agent": agent_count > 0,
        "invite": agent_count > 1
        or person.contacts.exists()
        or organisation.invitations.exists()
        or organisation.people.count() > 1,
        "call": has_been_on_a_call(person),
    }
    return {"done": done, "count": sum(done.values()), "products": install_recipes()}


@action
def hide(request: HttpRequest, person: Person) -> HttpResponse:
    change_settings(person=person, hid_checklist=True)
    messages.success(request, _("The checklist is hidden. You can bring it back from Settings."))
    return redirect("inbox")


@action
def show(request: HttpRequest, person: Person) -> HttpResponse:
    change_settings(person=person, hid_checklist=False)
    return redirect("/#checklist")
