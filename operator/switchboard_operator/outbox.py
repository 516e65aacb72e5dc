"""Reaching an owner who is away. A row is written with its prompt, and Celery sends it later.

A prompt's notification names Agents and nothing else: no line, title, question or person's name.
"""

import contextlib
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.core.mail import send_mail
from django.db import Error as DatabaseError
from django.db import transaction
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from accounts.models import Invitation
from core.languages import speaking
from core.saving import save_fields
from switchboard_operator.models import Channel, Notification, Prompt, PromptKind, PromptState, PushSubscription
from switchboard_operator.push import SubscriptionGone, send_push

logger = logging.getLogger(__name__)

_EMAIL_AFTER = timedelta(minutes=2)
_FIRST_RETRY = timedelta(seconds=15)
_SLOWEST_RETRY = timedelta(minutes=30)
_CLAIM = timedelta(minutes=1)
_RENEW_EVERY = timedelta(seconds=2)
_BATCH = 200
_SENDERS = 8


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
    """What is due for one browser or one person goes as one message. A row is deleted only once it has gone.

    A message is claimed only when a sender is free, and the claim is renewed until it has gone. So however long the
    whole batch takes, another worker finds none of them due, unless this one dies.
    """
    waiting = _due_messages(channel)
    sending: dict[Future[object], list[Notification]] = {}
    # Side by side, so that one silent receiver holds up no other.
    with ThreadPoolExecutor(_SENDERS) as senders:
        while waiting or sending:
            while waiting and len(sending) < _SENDERS:
                rows = _claim(waiting.pop(0))
                try:
                    if rows := _delete_unwanted(rows):
                        sending[senders.submit(_message(rows))] = rows
                except Exception as error:
                    _record_outcome(rows, error)
            for sent in wait(sending, _RENEW_EVERY.total_seconds(), FIRST_COMPLETED).done:
                _record_outcome(sending.pop(sent), sent.exception())
            _renew_claims([row.id for rows in sending.values() for row in rows])


def _due_messages(channel: Channel) -> list[list[int]]:
    """The ids of the rows that make up each message."""
    due = Notification.objects.filter(channel=channel, due_at__lte=timezone.now()).order_by("due_at")
    messages: dict[object, list[int]] = defaultdict(list)
    for row_id, browser_id, owner_id in due.values_list("id", "subscription_id", "prompt__owner_id")[:_BATCH]:
        messages[(browser_id, owner_id) if owner_id else row_id].append(row_id)
    return list(messages.values())


@transaction.atomic
def _claim(row_ids: list[int]) -> list[Notification]:
    """Those that no other worker has taken meanwhile. They fall due again if this one dies."""
    now = timezone.now()
    due = Notification.objects.filter(id__in=row_ids, due_at__lte=now).order_by("due_at")
    due = due.select_related("subscription", "prompt__owner", "prompt__agent", "prompt__asker")
    rows = list(due.select_for_update(skip_locked=True, of=["self"]))
    for row in rows:
        save_fields(row, attempts=row.attempts + 1, due_at=now + _CLAIM)
    return rows


def _renew_claims(row_ids: list[int]) -> None:
    now = timezone.now()
    # A failure must not lose the outcomes of the messages under way, and the next renewal is soon enough.
    with contextlib.suppress(DatabaseError):
        Notification.objects.filter(id__in=row_ids, due_at__lt=now + _CLAIM - _RENEW_EVERY).update(due_at=now + _CLAIM)


def _record_outcome(rows: list[Notification], error: BaseException | None) -> None:
    stored = Notification.objects.filter(id__in=[row.id for row in rows])
    if isinstance(error, SubscriptionGone):
        PushSubscription.objects.filter(notifications=rows[0]).delete()
    elif error:
        cause, attempts = type(error).__name__, min(row.attempts for row in rows)
        logger.warning("A notification by %s was not sent (%s); it will be retried.", rows[0].channel, cause)
        stored.update(due_at=timezone.now() + min(_FIRST_RETRY * 2 ** min(attempts - 1, 10), _SLOWEST_RETRY))
    else:
        stored.delete()


def _delete_unwanted(rows: list[Notification]) -> list[Notification]:
    """Returns the rest."""
    wanted = [row for row in rows if _is_wanted(row)]
    Notification.objects.filter(id__in=[row.id for row in rows if row not in wanted]).delete()
    return wanted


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
        PromptKind.OUTGOING: _("%(agent)s has a line for you to review"),
        PromptKind.BUDGET: _("%(agent)s has used its hourly budget"),
        PromptKind.QUESTION: _("%(agent)s has a question for you"),
        PromptKind.CONTACT: _("The owner of %(asker)s asks to be your contact"),
    }[PromptKind(prompt.kind)] % {"asker": prompt.asker.name, "agent": prompt.agent.name}


def _message(rows: list[Notification]) -> Callable[[], object]:
    """Something to call that sends it. It is worded already, so it needs no database and no language."""
    if invitation := rows[0].invitation:
        with speaking(invitation.invited_by.language):  # the best guess for someone who has no account yet
            text = render_to_string("emails/invitation.txt", {"invitation": invitation})
            return partial(send_mail, _("You are invited to Switchboard"), text, None, [invitation.email])
    prompts = [row.prompt for row in rows if row.prompt]
    with speaking(prompts[0].owner.language):
        headlines = list(dict.fromkeys(map(_headline, prompts)))
        several = ngettext("%d thing needs you", "%d things need you", len(prompts)) % len(prompts)
        title = headlines[0] if len(headlines) == 1 else several
        if subscription := rows[0].subscription:
            return partial(send_push, subscription, title, _("Open your Inbox to decide."))
        body = render_to_string("emails/prompts.txt", {"headlines": headlines, "site_url": settings.SITE_URL})
        return partial(send_mail, _("Switchboard: %(title)s") % {"title": title}, body, None, [prompts[0].owner.email])
