"""What an owner does from a call's page."""

import functools
from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from accounts.models import Person
from calls.content import Content
from calls.entry_states import ANSWERED, STATES
from calls.routing import call_ended
from core import limits
from core.refusals import Refusal, status_of
from core.text import figure
from switchboard_operator.calls.hang_ups import hang_up_as_owner
from switchboard_operator.calls.permissions import hear_everyone
from switchboard_operator.lines.outgoing_review import switch_review
from switchboard_operator.owner_messages import speak
from web.calls.call_minutes import STATE_NAMES
from web.calls.pages import render_call
from web.calls.place_call import CallForm, ring_for_owner
from web.calls.transcript import CallView, access_view
from web.files.captions import text_or_caption
from web.forms.wording import in_plain_words
from web.views import View, action, in_place, is_in_place


def _call_action(act: Callable[[HttpRequest, Person, CallView], None]) -> View:
    """A refusal is shown on the call's page, with whatever was typed."""

    @functools.wraps(act)
    def run(request: HttpRequest, person: Person, call_id: str) -> HttpResponse:
        view = access_view(person, call_id)
        try:
            act(request, person, view)
        except Refusal as refusal:
            message = in_plain_words(refusal)
            if is_in_place(request):
                return in_place(message, status_of(refusal))
            return render_call(request, person, view, status_of(refusal), problem=message, typed=request.POST)
        return in_place() if is_in_place(request) else redirect("call", call_id)

    return action(run)


def _key(request: HttpRequest, *what: str) -> str | None:
    """With the words in the key, a double click is one line, and a page that was gone back to can say another."""
    key = request.POST.get("key")
    return " ".join([key, *what]) if key else None


@_call_action
def say(request: HttpRequest, person: Person, view: CallView) -> None:
    text, agent = request.POST.get("text", "").replace("\r\n", "\n"), request.POST.get("agent", "")
    if len(text) > limits.TEXT:  # the tool's own advice is about artifacts
        message = _("That is %(count)s characters, and the limit is %(limit)s. Shorten it, or send it in parts.")
        raise Refusal("too_large", message % {"count": figure(len(text)), "limit": figure(limits.TEXT)})
    files = tuple(request.POST.getlist("files"))
    private, key = request.POST.get("audience") != "everyone", _key(request, agent, text, *files)
    content = Content(text_or_caption(person, text, files), files=files)
    try:
        speak(owner=person, call=view.call, content=content, agent_name=agent, private=private, key=key)
    except Refusal as refusal:
        if refusal.code == "not_found" and any(party.left_at and party.agent.name == agent for party in view.own):
            message = _("%(agent)s has left this call, so nothing was sent. Pick another Agent, or write on its page.")
            raise Refusal("not_found", message % {"agent": agent}) from None
        raise


@_call_action
def move_entry(request: HttpRequest, person: Person, view: CallView) -> None:
    agent, about, state = (request.POST.get(name, "") for name in ("agent", "about", "state"))
    if state not in STATES or "\x00" in about or not view.minutes().filter(line__public_id=about):
        raise Refusal("not_found", _("These minutes have no such entry or state. Reload the page."))
    # It does not quote the entry, which someone who joined later has not been told.
    text = request.POST.get("answer", "").replace("\r\n", "\n")
    if state == ANSWERED and not text.strip():  # with no text, their last line would become the answer
        raise Refusal("invalid_argument", _("Write your answer first."))
    content = Content(text if text.strip() else f"{STATE_NAMES[state]}.", about=about, state=state)
    speak(owner=person, call=view.call, content=content, agent_name=agent, key=_key(request, agent, about, state, text))


@_call_action
def review(request: HttpRequest, person: Person, view: CallView) -> None:
    on = request.POST.get("review") == "on"
    switch_review(owner=person, call=view.call, on=on, agent_name=request.POST.get("agent"))


@_call_action
def add_agent(request: HttpRequest, person: Person, view: CallView) -> None:
    if not view.own_present:
        raise call_ended()
    caller = view.own_present[0].agent
    form = CallForm([caller.name], {"agent": caller.name, "to": request.POST.get("to")})
    if not form.is_valid():
        raise Refusal("invalid_argument", " ".join(map(str, form.errors["to"])))
    ring_for_owner(caller, form.cleaned_data["to"], call_id=view.call.public_id)


@_call_action
def allow_everyone(request: HttpRequest, person: Person, view: CallView) -> None:
    hear_everyone(owner=person, call=view.call, shown=request.POST.getlist("shown"))


@action
def hang_up(request: HttpRequest, person: Person, call_id: str) -> HttpResponse:
    whom = request.POST.get("agent", "").replace("\x00", "")
    view = access_view(person, call_id)
    status, name = hang_up_as_owner(owner=person, call=view.call, whom=whom), {"name": whom.partition("@")[0]}
    if status == "ended":
        messages.success(request, _("The call has ended."))
    elif whom in view.ringing:
        messages.success(request, _("The ring to %(name)s is cancelled.") % name)
    elif whom:
        messages.success(request, _("%(name)s is no longer on the call.") % name)
    else:
        messages.success(request, _("You left the call.") if view.own_present else _("You were no longer on the call."))
    return redirect("call", call_id)
