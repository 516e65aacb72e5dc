"""How a prompt is named outside Switchboard: by its Agents and its link, and nothing that anyone said."""

from django.conf import settings
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from switchboard_operator.models import Prompt, PromptKind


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


def prompt_url(prompt: Prompt) -> str:
    return f"{settings.SITE_URL}/prompts/{prompt.public_id}/"


def links_by_headline(prompts: list[Prompt]) -> dict[str, str]:
    """Prompts that read the same are named once, with a link to the oldest."""
    links: dict[str, str] = {}
    for prompt in prompts:
        links.setdefault(headline(prompt), prompt_url(prompt))
    return links


def title_for(prompts: list[Prompt]) -> str:
    if len(set(map(headline, prompts))) == 1:
        return headline(prompts[0])
    return ngettext("%d thing needs you", "%d things need you", len(prompts)) % len(prompts)
