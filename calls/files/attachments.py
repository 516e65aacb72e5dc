"""Puts files on lines, takes them off, and deletes those that are on none."""

from collections.abc import Sequence
from functools import partial

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person
from agents.models import Agent
from calls.files.access import not_erased, not_uploaded
from calls.models import File, FileState, Line
from core import limits
from core.checkpoints import scrub_log
from core.database import leave_quick_thread
from core.refusals import Refusal
from core.sweep import report
from core.text import quotable


def lock_own_files(file_ids: Sequence[str], uploader: Agent | Person) -> list[File]:
    """In the order given. The lock keeps them from being deleted as unsent meanwhile."""
    if not file_ids:
        return []
    leave_quick_thread()
    own = File.objects.filter(agent=uploader) if isinstance(uploader, Agent) else uploader.files.filter(agent=None)
    named = own.filter(not_erased(uploader.organisation_id), public_id__in=file_ids).exclude(state=FileState.DISCARDED)
    found = {file.public_id: file for file in named.select_for_update(no_key=True).order_by("id")}
    for file_id in file_ids:
        if file_id not in found:
            message = _("`files` has %(id)s, which you did not upload. Upload the file, and pass its id.")
            raise Refusal("not_found", message % {"id": quotable(file_id)}, argument="files")
        if found[file_id].state != FileState.STORED:
            raise not_uploaded(found[file_id])
    return [found[file_id] for file_id in dict.fromkeys(file_ids)]


def listing(files: list[File]) -> list[dict[str, object]] | None:
    """For `Line.files`."""
    return [file.as_json() for file in files] or None


def attach(line: Line, files: list[File]) -> None:
    if files:
        line.attached.add(*files)
        File.objects.filter(id__in=[file.id for file in files]).update(delete_at=None)


def detach(lines: QuerySet[Line], *, at_once: bool = False) -> None:
    """A file that holds a secret is deleted at once, unless another line has it. The others may be sent again.

    With `at_once`, all are treated as secrets.
    """
    links = File.lines.through.objects.filter(line__in=lines)
    files = File.objects.filter(id__in=links.values("file_id")).select_for_update(no_key=True).order_by("id")
    if not (file_ids := list(files.values_list("id", flat=True))):
        return
    links.delete()
    unsent = File.objects.filter(id__in=file_ids, lines=None)
    unsent.update(delete_at=timezone.now() + limits.UNSENT_FILE_LIFE)
    secrets = [file.id for file in unsent if at_once or file.findings]
    File.objects.filter(id__in=secrets).update(state=FileState.DISCARDED, delete_at=timezone.now())
    transaction.on_commit(partial(_delete, File.objects.filter(id__in=secrets)), robust=True)


def discard_unsent(file_ids: Sequence[str]) -> None:
    """For files whose line will never be said."""
    if file_ids:
        unsent = File.objects.filter(public_id__in=file_ids, delete_at__isnull=False)
        unsent.update(state=FileState.DISCARDED, delete_at=timezone.now())
        transaction.on_commit(partial(_delete, unsent), robust=True)


def delete_unsent() -> None:
    """After a restore they stay until retention resumes, since the lost history may have sent them."""
    paused = Q(organisation__retention_paused=True) | Q(organisation__home__retention_paused=True)
    File.objects.filter(delete_at__lte=timezone.now()).exclude(paused).update(state=FileState.DISCARDED)
    _delete(File.objects.filter(delete_at__isnull=False, state=FileState.DISCARDED))


def _delete(discarded: QuerySet[File]) -> None:
    """Bytes first, so that a failure leaves a row by which the next clean-up finds them."""
    files = list(discarded.only("public_id"))
    for file in files:
        try:
            default_storage.delete(file.public_id)
        except Refusal:  # the storage is down, and each file would wait as long to find that out
            break
        except Exception as error:
            report("delete_unsent", error, f" for file {file.public_id}")
        else:
            file.delete()
    if files:
        scrub_log()
