"""Naming a prompt in a message, and finding it again when the message is sent."""

from datetime import timedelta

from django.utils import timezone

from outbox.models import Message, id_in
from switchboard_operator.models import Prompt, PromptState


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
