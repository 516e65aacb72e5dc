"""An Agent's questions to its own owner."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents.identity import lock_agent
from agents.models import Agent
from calls.access import access_party
from calls.items import notify
from calls.models import Kind
from core import limits
from core.refusals import Refusal
from core.text import check_text
from switchboard_operator.models import Decision, Prompt, PromptKind
from switchboard_operator.prompts import live_prompts, open_prompt


def open_questions(agent: Agent) -> QuerySet[Prompt]:
    return live_prompts().filter(owner_id=agent.owner_id, agent=agent, kind=PromptKind.QUESTION).order_by("id")


@transaction.atomic
def ask_user(*, agent: Agent, question: str, call_id: str | None, options: list[str]) -> Prompt:
    advice = "Ask briefly; long material belongs in an `artifact` on a call."
    check_text("question", question, most=limits.TEXT, required=True, advice=advice)
    if len(options) > limits.QUESTION_OPTIONS:
        raise Refusal("too_many", f"`options` takes up to {limits.QUESTION_OPTIONS}. Offer fewer.", argument="options")
    for option in options:
        check_text("options", option, most=limits.LABEL, required=True)
    call = access_party(agent, call_id).call if call_id else None
    agent = lock_agent(agent)
    if open_questions(agent).count() >= limits.OPEN_QUESTIONS:
        raise Refusal("too_many", f"You have {limits.OPEN_QUESTIONS} open questions. Wait for your owner to answer.")
    return open_prompt(
        kind=PromptKind.QUESTION,
        agent=agent,
        asker=agent,
        call=call,
        text=question,
        options=list(dict.fromkeys(" ".join(option.split()) for option in options)),
        expires_at=timezone.now() + limits.PROMPT_LIFE,
    )


def respond(agent: Agent, question: Prompt) -> None:
    """Tells the locked Agent how its question, now closed, came out."""
    decision = {"": "expired", Decision.DENY.value: "deny"}.get(question.decision, "allow")
    facts = {"request_id": question.public_id, "note": question.note or None, "choice": question.choice or None}
    notify(
        agent, None, Kind.RESPONSE, decision=decision, **facts, **({"had_options": True} if question.options else {})
    )
