"""How a channel queues a prompt and words it: by its Agents and its link, and nothing that anyone said."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone
from django.utils.translation import ngettext

from agents.models import Agent
from outbox.models import Message, id_in
from switchboard_operator.models import Prompt, PromptState
from switchboard_operator.prompts import headline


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


def message_about(prompt: Prompt, *, kind: str, destination: str, delay: timedelta = timedelta()) -> Message:
    """It holds only the prompt's id. `still_open` finds the prompt again when the message is due."""
    return Message(
        organisation_id=prompt.agent.organisation_id,
        kind=kind,
        destination=destination,
        subject=f"prompt:{prompt.id}",
        due_at=timezone.now() + delay,
    )


def still_open(messages: list[Message]) -> list[Prompt]:
    prompts = Prompt.objects.filter(id__in=[id_in(each.subject) for each in messages], state=PromptState.OPEN)
    return list(prompts.filter(owner__is_active=True).select_related("owner", "agent", "asker").order_by("id"))


def notice_about(agent: Agent, sentence: str, *, kind: str, destination: str) -> Message:
    """For news of an Agent that needs no decision."""
    data = {"title": sentence, "url": f"{settings.SITE_URL}/agents/{agent.name}/"}
    return Message(organisation_id=agent.organisation_id, kind=kind, destination=destination, data=data)
