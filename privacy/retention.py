"""Enforces each organisation's `retention_days`: erases what is older, a short transaction at a time."""

import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from accounts.models import Organisation
from agents.outsiders import with_outsiders
from calls.access import spoken_for_organisation
from calls.models import Call, Cause, File, Kind, Line, Party, RetentionCursor, kept_by
from core.checkpoints import scrub_log_soon
from core.refusals import Refusal
from core.sweep import give_way, report
from privacy.erasure.copies import HAS_WORDS, NOTICES_THAT_QUOTE, blank_notices, blank_prompts
from privacy.erasure.lines import erase_lines, lock_record
from privacy.erasure.titles import due_titles, erase_titles
from switchboard_operator.models import Prompt, PromptState

LINES_AT_ONCE = 100
_ARTIFACTS_AT_ONCE = 2_000_000  # characters
_CALLS_AT_ONCE = 20
_CALLS_LOOKED_AT = 500
_TITLES_AT_ONCE = 100
_SECONDS_BETWEEN_LOOKS = 60


class _Next(NamedTuple):
    id: int
    at: datetime
    kind: str
    artifact_length: int


def enforce_retention(should_stop: Callable[[], bool] = lambda: False) -> None:
    """Organisations take turns, a batch each, until none has any left. During a long run, the others join in again."""
    passes, looked_at = _new_passes(), time.monotonic()
    while passes and not should_stop():
        passes = {organisation_id: steps for organisation_id, steps in passes.items() if _step(organisation_id, steps)}
        if passes and time.monotonic() - looked_at > _SECONDS_BETWEEN_LOOKS:
            passes, looked_at = _new_passes() | passes, time.monotonic()


def _new_passes() -> dict[int, Iterator[bool]]:
    return {
        each.id: erasing_before(each, kept_since(days), Cause.RETENTION)
        for each in Organisation.objects.filter(retention_days__isnull=False, retention_paused=False).order_by("id")
        if (days := each.retention_in_force)
    }


def _step(organisation_id: int, steps: Iterator[bool]) -> bool:
    """Whether there may be more."""
    try:
        with give_way():
            return next(steps, False)
    except (Refusal, PolicyChanged):  # such as a legal hold. The next pass starts from the policy as it is then.
        return False
    except Exception as error:
        report("enforce_retention", error, f" for organisation {organisation_id}")
        return False


def kept_since(days: int) -> datetime:
    return timezone.now() - timedelta(days=days)


def count_older_than(organisation: Organisation, days: int) -> dict[str, int]:
    """What a retention of that many days would take out of the record now."""
    moment, ours = kept_since(days), organisation.id
    old = Line.objects.filter(kept_by(ours), at__lt=moment)
    calls = Party.objects.filter(agent__organisation_id=ours).values("call_id")
    said = old.filter(spoken_for_organisation(ours), call_id__in=calls)
    messages = old.filter(kind=Kind.MESSAGE, written_for__organisation_id=ours)
    with_files = [lines.filter(files__isnull=False).values("id") for lines in (said, messages)]
    links = File.lines.through.objects.filter(line_id__in=with_files[0].union(with_files[1], all=True))
    return {
        "lines": said.count() + messages.count(),
        "files": links.values("file_id").distinct().count(),
        "questions": old_prompts(ours, moment).count(),
        "titles": due_titles(ours, moment).count(),
    }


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
