"""Naming a prompt in a message, and finding it again when the message is sent."""

from outbox.models import Message
from switchboard_operator.models import Prompt, PromptState


def subject_of(prompt: Prompt) -> str:
    return f"prompt:{prompt.id}"


def id_in(name: str) -> int:
    """Of a subject or a destination."""
    return int(name.rpartition(":")[2])


def still_open(messages: list[Message]) -> list[Prompt]:
    prompts = Prompt.objects.filter(id__in=[id_in(each.subject) for each in messages], state=PromptState.OPEN)
    return list(prompts.filter(owner__is_active=True).select_related("owner", "agent", "asker").order_by("id"))
