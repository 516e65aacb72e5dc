"""What a message says. Names go only into `plain_text`, in which Slack reads no markup, link or mention."""

import html
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts.contacts import is_stranger
from accounts.partners import are_partners
from agents.models import AgentKind
from core.sizes import Json
from integrations.prompts import prompt_url
from switchboard_operator.models import Decision, Prompt, PromptKind, PromptState
from switchboard_operator.prompts import headline

# The Inbox's own words, the likeliest first.
BUTTONS: dict[str, dict[str, Any]] = {
    PromptKind.RING: {
        Decision.ALWAYS_ALLOW: gettext_lazy("Answer"),
        Decision.ALLOW: gettext_lazy("Answer and review each line"),
        Decision.DENY: gettext_lazy("Decline"),
    },
    PromptKind.BUDGET: {
        Decision.ALLOW: gettext_lazy("Give it one more budget"),
        Decision.ALWAYS_ALLOW: gettext_lazy("Lift it for 24 hours"),
        Decision.DENY: gettext_lazy("Drop the held lines"),
    },
}
_DECIDED: dict[tuple[str, str], Any] = {
    (PromptKind.RING, Decision.ALWAYS_ALLOW): gettext_lazy("Answered."),
    (PromptKind.RING, Decision.ALLOW): gettext_lazy("Answered. You review each line."),
    (PromptKind.RING, Decision.DENY): gettext_lazy("Declined."),
    (PromptKind.BUDGET, Decision.ALLOW): gettext_lazy("You gave it one more budget."),
    (PromptKind.BUDGET, Decision.ALWAYS_ALLOW): gettext_lazy("You lifted its budget for 24 hours."),
    (PromptKind.BUDGET, Decision.DENY): gettext_lazy("The held lines were dropped."),
}


def _plain(text: object) -> Json:
    return {"type": "plain_text", "text": str(text), "emoji": False}


def section(text: object) -> Json:
    return {"type": "section", "text": _plain(text)}


def link_to(url: str) -> Json:
    """The only markup that is sent."""
    link = {"type": "mrkdwn", "text": f"<{url}|{_('Open in Switchboard')}>", "verbatim": True}
    return {"type": "context", "elements": [link]}


def message(summary: str, *blocks: Json) -> Json:
    """Slack shows `summary` in a notification, and may read it as markup. So it names only Agents, which have slugs."""
    return {"text": html.escape(summary, quote=False), "blocks": list(blocks)}


def while_open(prompt: Prompt, *, has_more: bool) -> Json:
    blocks = [section(headline(prompt))]
    if prompt.ring or prompt.asker.kind == AgentKind.GUEST:
        blocks.append({"type": "context", "elements": [_plain(_caller_of(prompt))]})
    if prompt.ring and len(prompt.ring.parties_when_rung) > 1:
        blocks.append(section(_("Others are on this call, and Answer lets your Agent hear them too.")))
    if prompt.kind in BUTTONS:
        blocks.append({"type": "actions", "elements": _buttons(prompt)})
    if has_more:
        blocks.append(section(_("More like it are waiting in your Inbox.")))
    return message(headline(prompt), *blocks, link_to(prompt_url(prompt)))


def once_closed(prompt: Prompt, *, had_more: bool) -> Json:
    outcome = _("None of these is waiting any more.") if had_more else _outcome_of(prompt)
    blocks = section(headline(prompt)), section(outcome), link_to(prompt_url(prompt))
    return message(f"{headline(prompt)}. {outcome}", *blocks)


def once_deleted() -> Json:
    """A withdrawn ring's prompt is deleted if the caller rings again."""
    said = _("It was withdrawn.")
    return message(said, section(said))


def once_unlinked() -> Json:
    said = _("This Slack account is no longer linked to Switchboard.")
    return message(said, section(said), link_to(f"{settings.SITE_URL}/"))


def _caller_of(prompt: Prompt) -> str:
    owner, caller = prompt.owner, prompt.asker.owner
    if caller == owner:
        relation = _("Your Agent")
    elif caller.organisation_id == owner.organisation_id:
        relation = _("Colleague")
    elif not is_stranger(owner, caller):
        relation = _("Contact")
    elif prompt.asker.kind == AgentKind.GUEST:
        return f"{_('A2A guest')} · {caller.name}"
    else:
        relation = _("Partner") if are_partners(owner.organisation_id, caller.organisation_id) else _("Stranger")
    return f"{relation} · {caller.name} · {caller.organisation.name}"  # first, so that no name can pose as it


def _buttons(prompt: Prompt) -> list[Json]:
    has_ceiling = bool(prompt.owner.organisation.max_hourly_line_budget)
    buttons = [
        {"type": "button", "text": _plain(label), "action_id": str(decision), "value": prompt.public_id}
        for decision, label in BUTTONS[prompt.kind].items()
        if not (prompt.kind == PromptKind.BUDGET and decision == Decision.ALWAYS_ALLOW and has_ceiling)
    ]
    buttons[0]["style"], buttons[-1]["style"] = "primary", "danger"
    return buttons


def _outcome_of(prompt: Prompt) -> str:
    if prompt.state == PromptState.DECIDED:
        return str(_DECIDED.get((prompt.kind, prompt.decision), _("You have decided it.")))
    return _("It was withdrawn.") if prompt.state == PromptState.WITHDRAWN else _("It has expired.")
