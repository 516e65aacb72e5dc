"""An owner's decisions, from the Inbox or a call's page."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from accounts.models import Person
from core import limits
from core.refusals import Refusal, status_of
from switchboard_operator.decisions import decide, decide_many
from switchboard_operator.models import Decision, PromptKind
from switchboard_operator.prompts import access_prompt
from web.forms.wording import in_plain_words
from web.inbox.outcomes import outcome_of, outcome_of_many
from web.inbox.pages import render_inbox
from web.views import action, in_place, is_in_place, way_back


def _field(request: HttpRequest, name: str) -> str:
    return request.POST.get(name, "").replace("\r\n", "\n")


@action
def decide_prompt(request: HttpRequest, person: Person, prompt_id: str) -> HttpResponse:
    prompt = access_prompt(person, prompt_id)
    given = {name: _field(request, name) for name in ("decision", "note", "choice")}
    try:
        decide(prompt=prompt, decision=given["decision"], note=given["note"], choice=given["choice"])
    except Refusal as refusal:
        problem = in_plain_words(refusal)
        if is_in_place(request):
            return in_place(problem, status_of(refusal))
        if status_of(refusal) != 409:
            query = QueryDict(way_back(request).partition("?")[2])
            refused = {**given, "id": prompt_id, "message": problem}
            return render_inbox(request, person, query, status_of(refusal), refused)
        unsent = given["note"].strip() and _("Your note was not sent: “%(note)s”") % {"note": given["note"]}
        messages.warning(request, f"{problem} {unsent}".strip())
    else:
        if is_in_place(request):
            return in_place(outcome=outcome_of(prompt))
        if prompt.kind == PromptKind.RING and prompt.call and prompt.decision != Decision.DENY:
            return redirect("call", prompt.call.public_id)
        messages.success(request, outcome_of(prompt))
    return redirect(way_back(request))


@action
def decide_in_bulk(request: HttpRequest, person: Person) -> HttpResponse:
    counted = set(_field(request, "prompts").replace("\x00", "").split(maxsplit=limits.DECISIONS_AT_ONCE))
    decided = decide_many(owner=person, prompt_ids=counted, decision=_field(request, "decision"))
    level = messages.SUCCESS if decided else messages.WARNING
    messages.add_message(request, level, outcome_of_many(decided, passed_over=len(counted) - len(decided)))
    return redirect(way_back(request))
