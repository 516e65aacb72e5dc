"""Opening, listing and closing prompts. Notification channels listen to its hooks. `decisions` acts on the answers."""

from typing import Any

from django.db.models import Case, Q, QuerySet, Value, When
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person, person_topic
from agents.models import Agent
from calls.models import Line
from core import limits
from core.hooks import Hook
from core.hub import hub
from core.inspection.places import in_brief
from core.refusals import Refusal
from core.sizes import Json
from switchboard_operator.models import Decision, Prompt, PromptKind, PromptState

prompts_opened: Hook[[list[Prompt]]] = Hook()
prompts_closed: Hook[[list[int], set[int]]] = Hook()  # their ids and their owners', once the new `state` is saved

_FINDINGS_TOLD = 10


def open_prompt(*, kind: PromptKind, agent: Agent, asker: Agent, **about: Any) -> Prompt:
    """It goes to the Agent's owner or a guest's sponsor, unless `about` has an `owner_id`."""
    prompt = Prompt(kind=kind, agent=agent, asker=asker, **{"owner_id": agent.sponsor_id or agent.owner_id, **about})
    open_prompts([prompt])
    return prompt


def ask_about_line(kind: PromptKind, line: Line, speaker: Agent, **about: Any) -> None:
    about |= {"call_id": line.call_id, "line": line, "expires_at": line.at + limits.PROMPT_LIFE}
    open_prompt(kind=kind, agent=speaker, asker=speaker, **about)


def open_prompts(prompts: list[Prompt]) -> None:
    if prompts:
        prompts_opened(Prompt.objects.bulk_create(prompts))
        hub.announce(*(person_topic(prompt.owner_id) for prompt in prompts))


def close_prompts(prompts: QuerySet[Prompt]) -> None:
    """Those still open are withdrawn, or expired if their time is up."""
    now, still_open = timezone.now(), prompts.filter(state=PromptState.OPEN)
    if owner_of := dict(still_open.values_list("id", "owner_id")):  # a hang-up may close thousands
        state = Case(When(expires_at__lte=now, then=Value(PromptState.EXPIRED)), default=Value(PromptState.WITHDRAWN))
        still_open.update(state=state, closed_at=now)
        owner_ids = set(owner_of.values())
        prompts_closed(list(owner_of), owner_ids)
        hub.announce(*map(person_topic, owner_ids))


def live_prompts() -> QuerySet[Prompt]:
    return Prompt.objects.filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()), state=PromptState.OPEN)


def _for_showing(prompts: QuerySet[Prompt]) -> QuerySet[Prompt]:
    return prompts.select_related(
        "owner__organisation", "agent", "asker__owner", "asker__organisation", "call", "ring", "line", "rule"
    )


def prompts_of(owner: Person) -> QuerySet[Prompt]:
    return _for_showing(live_prompts().filter(owner=owner)).order_by("id")


def missed_calls(owner: Person) -> QuerySet[Prompt]:
    """Rings that the owner declined, or that expired or were cancelled before they decided."""
    lapsed = Q(state=PromptState.OPEN, expires_at__lte=timezone.now())
    unanswered = lapsed | Q(state__in=[PromptState.EXPIRED, PromptState.WITHDRAWN]) | Q(decision=Decision.DENY)
    missed = owner.prompts.filter(unanswered, kind=PromptKind.RING)
    return _for_showing(missed.exclude(asker__owner__in=owner.blocks.values("blocked"))).order_by("-id")


def access_prompt(owner: Person, prompt_id: str) -> Prompt:
    prompt = _for_showing(owner.prompts.filter(public_id=prompt_id)).first()
    if prompt is None:
        raise Refusal("not_found", _("No such prompt. Your Inbox lists the open ones."))
    if prompt.line:  # erasing closes a line's prompts, so a list of open ones has none such
        prompt.line.as_kept_by(owner.organisation_id)
    return prompt


def findings_on(line_ids: list[int]) -> dict[int, Json]:
    """What the speaker of each line is told of the secrets in it: the first few, so that a reply stays small."""
    prompts = Prompt.objects.filter(kind=PromptKind.SECRET, line_id__in=line_ids).values_list("line_id", "findings")
    return {line_id: {"findings": in_brief(found[:_FINDINGS_TOLD])} for line_id, found in prompts if line_id and found}


def open_requests_between(one: Person, other: Person) -> QuerySet[Prompt]:
    between = Q(owner=one, asker__owner=other) | Q(owner=other, asker__owner=one)
    return Prompt.objects.filter(between, kind=PromptKind.CONTACT, state=PromptState.OPEN)


def headline(prompt: Prompt) -> str:
    return {
        PromptKind.RING: _("%(asker)s is calling %(agent)s"),
        PromptKind.HELD_LINE: _("%(asker)s has a line for %(agent)s"),
        PromptKind.SECRET: _("%(agent)s may be about to send a secret"),
        PromptKind.OUTGOING: _("%(agent)s has a line for you to review"),
        PromptKind.BUDGET: _("%(agent)s has used its hourly budget"),
        PromptKind.QUESTION: _("%(agent)s has a question for you"),
        PromptKind.CONTACT: _("The owner of %(asker)s asks to be your contact"),
    }[PromptKind(prompt.kind)] % {"asker": prompt.asker.name, "agent": prompt.agent.name}
