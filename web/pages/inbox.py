from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.people import change_settings
from calls.access import calls_of, has_been_on_a_call
from calls.models import Call, File, FileState, Party, Status
from core.refusals import Refusal, status_of
from switchboard_operator.models import Decision, Prompt, PromptKind
from switchboard_operator.prompting.decisions import decide
from switchboard_operator.prompting.prompts import access_prompt, missed_calls, prompts_of
from web.pages.apps import install_recipes
from web.pages.base import action, in_place, is_in_place, page
from web.prompting import PromptView, with_unheard_agents
from web.transcript import view_of, with_parties

_SHOWN = 50


def _checklist(person: Person) -> dict[str, Any] | None:
    if person.hid_checklist:
        return None
    organisation = person.organisation
    done = {
        "app": person.apps.exists(),
        "agent": person.agents.exists(),
        "invite": person.contacts.exists() or organisation.invitations.exists() or organisation.people.count() > 1,
        "call": has_been_on_a_call(person),
    }
    return {"done": done, "count": sum(done.values()), "products": install_recipes()}


def _render(request: HttpRequest, person: Person, status: int = 200, **extra: Any) -> HttpResponse:
    on_now = Party.objects.filter(agent__owner=person, left_at=None, call__status=Status.CONNECTED)
    calls = with_parties(calls_of(person).filter(id__in=on_now.values("call_id"))).order_by("-id")[:5]
    groups = on_now.values("call_id").filter(call__parties__left_at=None).annotate(size=Count("call__parties"))
    group_calls = with_parties(Call.objects.filter(id__in=groups.filter(size__gt=2).values("call_id")))
    group_views = [view_of(call, owner=person) for call in group_calls.order_by("-id")[:_SHOWN]]
    context = {
        "groups": with_unheard_agents(person, group_views),
        "prompts": [PromptView(prompt) for prompt in prompts_of(person)[:_SHOWN]],
        "open_calls": [view_of(call, owner=person) for call in calls],
        "missed": missed_calls(person).filter(created_at__gt=timezone.now() - timedelta(days=30))[:10],
        "checklist": _checklist(person),
    }
    return render(request, "pages/inbox.html", context | extra, status=status)


@page
def inbox(request: HttpRequest, person: Person) -> HttpResponse:
    return _render(request, person)


@action
def hide_checklist(request: HttpRequest, person: Person) -> HttpResponse:
    change_settings(person=person, hid_checklist=True)
    return redirect("inbox")


@action
def decide_prompt(request: HttpRequest, person: Person, prompt_id: str) -> HttpResponse:
    prompt = access_prompt(person, prompt_id)
    given = {name: request.POST.get(name, "").replace("\r\n", "\n") for name in ("decision", "note", "choice")}
    try:
        decide(prompt=prompt, decision=given["decision"], note=given["note"], choice=given["choice"])
    except Refusal as refusal:
        if is_in_place(request):
            return in_place(capfirst(refusal.message.replace("`", "")), status_of(refusal))
        if status_of(refusal) != 409:
            refused = {**given, "id": prompt_id, "message": refusal.message.replace("`", "")}
            return _render(request, person, status_of(refusal), refused=refused)
        messages.warning(request, refusal.message)
    else:
        if is_in_place(request):
            return in_place()
        if prompt.kind == PromptKind.RING and prompt.call and prompt.decision != Decision.DENY:
            return redirect("call", prompt.call.public_id)
        messages.success(request, _outcome(prompt))
    back = request.POST.get("next", "")
    return redirect(back if back.startswith("/") and url_has_allowed_host_and_scheme(back, None) else "inbox")


def _outcome_of_redacting(prompt: Prompt) -> str:
    originals = File.objects.filter(public_id__in=[each["file"] for each in prompt.findings or [] if "file" in each])
    if originals.filter(state=FileState.STORED).exists():
        return _("Line redacted and released. The original of a file is kept, because another line has it.")
    return _("Line redacted and released. The original is erased.")


def _outcome(prompt: Prompt) -> str:
    if prompt.decision == Decision.REDACT:
        return _outcome_of_redacting(prompt)
    outcomes = {
        PromptKind.RING: (_("Answered."), _("Call declined.")),
        PromptKind.HELD_LINE: (_("Line allowed."), _("Line dropped. Your Agent will never see it.")),
        PromptKind.SECRET: (_("Line released."), _("Line dropped, and its text erased.")),
        PromptKind.OUTGOING: (_("Line released."), _("Line dropped. Your Agent is told.")),
        PromptKind.BUDGET: (_("Your Agent can go on."), _("The held lines were dropped.")),
        PromptKind.QUESTION: (_("You said yes."), _("You said no.")),
        PromptKind.CONTACT: (_("You are now contacts."), _("Declined. They are not told.")),
    }
    return outcomes[PromptKind(prompt.kind)][prompt.decision == Decision.DENY]
