"""Erases what an organisation's record has from before a moment, a short transaction at a time."""

from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from accounts.models import Organisation
from agents.outsiders import with_outsiders
from calls.models import Call, Cause, Line, Party, RetentionCursor
from core.checkpoints import scrub_log_soon
from privacy.erasure.copies import HAS_WORDS, NOTICES_THAT_QUOTE, blank_notices, blank_prompts
from privacy.erasure.lines import erase_lines, lock_record
from privacy.erasure.titles import due_titles, erase_titles
from switchboard_operator.models import Prompt, PromptState

LINES_AT_ONCE = 50
_ARTIFACTS_AT_ONCE = 2_000_000  # characters
_CALLS_AT_ONCE = 20
_CALLS_LOOKED_AT = 500
_TITLES_AT_ONCE = 100


class _Next(NamedTuple):
    id: int
    at: datetime
    kind: str
    artifact_length: int


def erasing_before(organisation: Organisation, moment: datetime, cause: Cause) -> Iterator[bool]:
    """Each step is one bounded transaction, or one bounded look for more."""
    last = 0
    while calls := list(_calls_after(organisation, last)):
        last, due = calls[-1][0], [call_id for call_id, next_at in calls if next_at and next_at < moment]
        yield True
        while due:
            del due[: _erase_next(organisation, due[:_CALLS_AT_ONCE], moment, cause)]
            yield True
    while _next_lines(organisation, None, moment, 1):
        _erase_next(organisation, [None], moment, cause)
        yield True
    while prompt_ids := list(old_prompts(organisation.id, moment).values_list("id", flat=True)[:LINES_AT_ONCE]):
        with transaction.atomic():
            _lock(organisation, cause)
            blank_prompts(Prompt.objects.filter(id__in=prompt_ids))
        scrub_log_soon()
        yield True
    while titled := list(due_titles(organisation.id, moment).values_list("id", flat=True)[:_TITLES_AT_ONCE]):
        with transaction.atomic():
            _lock(organisation, cause)
            erase_titles(organisation.id, titled, cause)
        yield True


def old_prompts(organisation_id: int, moment: datetime) -> QuerySet[Prompt]:
    """Closed ones that still have a question, a note or findings."""
    ours = with_outsiders(organisation_id)
    prompts = Prompt.objects.filter(HAS_WORDS, agent__organisation__in=ours, created_at__lt=moment)
    return prompts.exclude(state=PromptState.OPEN)


class PolicyChanged(Exception):
    """The moment was worked out from a retention that no longer stands."""


def _lock(organisation: Organisation, cause: Cause) -> None:
    stored = lock_record(organisation.id)
    has_changed = stored.retention_paused or stored.retention_in_force != organisation.retention_in_force
    if has_changed and cause == Cause.RETENTION:
        raise PolicyChanged


def _calls_after(organisation: Organisation, last: int) -> QuerySet[Call, tuple[int, datetime | None]]:
    """Each with the time of its first line that retention has not passed."""
    cursors = RetentionCursor.objects.filter(organisation=organisation, call=OuterRef(OuterRef("pk")))
    ahead = Line.objects.filter(call=OuterRef("pk"), id__gt=Coalesce(Subquery(cursors.values("line_id")), 0))
    stays = Party.objects.filter(agent__organisation__in=with_outsiders(organisation.id))
    ours = stays.filter(call_id__gt=last).values("call_id")
    calls = Call.objects.filter(id__in=ours.order_by("call_id").distinct()[:_CALLS_LOOKED_AT]).order_by("id")
    return calls.values_list("id", Subquery(ahead.order_by("id").values("at")[:1]))


def _next_lines(organisation: Organisation, call_id: int | None, moment: datetime, most: int) -> list[_Next]:
    cursor = RetentionCursor.objects.filter(organisation=organisation, call=call_id).values_list("line_id", flat=True)
    lines = Line.objects.filter(Q() if call_id else Q(written_for__organisation=organisation), call=call_id)
    rows = lines.filter(id__gt=cursor.first() or 0).order_by("id").values_list(*_Next._fields)[:most]
    return list(takewhile(lambda line: line.at < moment, map(_Next._make, rows)))


@transaction.atomic
def _erase_next(organisation: Organisation, call_ids: list[int] | list[None], moment: datetime, cause: Cause) -> int:
    """One batch from the first of these calls, and from the next if there is room. Gives how many it finished."""
    _lock(organisation, cause)
    taken: list[_Next] = []
    finished = weight = 0
    for call_id in call_ids:
        before = len(taken)
        for line in _next_lines(organisation, call_id, moment, LINES_AT_ONCE - before):
            if weight < _ARTIFACTS_AT_ONCE:
                taken.append(line)
                weight += line.artifact_length
        if len(taken) > before:
            cursor = {"organisation": organisation, "call_id": call_id}
            if not RetentionCursor.objects.filter(**cursor).update(line_id=taken[-1].id):
                RetentionCursor.objects.create(**cursor, line_id=taken[-1].id)
        if len(taken) == LINES_AT_ONCE or weight >= _ARTIFACTS_AT_ONCE:
            break
        finished += 1
    erase_lines(organisation_id=organisation.id, line_ids=[line.id for line in taken], cause=cause)
    if notices := [line.id for line in taken if line.kind in NOTICES_THAT_QUOTE]:
        blank_notices(
            Line.objects.filter(id__in=notices, written_for__organisation__in=with_outsiders(organisation.id))
        )
        transaction.on_commit(scrub_log_soon, robust=True)
    return finished
