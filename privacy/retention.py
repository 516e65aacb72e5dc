"""Enforces each organisation's `retention_days`: erases what is older, a short transaction at a time."""

import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

from django.utils import timezone

from accounts.models import Organisation
from calls.access import spoken_for_organisation
from calls.models import Cause, File, Kind, Line, Party, kept_by
from core.refusals import Refusal
from core.sweep import give_way, report
from privacy.erasure.by_age import PolicyChanged, erasing_before, old_prompts
from privacy.erasure.titles import due_titles

_SECONDS_BETWEEN_LOOKS = 60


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
