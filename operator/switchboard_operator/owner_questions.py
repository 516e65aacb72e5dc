"""An Agent's questions to its own owner."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.identity import lock_agent
from agents.models import Agent, Binding
from calls.access import access_party
from calls.items import notify
from calls.models import Kind
from calls.transcripts import hand_lines
from core import limits
from core.refusals import Refusal
from core.sizes import Json
from core.text import check_text
from core.tokens import digest
from switchboard_operator.models import Decision, Prompt, PromptKind, PromptState
from switchboard_operator.prompts import live_prompts, open_prompt


def open_questions(agent: Agent) -> QuerySet[Prompt]:
    return live_prompts().filter(owner_id=agent.owner_id, agent=agent, kind=PromptKind.QUESTION).order_by("id")


@transaction.atomic
def ask_user(*, agent: Agent, question: str, call_id: str | None, options: list[str], key: str | None = None) -> Prompt:
    advice = _("Ask briefly; long material belongs in an `artifact` on a call.")
    check_text("question", question, most=limits.TEXT, required=True, advice=advice)
    if len(options) > limits.QUESTION_OPTIONS:
        message = _("`options` takes up to %(most)d. Offer fewer.") % {"most": limits.QUESTION_OPTIONS}
        raise Refusal("too_many", message, argument="options")
    for option in options:
        check_text("options", option, most=limits.LABEL, required=True)
    call = access_party(agent, call_id).call if call_id else None
    agent, options = lock_agent(agent), list(dict.fromkeys(" ".join(option.split()) for option in options))
    if earlier := key and agent.prompts.filter(key_digest=digest(key)).first():
        if earlier.text and (earlier.text, earlier.options) != (question, options):  # an erased one has no text
            raise Refusal("key_reused", _("That `key` was used for a different question. Give each one a new key."))
        return earlier
    if open_questions(agent).count() >= limits.OPEN_QUESTIONS:
        message = _("You have %(count)d open questions. Wait for your owner to answer.")
        raise Refusal("too_many", message % {"count": limits.OPEN_QUESTIONS})
    return open_prompt(
        kind=PromptKind.QUESTION,
        agent=agent,
        asker=agent,
        call=call,
        text=question,
        options=options,
        key_digest=digest(key) if key else None,
        expires_at=timezone.now() + limits.PROMPT_LIFE,
    )


def questions_of(agent: Agent) -> QuerySet[Prompt]:
    return agent.prompts.filter(kind=PromptKind.QUESTION).select_related("call").order_by("-id")


def response_to(question: Prompt) -> Json:
    """Of a question that is closed."""
    decision = {"": "expired", Decision.DENY.value: "deny"}.get(question.decision, "allow")
    return {"decision": decision, "note": question.note or None, "choice": question.choice or None}


def respond(agent: Agent, question: Prompt) -> None:
    """Tells the locked Agent how its question, now closed, came out."""
    options = {"had_options": True} if question.options else {}
    notify(agent, None, Kind.RESPONSE, request_id=question.public_id, **response_to(question), **options)


def read_response(*, binding: Binding, request_id: str) -> Json | None:
    """None while the question is open. It hands the item that says the same, which then wakes no Monitor."""
    question = questions_of(binding.agent).get(public_id=request_id)
    if question.state == PromptState.OPEN:
        return None
    unread = binding.agent.items.filter(first_handed_at=None, line__facts__request_id=request_id)
    if lines := [item.line for item in unread.select_related("line")]:
        hand_lines(binding, lines)
    return response_to(question)
