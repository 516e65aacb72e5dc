"""Moves a speaker's lines as far as consent lets them go.

The secret and budget gates are a line's `gate`; the third, a listener's permission, is checked here. Whatever
changes any of them calls `settle`, so there is one path by which a line is delivered or dropped.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import StrEnum

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.contacts import barred_from
from agents.models import Agent
from calls.deliveries import deliver
from calls.items import notify
from calls.locking import LockedCall
from calls.models import Artifact, Delivery, Gate, Kind, Line, Outcome, Permission
from core import limits
from core.database import scrub_log
from core.rows import insert, prepared, update
from switchboard_operator.budgets import withdraw_idle_budget_prompt
from switchboard_operator.models import Prompt, PromptKind
from switchboard_operator.prompts import close_prompts, open_prompt


class Reason(StrEnum):
    DENIED = "denied"
    EXPIRED = "expired"
    HANG_UP = "hang_up"


_WHY = {
    Reason.DENIED: "it was not allowed",
    Reason.EXPIRED: "nobody decided on it in 24 hours",
    Reason.HANG_UP: "a hang-up came first",
}


@prepared
def held_deliveries(call_id: int, speaker_id: int) -> QuerySet[Delivery]:
    held = Delivery.objects.filter(call_id=call_id, speaker_id=speaker_id, held_until__isnull=False)
    return held.select_related("line").order_by("line_id", "id")


@prepared
def permissions_of(call_id: int, speaker_id: int) -> QuerySet[Permission]:
    return Permission.objects.filter(call_id=call_id, speaker_id=speaker_id)


def settle(
    locked: LockedCall,
    speaker: Agent,
    deliveries: Sequence[Delivery] | None = None,
    *,
    permissions: Sequence[Permission] | None = None,
    drop: Callable[[Delivery], bool] = lambda _: False,
    because: Reason = Reason.DENIED,
    note: str = "",
) -> None:
    """Delivers, drops or goes on holding each of `deliveries`: by default, all that the speaker has held here.

    They come oldest first. Those of a line just said are not saved yet. `note` is the speaker's owner's word on
    those that `drop` picks.
    """
    if deliveries is None:
        deliveries = held_deliveries(locked.call.id, speaker.id)
    if not deliveries:
        return
    if permissions is None:
        permissions = permissions_of(locked.call.id, speaker.id)
    now = timezone.now()
    permitted_from = {each.listener_id: each.from_line_id for each in permissions}
    barred = barred_from(speaker.owner, (listener.owner for listener in locked.others(speaker)))
    queued: set[int] = set()  # listeners for whom an earlier line is still held
    news: dict[tuple[Line, Reason | None, str], list[str]] = defaultdict(list)

    for delivery in deliveries:
        line, listener, was_held = delivery.line, locked.parties[delivery.listener_id].agent, bool(delivery.pk)
        reason = None
        if now - line.at >= limits.PROMPT_LIFE:
            reason = Reason.EXPIRED
        elif drop(delivery):
            reason = because
        elif listener.owner_id in barred:
            reason = Reason.DENIED
        permitted = bool(delivery.released_by_id) or permitted_from.get(listener.id, line.id + 1) <= line.id

        if delivery.asked and (reason or permitted):
            close_prompts(Prompt.objects.filter(delivery=delivery))
        if reason:
            delivery.outcome, delivery.settled_at, delivery.held_until = Outcome.UNDELIVERED, now, None
            delivery.save()
        elif line.gate == Gate.CLEAR and permitted and listener.id not in queued:
            deliver(locked, delivery)
        else:
            queued.add(listener.id)
            _hold(delivery, speaker, listener, ask=line.gate == Gate.CLEAR and not permitted)
            continue
        if reason or was_held:
            news[line, reason, note if drop(delivery) else ""].append(listener.address)

    if locked.parties[speaker.id].may_have_held != bool(queued):
        update(locked.parties[speaker.id], may_have_held=bool(queued))
    for (line, reason, said), addresses in news.items():
        _tell_speaker(speaker, line, reason, addresses, said)
    if news:
        _clear_up(speaker, deliveries)


def _hold(delivery: Delivery, speaker: Agent, listener: Agent, *, ask: bool) -> None:
    if not delivery.pk:
        delivery.held_until = delivery.line.at + limits.PROMPT_LIFE
        insert(delivery)
    if ask and not delivery.asked:
        update(delivery, asked=True)
        open_prompt(
            kind=PromptKind.HELD_LINE,
            agent=listener,
            asker=speaker,
            call_id=delivery.call_id,
            delivery=delivery,
            line=delivery.line,
            expires_at=delivery.held_until,
        )


def why_held(delivery: Delivery) -> str:
    """The gate that it waits at, or `queued` behind an earlier line."""
    if delivery.line.gate != Gate.CLEAR:
        return str(delivery.line.gate)
    return "permission" if delivery.asked and not delivery.released_by_id else "queued"


def _tell_speaker(speaker: Agent, line: Line, reason: Reason | None, addresses: list[str], note: str) -> None:
    whom, facts = ", ".join(addresses), {"line_id": line.public_id, "recipients": addresses}
    if reason:
        text = f"Your line {line.public_id} did not reach {whom}: {_WHY[reason]}."
        if reason != Reason.HANG_UP:
            text += " You may say a corrected line, but do not pass the same thing on another way."
        if note:
            text, facts = f"{text} `note` is from your owner.", {**facts, "note": note}
        notify(speaker, line.call_id, Kind.UNDELIVERED, text, **facts, reason=reason.value)
    else:
        notify(speaker, line.call_id, Kind.DELIVERED, f"Your held line {line.public_id} reached {whom}.", **facts)


def _clear_up(speaker: Agent, deliveries: Sequence[Delivery]) -> None:
    """Ends the prompts on the speaker's side that no listener is left for, and erases such secrets."""
    waiting = {delivery.line_id for delivery in deliveries if delivery.outcome == Outcome.HELD}
    settled = {delivery.line for delivery in deliveries if delivery.line_id not in waiting}
    secrets = [line for line in settled if line.gate == Gate.SECRET]
    for line in secrets:
        close_prompts(line.prompts.all())
        Artifact.objects.filter(line=line).delete()
        update(line, gate=Gate.ERASED, text="", artifact_name="", artifact_media_type="", artifact_length=0)
    if secrets:
        transaction.on_commit(scrub_log, robust=True)
    withdraw_idle_budget_prompt(speaker)
