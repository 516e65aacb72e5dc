"""Destroys the content of lines that no record holds. Their ids, times, senders and seals stay."""

from collections.abc import Mapping

from django.db import transaction

from calls.files.attachments import detach
from calls.models import DESTROYED, Artifact, Delivery, Line, MessageSeal
from calls.search.indexing import reindex_lines
from core.checkpoints import scrub_log_soon
from core.id_lists import listed


def destroy(calls_of: Mapping[int, int | None]) -> None:
    """Takes each line's call, by the line's id."""
    line_ids = list(calls_of)
    lines = Line.objects.filter(id__in=listed(line_ids))
    Artifact.objects.filter(line_id__in=listed(line_ids)).delete()
    detach(lines, at_once=True)
    lines.update(**DESTROYED, is_indexed=True)
    # Without its salt, a digest confirms no guess at the text.
    Delivery.objects.filter(line_id__in=listed(line_ids)).update(salt="")
    MessageSeal.objects.filter(line_id__in=listed(line_ids)).update(salt="")
    reindex_lines(calls_of)
    transaction.on_commit(scrub_log_soon, robust=True)
