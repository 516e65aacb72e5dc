"""Reaching an owner who is away. A row is written with its prompt, and Celery sends it later.

A prompt's notification names Agents and nothing else: no line, title, question or person's name.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.conf import settings
from django.core.mail import send_mail
from django.db import transaction
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from accounts.models import Invitation
from core.saving import save_fields
from switchboard_operator.models import Channel, Notification, Prompt, PromptKind, PromptState, PushSubscription
from switchboard_operator.push import SubscriptionGone, send_push

logger = logging.getLogger(__name__)

_EMAIL_AFTER = timedelta(minutes=2)
_FIRST_RETRY = timedelta(seconds=15)
_SLOWEST_RETRY = timedelta(minutes=30)
_BATCH = 200


def queue_for(prompts: list[Prompt]) -> None:
    now, rows = timezone.now(), []
    browsers = list(PushSubscription.objects.filter(person_id__in={prompt.owner_id for prompt in prompts}))
    for prompt in prompts:
        own = (each for each in browsers if each.person_id == prompt.owner_id)
        rows += [Notification(channel=Channel.PUSH, prompt=prompt, subscription=each, due_at=now) for each in own]
        if settings.EMAIL_IS_SET_UP:
            rows.append(Notification(channel=Channel.EMAIL, prompt=prompt, due_at=now + _EMAIL_AFTER))
    Notification.objects.bulk_create(rows)


def queue_invitations(invitations: Iterable[Invitation]) -> None:
    if settings.EMAIL_IS_SET_UP:
        now = timezone.now()
        Notification.objects.bulk_create(
            Notification(channel=Channel.EMAIL, invitation=each, due_at=now) for each in invitations
        )


def send_due(channel: Channel) -> None:
    """What is due for one browser or one person goes as one message. A row is deleted only once it has gone."""
    batches: dict[object, list[Notification]] = defaultdict(list)
    for row in _claim(channel):
        batches[row.subscription or (row.prompt and row.prompt.owner) or row].append(row)
    # Side by side, so that one silent receiver holds up no other.
    with ThreadPoolExecutor(8) as senders:
        sending = [(rows, senders.submit(_message(rows))) for rows in batches.values()]
    for rows, outcome in sending:
        error = outcome.exception()
        if isinstance(error, SubscriptionGone):
            PushSubscription.objects.filter(notifications=rows[0]).delete()
        elif error:
            logger.warning("A notification by %s was not sent (%s); it will be retried.", channel, type(error).__name__)
        else:
            Notification.objects.filter(id__in=[row.id for row in rows]).delete()


def _claim(channel: Channel) -> list[Notification]:
    """Sets each row's next try before this one, so a worker that dies loses nothing and two send nothing twice."""
    now = timezone.now()
    due = Notification.objects.filter(channel=channel, due_at__lte=now).order_by("due_at")
    if not due.exists():
        return []
    due = due.select_related("subscription", "prompt__owner", "prompt__agent", "prompt__asker")
    claimed = []
    with transaction.atomic():
        for row in due.select_for_update(skip_locked=True, of=["self"])[:_BATCH]:
            if _is_wanted(row):
                wait = min(_FIRST_RETRY * 2 ** min(row.attempts, 10), _SLOWEST_RETRY)
                save_fields(row, attempts=row.attempts + 1, due_at=now + wait)
                claimed.append(row)
            else:
                row.delete()
    return claimed


def _is_wanted(row: Notification) -> bool:
    if row.invitation:
        return row.invitation.accepted_at is None and row.invitation.expires_at > timezone.now()
    prompt = row.prompt
    assert prompt
    if row.subscription and row.subscription.person_id != prompt.owner_id:
        return False  # someone else has since signed in on that browser
    return prompt.state == PromptState.OPEN and (row.channel == Channel.PUSH or prompt.owner.notify_by_email)


def _headline(prompt: Prompt) -> str:
    return {
        PromptKind.RING: _("%(asker)s is calling %(agent)s"),
        PromptKind.HELD_LINE: _("%(asker)s has a line for %(agent)s"),
        PromptKind.SECRET: _("%(agent)s may be about to send a secret"),
        PromptKind.BUDGET: _("%(agent)s has used its hourly budget"),
        PromptKind.QUESTION: _("%(agent)s has a question for you"),
    }[PromptKind(prompt.kind)] % {"asker": prompt.asker.name, "agent": prompt.agent.name}


def _message(rows: list[Notification]) -> Callable[[], object]:
    """Something to call that sends it, and needs no database."""
    if invitation := rows[0].invitation:
        text = render_to_string("emails/invitation.txt", {"invitation": invitation})
        return lambda: send_mail(_("You are invited to Switchboard"), text, None, [invitation.email])
    prompts = [row.prompt for row in rows if row.prompt]
    headlines = list(dict.fromkeys(map(_headline, prompts)))
    several = ngettext("%d thing needs you", "%d things need you", len(prompts)) % len(prompts)
    title = headlines[0] if len(headlines) == 1 else several
    if subscription := rows[0].subscription:
        return lambda: send_push(subscription, title, _("Open your Inbox to decide."))
    body = render_to_string("emails/prompts.txt", {"headlines": headlines, "site_url": settings.SITE_URL})
    return lambda: send_mail(f"Switchboard: {title}", body, None, [prompts[0].owner.email])
