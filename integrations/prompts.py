"""Tells every transport that prompts have opened or closed, in the transaction that does it."""

from integrations.mail import reminders as mail
from integrations.push import notifications as push
from integrations.slack import posts as slack
from integrations.webhooks.events import queue_prompt_events
from integrations.webhooks.models import WebhookEvent
from switchboard_operator.models import Prompt


def prompts_opened(prompts: list[Prompt]) -> None:
    push.queue_pushes(prompts)
    mail.queue_reminders(prompts)
    queue_prompt_events(WebhookEvent.PROMPT_OPENED, [each.id for each in prompts], {each.owner_id for each in prompts})
    slack.queue_posts(prompts)


def prompts_closed(prompt_ids: list[int], owner_ids: set[int]) -> None:
    """Their new `state` is saved. A push or an email needs nothing here, since it is dropped when its turn comes."""
    queue_prompt_events(WebhookEvent.PROMPT_CLOSED, prompt_ids, owner_ids)
    slack.queue_updates(prompt_ids)
