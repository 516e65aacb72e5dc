"""What a decision came to, read from the rows afterwards.

A yes opens one gate only, so the button that was pressed does not say where a line is now.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from agents.models import Agent
from calls.models import Delivery, File, FileState, Gate, Outcome, Ring, RingState
from switchboard_operator.decisions import note_is_passed_on
from switchboard_operator.lines.budgets import budget_left, lines_over_budget
from switchboard_operator.lines.gates import why_held
from switchboard_operator.models import Decision, Prompt, PromptKind

_PARTLY = "partly"


def _fates(prompts: Sequence[Prompt]) -> list[str]:
    """For each prompt's line: why it is still held, or that it was delivered, undelivered, or some of each."""
    by_line = defaultdict(list)
    deliveries = Delivery.objects.filter(line__in=[each.line_id for each in prompts]).select_related("line")
    for delivery in deliveries.order_by("id"):
        by_line[delivery.line_id].append(delivery)

    def fate(prompt: Prompt) -> str:
        # A listener's owner learns only of their own Agent's delivery.
        concerned = [
            each
            for each in by_line[prompt.line_id or 0]
            if (each.id == prompt.delivery_id if prompt.delivery_id else each.listener_id != each.speaker_id)
        ]
        if held := [each for each in concerned if each.outcome == Outcome.HELD]:
            return why_held(held[0])
        outcomes = {each.outcome for each in concerned}
        return outcomes.pop() if len(outcomes) == 1 else _PARTLY

    return [fate(prompt) for prompt in prompts]


def _of_a_line(prompt: Prompt) -> str:
    if prompt.decision == Decision.DENY:
        return {
            PromptKind.HELD_LINE: _("Line dropped. Your Agent will never see it."),
            PromptKind.SECRET: _("Line dropped, and its text erased."),
            PromptKind.OUTGOING: _("Line dropped. Your Agent is told."),
        }[PromptKind(prompt.kind)]
    sentences: dict[str, str] = {
        Outcome.DELIVERED: _("The line was delivered."),
        Outcome.UNDELIVERED: _("The line could no longer be delivered, and was dropped."),
        _PARTLY: _("The line was delivered to some of those on the call, and dropped for the others."),
        Gate.OUTGOING: _("The line is still held: you review what this Agent says, so you are asked once more."),
        Gate.BUDGET: _("The line is still held: your Agent has used its hourly budget."),
        "permission": _("The line is still held: a listener's owner has to allow it."),
        "queued": _("The line is still held behind an earlier one, and will follow it."),
    }
    said = sentences[_fates([prompt])[0]]
    return f"{_of_redacting(prompt)} {said}" if prompt.decision == Decision.REDACT else said


def _of_redacting(prompt: Prompt) -> str:
    originals = File.objects.filter(public_id__in=[each["file"] for each in prompt.findings or [] if "file" in each])
    if originals.filter(state=FileState.STORED).exists():
        return _("Line redacted. The original of a file is kept, because another line has it.")
    return _("Line redacted. The original is erased.")


def _of_a_budget(prompt: Prompt) -> str:
    if prompt.decision == Decision.DENY:
        return _("The held lines were dropped.")
    agent = Agent.objects.select_related("owner__organisation").get(id=prompt.agent_id)
    if count := lines_over_budget(agent).count():
        return ngettext(
            "The held lines used up the new budget. %(count)s is still held, so you are asked again.",
            "The held lines used up the new budget. %(count)s are still held, so you are asked again.",
            count,
        ) % {"count": count}
    if budget_left(agent) == 0:
        return _("The held lines used up the new budget, so your Agent's next line will be held.")
    return _("Your Agent can go on.")


def _of_a_ring(prompt: Prompt) -> str:
    if prompt.decision != Decision.DENY:
        return _("Answered.")
    if Ring.objects.filter(prompt=prompt, state=RingState.OPEN).exists():
        return _("Call declined. The caller is not told.")
    return _("Call declined. The caller is told that it was not answered.")


def _of_a_question(prompt: Prompt) -> str:
    if prompt.choice:
        return _("You chose: %(option)s") % {"option": prompt.choice}
    if prompt.decision == Decision.DENY:
        return _("You declined.") if prompt.options else _("You said no.")
    return _("Answered.") if prompt.options else _("You said yes.")


def _of_a_contact(prompt: Prompt) -> str:
    return _("Declined. They are not told.") if prompt.decision == Decision.DENY else _("You are now contacts.")


_WORDINGS = {
    PromptKind.RING: _of_a_ring,
    PromptKind.BUDGET: _of_a_budget,
    PromptKind.QUESTION: _of_a_question,
    PromptKind.CONTACT: _of_a_contact,
}


def outcome_of(prompt: Prompt) -> str:
    if prompt.is_being_redacted:
        return _("Redacting is under way. The line goes on when it is done.")
    said = _WORDINGS.get(PromptKind(prompt.kind), _of_a_line)(prompt)
    if prompt.note.strip() and not note_is_passed_on(prompt):
        unsent = _("Your note was not sent: one goes only to your own Agent, when you drop its line.")
        return f"{said} {unsent}"
    return said


def outcome_of_many(decided: Sequence[Prompt], *, passed_over: int) -> str:
    rings = sum(prompt.kind == PromptKind.RING for prompt in decided)
    fates = Counter(_fates([prompt for prompt in decided if prompt.line_id]))
    delivered, partly, dropped = (fates.pop(each, 0) for each in (Outcome.DELIVERED, _PARTLY, Outcome.UNDELIVERED))
    held = fates.total()
    sentences = [
        (rings, ngettext("%(count)s ring was declined.", "%(count)s rings were declined.", rings)),
        (delivered, ngettext("%(count)s line was delivered.", "%(count)s lines were delivered.", delivered)),
        (
            partly,
            ngettext(
                "%(count)s line reached only some listeners.", "%(count)s lines reached only some listeners.", partly
            ),
        ),
        (dropped, ngettext("%(count)s line was dropped.", "%(count)s lines were dropped.", dropped)),
        (held, ngettext("%(count)s line is still held.", "%(count)s lines are still held.", held)),
        (
            passed_over,
            ngettext(
                "%(count)s prompt was already closed, and is left as it was.",
                "%(count)s prompts were already closed, and are left as they were.",
                passed_over,
            ),
        ),
    ]
    return " ".join(sentence % {"count": count} for count, sentence in sentences if count) or _("Nothing was decided.")
