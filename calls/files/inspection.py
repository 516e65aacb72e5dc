"""Inspects a file when it is uploaded, and again if the rules have changed by the time it is sent."""

import hashlib
import json
import os
import time
from collections.abc import Sequence
from functools import partial
from typing import IO, Any

from django.core.files.storage import default_storage
from django.utils.translation import gettext as _

from calls.files.texts import encoding_of
from calls.models import Coverage, File, FileState
from core import limits, workers
from core.database import leave_quick_thread
from core.inspection import Patterns, inspect
from core.inspection.archives import is_archive
from core.inspection.files import Report
from core.inspection.findings import NOT_CHECKED
from core.inspection.uploads import inspect_unless_it_holds_a_token
from core.refusals import Refusal
from core.saving import save_fields

_RULES_VERSION = 1  # raise it when inspection learns to find more, so that stored files are inspected again
_JOB_SECONDS = 120
_PATIENCE_SECONDS = 8  # well within a tool call's time, so that no line is said after its caller was told otherwise


def _digest_of(patterns: Patterns) -> str:
    return hashlib.sha256(json.dumps([_RULES_VERSION, patterns or []], sort_keys=True).encode()).hexdigest()


def is_stale(file: File, patterns: Patterns) -> bool:
    return file.inspected_with != _digest_of(patterns)


def inspect_upload(stream: IO[bytes], file: File, *, is_picture: bool) -> dict[str, Any]:
    """The columns that say what is in it. It can take seconds."""
    patterns = file.organisation.patterns
    encoding = "" if is_picture or is_archive(stream) else encoding_of(stream)

    work = partial(inspect_unless_it_holds_a_token, patterns, encoding)
    is_light = stream.seek(0, os.SEEK_END) <= 2 * limits.TEXT and not is_archive(stream)
    try:
        report = work(stream) if is_light else workers.run_on(stream, work, seconds=_JOB_SECONDS)
    except workers.JobKilled:  # its line is held, and says why
        report = Report(places=[{"kind": NOT_CHECKED, "line": 1, "start": 0, "end": 0}], is_unopened=True)
    if report is None:
        message = _("This file holds a Switchboard token, so it was not stored. Take it out and try again.")
        raise Refusal("secret_in_line", message)
    in_name = [{"kind": each.kind, "line": 1, "start": 0, "end": 0} for each in inspect(file.name, patterns)]
    readable = Coverage.COMPRESSED if report.is_compressed else Coverage.WHOLE
    return {
        "encoding": encoding,
        "findings": [{**place, "where": file.name} for place in [*in_name, *report.places]],
        "coverage": Coverage.UNOPENED if report.is_unopened else readable,
        "inspected_with": _digest_of(patterns),
    }


def inspect_if_stale(file: File) -> None:
    if is_stale(file, file.organisation.patterns):
        with default_storage.open(file.public_id) as stream:
            save_fields(file, **inspect_upload(stream, file, is_picture=bool(file.picture_type)))


def inspect_before_sending(file_ids: Sequence[str], owner_id: int) -> None:
    """Call it before taking a lock. What was inspected stays so, so a retry goes on from there."""
    if not file_ids:
        return
    leave_quick_thread()
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    files = File.objects.filter(public_id__in=file_ids, owner_id=owner_id, state=FileState.STORED)
    for file in files.select_related("organisation"):
        inspect_if_stale(file)
        if time.monotonic() > give_up_at:
            message = _("The rules have changed, so the files are being inspected again. Nothing was sent. Try again.")
            raise Refusal("unavailable", message)
