"""What an owner's decision does, for each kind of prompt."""

from collections.abc import Callable, Collection
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.contacts import make_contacts
from accounts.events import record_act
from accounts.models import Person, person_topic
from calls.items import write_status
from calls.locks import Locks, lock_calls
from calls.models import Artifact, Gate, Line, Outcome
from calls.notices import Activity, Reason
from calls.past_parties import remember_name
from core import limits
from core.hub import hub
from core.languages import speaking
from core.refusals import Refusal, invalid
from core.saving import save_fields
from core.sweep import report
from core.text import check_text
from switchboard_operator.calls.admission import admit, decline_by_rule, end_declined_ring, may_join
from switchboard_operator.calls.hang_ups import crossing_rings
from switchboard_operator.calls.permissions import open_to_everyone, remember_choice
from switchboard_operator.contacts import may_become_contacts
from switchboard_operator.lines.budgets import grant_budget, lines_over_budget, pass_budget_gate
from switchboard_operator.lines.gates import settle
from switchboard_operator.lines.hearing import permit, rule_for_ring
from switchboard_operator.lines.outgoing_review import (
    ask_if_outgoing,
    asking_rule,
    gate_after_secret,
    rules_on_held_line,
    waive,
)
from switchboard_operator.lines.redaction import (
    Redaction,
    can_redact,
    cannot_redact,
    prepared_redaction,
    redact,
    takes_long,
)
from switchboard_operator.lines.undelivered import drop, held_on
from switchboard_operator.models import Action, Decision, Effect, Prompt, PromptKind, PromptState
from switchboard_operator.owner_questions import respond
from switchboard_operator.prompts import close_prompts, live_prompts, prompts_closed, prompts_of
from switchboard_operator.rules.evaluation import denial_among, evaluate

# A secret or a question needs a look of its own, and answering a ring opens its call.
IN_BULK: dict[str, tuple[Decision, ...]] = {
    PromptKind.RING: (Decision.DENY,),
    PromptKind.HELD_LINE: (Decision.ALLOW, Decision.DENY),
    PromptKind.OUTGOING: (Decision.ALLOW, Decision.DENY),
}


def decide(*, prompt: Prompt, decision: str, note: str = "", choice: str = "", everyone: bool = False) -> None:
    """`prompt` comes from `access_prompt`, so the decision is its owner's."""
    if decision not in Decision.values:
        raise invalid("decision", _("must be allow, always_allow or deny; or redact, for a secret."))
    if decision == Decision.REDACT and prompt.kind != PromptKind.SECRET:
        raise invalid("decision", _("can be redact only for a secret. Pass allow, always_allow or deny."))
    if everyone and (decision != Decision.ALWAYS_ALLOW or prompt.kind not in (PromptKind.RING, PromptKind.HELD_LINE)):
        raise invalid("everyone", _("goes with always_allow, on a ring or a held line. Leave it out here."))
    check_text("note", note, most=limits.TEXT)
    if choice and choice not in prompt.options:
        raise invalid("choice", _("is not one of the prompt's options. Pick one of them, or write a `note`."))
    if (
        prompt.options
        and prompt.state == PromptState.OPEN
        and decision != Decision.DENY
        and not (choice or note.strip())
    ):
        raise invalid("choice", _("is needed. Pick one of the options, answer in a note, or decline."))
    if decision == Decision.REDACT:
        is_taken = _begin_redaction(prompt, note)
    else:
        is_taken = _decide(prompt, decision, note, "" if decision == Decision.DENY else choice, everyone, None)
    if not is_taken:
        prompt.refresh_from_db(fields=["state", "decision", "redact_at"])
        if prompt.state == PromptState.DECIDED or prompt.is_being_redacted:
            raise Refusal("already_decided", _("This prompt has been decided already. The first decision stands."))
        raise Refusal("withdrawn", _("This prompt was withdrawn or has expired. There is nothing left to decide."))


def _begin_redaction(prompt: Prompt, note: str) -> bool:
    undecided = live_prompts().filter(id=prompt.id, redact_at=None)
    if prompt.line is None or not undecided.exists():
        return False
    if not can_redact(prompt):
        raise cannot_redact()
    if not takes_long(prompt.line):
        return redact_and_send(prompt, note)
    prompt.redact_at = timezone.now()
    is_taken = bool(undecided.update(redact_at=prompt.redact_at, redaction_error="", note=note))
    hub.announce(person_topic(prompt.owner_id))
    return is_taken


def redact_and_send(prompt: Prompt, note: str) -> bool:
    """False if the prompt closed meanwhile."""
    assert prompt.line
    try:
        with prepared_redaction(prompt, prompt.line) as redaction:
            return _decide(prompt, Decision.REDACT, note, "", False, redaction)
    except (FileNotFoundError, Artifact.DoesNotExist):  # dropping a line deletes its secrets
        if live_prompts().filter(id=prompt.id).exists():
            raise
        return False


def decide_many(*, owner: Person, prompt_ids: Collection[str], decision: str) -> list[Prompt]:
    """Decides those of exactly these prompts that are the owner's and still open, and returns them.

    Each has a transaction of its own, so that no caller's call stays locked for the whole of it.
    """
    if len(prompt_ids) > limits.DECISIONS_AT_ONCE:
        message = _("Up to %(count)s prompts can be decided at once. Reload the Inbox.")
        raise Refusal("too_many", message % {"count": limits.DECISIONS_AT_ONCE})
    prompts = list(prompts_of(owner).filter(public_id__in=prompt_ids))
    if len({prompt.kind for prompt in prompts}) > 1 or any(decision not in IN_BULK.get(p.kind, ()) for p in prompts):
        raise Refusal("invalid_argument", _("These prompts cannot be decided together. Decide them one by one."))
    return [prompt for prompt in prompts if _decide(prompt, decision, "", "", False, None)]


def note_is_passed_on(prompt: Prompt) -> bool:
    """Of a decided prompt. A note is only ever for the owner's own Agent: with an answer, or a line of its dropped."""
    if prompt.kind == PromptKind.QUESTION:
        return True
    return prompt.decision == Decision.DENY and takes_a_reason(prompt)


def takes_a_reason(prompt: Prompt) -> bool:
    is_own = prompt.asker.owner_id == prompt.owner_id
    return is_own and (prompt.kind == PromptKind.BUDGET or bool(prompt.line and not prompt.line.person_id))


@transaction.atomic
def _decide(prompt: Prompt, decision: str, note: str, choice: str, everyone: bool, redaction: Redaction | None) -> bool:
    locks = lock_calls(lambda: _calls_concerned(prompt), also=[prompt.agent_id])
    this = Prompt.objects.filter(id=prompt.id)
    if not live_prompts().filter(Q() if redaction else Q(redact_at=None), id=prompt.id).exists():
        return False
    answering = prompt.ring and decision != Decision.DENY
    if answering and prompt.call_id and not may_join(locks.calls[prompt.call_id], locks.agents[prompt.agent_id]):
        close_prompts(this)  # a block or a policy has come between the ring and its answer
        return False
    if answering and _is_declined_by_rule(locks, prompt):
        return False
    if prompt.kind == PromptKind.CONTACT and not may_become_contacts(prompt.owner, prompt.asker.owner):
        close_prompts(this)
        return False

    save_fields(
        prompt, state=PromptState.DECIDED, closed_at=timezone.now(), decision=decision, note=note, choice=choice
    )
    prompts_closed([prompt.id], {prompt.owner_id})
    if redaction and prompt.line:
        redact(prompt.line, locks.agents[prompt.agent_id], redaction)
    _EFFECTS[PromptKind(prompt.kind)](locks, prompt)
    if everyone and prompt.call_id:
        open_to_everyone(locks.calls[prompt.call_id], prompt.owner)
    record_act(
        prompt.owner,
        "prompt.decided",
        prompt.agent.address,
        prompt=prompt.kind,
        decision=decision,
        asker=prompt.asker.address,
        call=prompt.call.public_id if prompt.call else None,
        facts=None,
        **({"rule": prompt.rule.public_id} if prompt.rule else {}),
    )
    hub.announce(person_topic(prompt.owner_id))
    return True


def _is_declined_by_rule(locks: Locks, prompt: Prompt) -> bool:
    assert prompt.ring
    locked, callee = locks.calls[prompt.ring.call_id], locks.agents[prompt.agent_id]
    if rule := denial_among(evaluate(callee, [Action.RING], locked.agents)):
        decline_by_rule(locked, prompt.ring, callee, rule)
    return rule is not None


@transaction.atomic
def decide_by_rules(prompt: Prompt) -> None:
    """An open ring, after its owner's rules have changed."""
    assert prompt.call_id
    locks = lock_calls(lambda: _calls_concerned(prompt), also=[prompt.agent_id])
    if live_prompts().filter(id=prompt.id).exists() and not _is_declined_by_rule(locks, prompt):
        rule = rule_for_ring(locks.agents[prompt.agent_id], locks.calls[prompt.call_id].agents)
        if rule and rule.effect == Effect.ALLOW:
            save_fields(prompt, rule=rule)
            _decide(prompt, Decision.ALWAYS_ALLOW, "", "", False, None)


def _calls_concerned(prompt: Prompt) -> list[int]:
    if prompt.kind == PromptKind.BUDGET:
        return list(lines_over_budget(prompt.agent).order_by().values_list("call", flat=True).distinct())
    crossing = crossing_rings(prompt.asker, prompt.agent.address) if prompt.ring else []
    return [prompt.call_id, *(ring.call_id for ring in crossing)] if prompt.call_id else []


def _on_ring(locks: Locks, prompt: Prompt) -> None:
    ring, callee, caller = prompt.ring, locks.agents[prompt.agent_id], locks.agents[prompt.asker_id]
    assert ring
    if prompt.decision == Decision.DENY:
        remember_choice(owner_id=callee.owner_id, agent_ids=[caller.id], decision=prompt.decision)
        end_declined_ring(locks.calls[ring.call_id], ring, callee)
        return
    hear = prompt.decision == Decision.ALWAYS_ALLOW
    remember_choice(owner_id=callee.owner_id, agent_ids=ring.parties_when_rung, decision=prompt.decision)
    admit(locks, ring, callee, hear=hear)
    if not hear:
        write_status([callee], ring.call_id, callee, Activity.REVIEWED)


def _on_held_line(locks: Locks, prompt: Prompt) -> None:
    assert prompt.call_id and prompt.line_id
    locked = locks.calls[prompt.call_id]
    listener, speaker, this = locks.agents[prompt.agent_id], locks.agents[prompt.asker_id], Q(id=prompt.delivery_id)
    remember_choice(owner_id=listener.owner_id, agent_ids=[speaker.id], decision=prompt.decision)
    if prompt.decision == Decision.DENY:
        note = prompt.note if speaker.owner_id == prompt.owner_id else ""  # another owner's note is private
        drop(locked, this, Reason.DENIED, note=note)
    elif prompt.decision == Decision.ALWAYS_ALLOW:
        permit(locked, listener=listener, speaker_id=speaker.id, from_line_id=prompt.line_id)
        later = held_on(locked).filter(speaker=speaker, listener=listener, line_id__gte=prompt.line_id)
        later.update(released_by=prompt.owner)
        close_prompts(Prompt.objects.filter(delivery__in=later))
    else:
        held_on(locked).filter(this).update(released_by=prompt.owner)
        remember_name(listener=listener, speaker=speaker)
    settle(locked, speaker)


def _on_secret(locks: Locks, prompt: Prompt) -> None:
    assert prompt.call_id and prompt.line
    locked, speaker = locks.calls[prompt.call_id], locks.agents[prompt.agent_id]
    if prompt.decision == Decision.DENY:
        drop(locked, Q(line=prompt.line), Reason.DENIED, note=prompt.note)
    else:
        party, rules = locked.parties[speaker.id], rules_on_held_line(locked, prompt.line)
        save_fields(prompt.line, gate=gate_after_secret(party, prompt.line, rules), released_by_id=prompt.owner_id)
        ask_if_outgoing(party, prompt.line, rules)
    settle(locked, speaker)


def _on_outgoing(locks: Locks, prompt: Prompt) -> None:
    assert prompt.call_id and prompt.line
    locked, lines = locks.calls[prompt.call_id], [prompt.line]
    party = locked.parties[prompt.agent_id]
    if prompt.decision == Decision.DENY:
        drop(locked, Q(line=prompt.line), Reason.DENIED, note=prompt.note)
        lines = []
    elif prompt.decision == Decision.ALWAYS_ALLOW:
        waive(locked, party, prompt.line)
        later = held_on(locked).filter(speaker=party.agent, line__gate=Gate.OUTGOING, line_id__gt=prompt.line.id)
        waiting = Line.objects.filter(id__in=later.values("line_id")).order_by("id")
        lines += [line for line in waiting if not asking_rule(party, rules_on_held_line(locked, line))]
        close_prompts(Prompt.objects.filter(kind=PromptKind.OUTGOING, line__in=lines))
    for line in lines:
        # One that a new rule sent back here has been paid for, and a delivery's seal may cover who released it.
        if line.deliveries.filter(Q(outcome=Outcome.DELIVERED) | Q(asked=True)).exists():
            save_fields(line, gate=Gate.CLEAR)
        else:
            save_fields(line, gate=pass_budget_gate(party.agent, line), released_by=prompt.owner)
    settle(locked, party.agent)


def _on_budget(locks: Locks, prompt: Prompt) -> None:
    speaker = locks.agents[prompt.agent_id]
    save_fields(speaker, awaits_budget=False)
    calls = [locked for locked in locks.calls.values() if speaker.id in locked.parties]
    if prompt.decision == Decision.DENY:
        for locked in calls:
            drop(locked, Q(speaker=speaker, line__gate=Gate.BUDGET), Reason.DENIED, note=prompt.note)
    else:
        grant_budget(speaker, lift=prompt.decision == Decision.ALWAYS_ALLOW)
        held = lines_over_budget(speaker).defer("text")
        cleared = [line.id for line in held if pass_budget_gate(speaker, line) == Gate.CLEAR]
        Line.objects.filter(id__in=cleared).update(gate=Gate.CLEAR, released_by=prompt.owner)
    for locked in calls:
        settle(locked, speaker)


def _on_contact(locks: Locks, prompt: Prompt) -> None:
    if prompt.decision != Decision.DENY:
        make_contacts(prompt.owner, prompt.asker.owner)


_EFFECTS: dict[PromptKind, Callable[[Locks, Prompt], None]] = {
    PromptKind.RING: _on_ring,
    PromptKind.HELD_LINE: _on_held_line,
    PromptKind.SECRET: _on_secret,
    PromptKind.OUTGOING: _on_outgoing,
    PromptKind.BUDGET: _on_budget,
    PromptKind.CONTACT: _on_contact,
    PromptKind.QUESTION: lambda locks, prompt: respond(locks.agents[prompt.agent_id], prompt),
}


_REDACTION_CLAIM = timedelta(minutes=3)  # then another worker may take it. Only the first to finish counts.


def finish_redactions(*, should_stop: Callable[[], bool]) -> None:
    """Those that were too large for their request, one of each organisation's in turn."""
    due = live_prompts().filter(redact_at__lte=timezone.now()).select_related("owner__organisation")
    for prompt in {each.owner.organisation_id: each for each in due.order_by("-id")}.values():
        if not should_stop() and due.filter(id=prompt.id).update(redact_at=timezone.now() + _REDACTION_CLAIM):
            with speaking(prompt.owner.language):
                _finish_redaction(prompt)


def _finish_redaction(prompt: Prompt) -> None:
    try:
        redact_and_send(prompt, prompt.note)
    except Exception as error:
        if not isinstance(error, Refusal):
            report("finish_redactions", error)
        problem = (
            error.message if isinstance(error, Refusal) else _("Redacting failed, and nothing was sent. Try again.")
        )
        live_prompts().filter(id=prompt.id).update(redact_at=None, redaction_error=problem)
        hub.announce(person_topic(prompt.owner_id))
