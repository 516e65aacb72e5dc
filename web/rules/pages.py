"""The Rules page, and the rule that a prompt offers."""

import contextlib
from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.models import Organisation, Person
from agents.identity import agents_of
from agents.models import Agent
from calls.models import Party
from core.refusals import Refusal
from switchboard_operator.consent_rules import add_rule, remove_rule
from switchboard_operator.decisions import decide
from switchboard_operator.lines.hearing import rule_for_ring
from switchboard_operator.models import Action, Decision, Effect, PromptKind, Rule
from switchboard_operator.policy import check_own_policy
from switchboard_operator.prompts import access_prompt
from switchboard_operator.rules.evaluation import evaluate, stored_rules
from switchboard_operator.rules.parties import PartyNames, guests_known_to
from switchboard_operator.rules.sentences import attributed, made_void_by, sentence
from web.forms import refusals_on
from web.rules.forms import RuleForm
from web.views import action, form_page, posted, status_for_form

_MOST_PARTIES = 500
_CASES = [
    (_("They ring"), [Action.RING]),
    (_("My Agent says something"), [Action.LINE]),
    (_("It sends a file"), [Action.LINE, Action.ATTACHMENT]),
    (_("It agrees a decision, or accepts a task"), [Action.LINE, Action.COMMITMENT]),
]
_RING_OUTCOMES = {"allow": _("Answered"), "ask": _("You are asked"), "deny": _("Declined")}
_LINE_OUTCOMES = {"allow": _("Sent"), "ask": _("You are asked"), "deny": _("Refused")}


class OwnRuleForm(RuleForm):
    agent = forms.ChoiceField(label=_("For which of my Agents"), required=False)


class WhatIfForm(forms.Form):
    mine = forms.ChoiceField(label=_("My Agent"))
    party = forms.ChoiceField(label=_("The other party"), required=False)


def _known_parties(person: Person) -> dict[str, Agent]:
    calls = Party.objects.filter(agent__owner=person).values("call_id")
    known = Agent.objects.filter(
        Q(owner=person)
        | Q(Q(organisation=person.organisation) | Q(owner__in=person.contacts.values("other")), listed=True)
        | Q(id__in=Party.objects.filter(call_id__in=calls).values("agent_id"))
        | Q(id__in=person.prompts.values("asker_id"))
        | Q(id__in=guests_known_to(person)),
        retired_at=None,
    )
    return {each.address: each for each in known.select_related("owner__organisation").order_by("name")[:_MOST_PARTIES]}


def _what_happens(agent: Agent, party: Agent) -> Iterator[dict[str, Any]]:
    """By the functions that the gates use. It does not show another's block or policy."""
    barred = _("You have blocked its owner.") if agent.owner.blocks.filter(blocked_id=party.owner_id).exists() else None
    try:
        check_own_policy(agent.owner, [party.owner])
    except Refusal:
        barred = _("Your organisation does not allow calls with it.")
    for case, actions in _CASES:
        is_ring = actions == [Action.RING]
        rule = rule_for_ring(agent, [party]) if is_ring else next(iter(evaluate(agent, actions, [party])), None)
        effect = "deny" if barred else rule.effect if rule else "ask" if is_ring else "allow"
        why = barred or (attributed(rule) if rule else _("No rule decides this."))
        if is_ring and not (barred or rule) and evaluate(agent, actions, [party]):
            why = _("You last chose to review or decline this Agent.")
        yield {
            "case": case,
            "effect": effect,
            "outcome": (_RING_OUTCOMES if is_ring else _LINE_OUTCOMES)[effect],
            "why": why,
        }


def _what_if(request: HttpRequest, person: Person, own: dict[str, Agent]) -> dict[str, Any]:
    form, parties = WhatIfForm(request.GET if "mine" in request.GET else None), _known_parties(person)
    named = [(address, f"{each.name} · {each.owner.name}") for address, each in parties.items()]
    form.fields["mine"].choices = [(name, name) for name in own]  # type: ignore[attr-defined]
    form.fields["party"].choices = [("", _("A stranger")), *named]  # type: ignore[attr-defined]
    if not form.is_valid():
        return {"what_if": form if own else None}
    stranger = Agent(id=0, organisation_id=0, owner=Person(id=0, organisation=Organisation(id=0, code="")))
    party = parties.get(form.cleaned_data["party"], stranger)
    return {"what_if": form, "outcomes": list(_what_happens(own[form.cleaned_data["mine"]], party))}


def _added(request: HttpRequest, rule: Rule) -> None:
    undo = reverse("remove_rule", args=[rule.public_id])
    messages.success(request, _("New rule: %(rule)s") % {"rule": sentence(rule)}, extra_tags=undo)


@form_page
def rules(request: HttpRequest, person: Person) -> HttpResponse:
    form, own = OwnRuleForm(posted(request)), {agent.name: agent for agent in agents_of(person)}
    form.offer_parties_of(person)
    form.fields["agent"].choices = [("", _("All of them")), *((name, name) for name in own)]  # type: ignore[attr-defined]
    if form.is_valid():
        with refusals_on(form):
            _added(
                request, add_rule(by=person, author=person, agent=own.get(form.cleaned_data["agent"]), **form.rule())
            )
            return redirect("rules")
    every = [*stored_rules(person.organisation), *stored_rules(person)]
    names = PartyNames(every)
    shown = [
        {"rule": rule, "text": sentence(rule, names), "void": stricter and attributed(stricter, names)}
        for rule in every
        for stricter in [made_void_by(rule, every, names, person.organisation) if rule.owner_id else None]
    ]
    context = {
        "form": form,
        "own": [each for each, rule in zip(shown, every, strict=True) if rule.owner_id],
        "shared": [each for each, rule in zip(shown, every, strict=True) if not rule.owner_id],
    }
    return render(
        request, "rules/rules.html", context | _what_if(request, person, own), status=status_for_form(request)
    )


@action
def remove(request: HttpRequest, person: Person, rule_id: str) -> HttpResponse:
    if person.rules.filter(public_id=rule_id).exclude(removed_at=None).exists():
        messages.info(request, _("That rule was removed already."))
    else:
        rule = remove_rule(by=person, author=person, rule_id=rule_id)
        said = _("Removed: %(rule)s What it has decided already stands.")
        messages.success(request, said % {"rule": sentence(rule)})
    return redirect("rules")


@action
def decide_by_rule(request: HttpRequest, person: Person, prompt_id: str) -> HttpResponse:
    """Adds the rule that a ring or a held line offers, and so says yes to that prompt too."""
    prompt, who = access_prompt(person, prompt_id), request.POST.get("who", "").replace("\x00", "")
    if prompt.call is None or prompt.kind not in (PromptKind.RING, PromptKind.HELD_LINE):
        raise Refusal("not_found", gettext("No such prompt. Your Inbox lists the open ones."))
    _added(request, add_rule(by=person, author=person, action=Action.RING, who=who, effect=Effect.ALLOW))
    with contextlib.suppress(Refusal):  # the rule has decided it, unless they had last chosen to review that Agent
        decide(prompt=prompt, decision=Decision.ALWAYS_ALLOW)
    return redirect("inbox")
