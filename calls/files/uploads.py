"""A file is first named, and then given its bytes, once."""

import contextlib
import hashlib
import mimetypes
import os
import re
import unicodedata
from dataclasses import dataclass
from typing import IO

from django.conf import settings
from django.core import files
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Organisation, Person
from agents.models import Agent
from calls.files.access import no_such_file
from calls.files.inspection import inspect_upload
from calls.models import File, FileState
from core import limits
from core.inspection import Patterns, check_label
from core.locks import Lock, try_lock
from core.pictures import picture_type_of
from core.refusals import Refusal, invalid, unavailable
from core.sizes import Json

_MEDIA_TYPE = re.compile(r"[a-z0-9][\w.+-]*/[a-z0-9][\w.+-]*", re.ASCII)
_UNKNOWN_TYPE = "application/octet-stream"
_HIDDEN = re.compile("[\u202a-\u202e\u2066-\u2069]")  # these reorder a name, and can disguise its extension


def too_large() -> Refusal:
    message = _("A file may be %(most)d MiB at most (SWITCHBOARD_FILE_MB). Compress or split it.")
    return Refusal("too_large", message % {"most": settings.FILE_BYTES // 2**20})


def check_quota(organisation_id: int, size: int) -> None:
    kept = File.objects.filter(organisation_id=organisation_id, state__in=[FileState.STORING, FileState.STORED])
    if (kept.aggregate(total=Sum("size"))["total"] or 0) + size > settings.STORAGE_BYTES:
        message = _(
            "Your organisation may hold %(most)d GiB of files, and this one does not fit. "
            "Ask whoever runs the server to raise that limit (SWITCHBOARD_STORAGE_GB)."
        )
        raise Refusal("too_large", message % {"most": settings.STORAGE_BYTES // 2**30})


def check_quota_with_outsiders(home_id: int, size: int) -> None:
    """For an outsider's file, or each new guest or service would bring the organisation another quota."""
    kept = File.objects.filter(organisation__home_id=home_id, state=FileState.STORED).aggregate(total=Sum("size"))
    check_quota(home_id, (kept["total"] or 0) + size)


def _plain_name(given: str, patterns: Patterns) -> str:
    """The last part of a path, with nothing that could end a header."""
    check_label("name", given, patterns)
    name = _HIDDEN.sub("", re.split(r"[/\\]", given)[-1])
    name = "".join(" " if unicodedata.category(each) in ("Cc", "Zl", "Zp") else each for each in name).strip()
    if not name.strip("."):
        raise invalid("name", _("has no file name in it. Give one, such as report.pdf."))
    return unicodedata.normalize("NFC", name)[: limits.LABEL]


def _plain_media_type(given: str, name: str) -> str:
    check_label("media_type", given)
    media_type = given.partition(";")[0].strip().lower() or mimetypes.guess_type(f"./{name}")[0] or _UNKNOWN_TYPE
    if not _MEDIA_TYPE.fullmatch(media_type):
        raise invalid("media_type", _("must look like image/png. Correct it, or leave it out."))
    return media_type


def begin_upload(*, owner: Person, agent: Agent | None, name: str, media_type: str = "") -> File:
    """For an Agent, or with none for its owner."""
    name = _plain_name(name, owner.organisation.patterns)
    media_type = _plain_media_type(media_type, name)
    check_quota(owner.organisation_id, 1)
    if owner.files.filter(delete_at__gt=timezone.now()).count() >= limits.UNSENT_FILES_PER_OWNER:
        message = _("%(most)d of your files have not been sent. Send some, or wait a day for them to be deleted.")
        raise Refusal("too_many", message % {"most": limits.UNSENT_FILES_PER_OWNER})
    return File.objects.create(
        organisation_id=owner.organisation_id,
        owner=owner,
        agent=agent,
        name=name,
        media_type=media_type,
        delete_at=timezone.now() + limits.UNSENT_FILE_LIFE,
    )


def access_upload(file_id: str) -> File:
    """`file_id` comes from an upload URL, which only its uploader was given."""
    file = File.objects.filter(public_id=file_id).exclude(state=FileState.DISCARDED).first()
    if file is None:
        raise no_such_file()
    return file


@dataclass(frozen=True)
class Contents:
    size: int
    sha256: str
    encoding: str
    picture_type: str
    findings: list[Json]
    coverage: str
    inspected_with: str


def _measure(stream: IO[bytes]) -> tuple[int, str]:
    stream.seek(0)
    sha256 = hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]
    return stream.seek(0, os.SEEK_END), sha256  # hashing does not move a stream that is in memory


def examine(stream: IO[bytes], file: File) -> Contents:
    """It can take seconds."""
    picture_type = picture_type_of(stream)
    found = inspect_upload(stream, file, is_picture=bool(picture_type))
    return Contents(*_measure(stream), picture_type=picture_type, **found)


def contents_of_copy(stream: IO[bytes], original: File) -> Contents:
    """Of a redacted copy, which needs no second inspection."""
    picture_type = picture_type_of(stream)
    return Contents(*_measure(stream), original.encoding, picture_type, [], original.coverage, original.inspected_with)


def store(*, file: File, stream: IO[bytes], contents: Contents) -> File:
    """The same bytes again are no error. The row says `stored` only once they all are, so no half file is served."""
    with try_lock(Lock.UPLOAD, file.public_id) as is_free:
        if is_free:  # so whoever began to store it has died
            File.objects.filter(id=file.id, state=FileState.STORING).update(state=FileState.AWAITED)
        if _claim(file, contents, is_free=is_free):
            _save(file, stream)
    return file


def _save(file: File, stream: IO[bytes]) -> None:
    this = File.objects.filter(id=file.id, state=FileState.STORING)
    try:
        stream.seek(0)
        default_storage.delete(file.public_id)  # what an earlier attempt may have left
        default_storage.save(file.public_id, files.File(stream))
    except Exception:
        # Before the claim ends, or this could delete what a retry has stored. The clean-up gets what it leaves.
        with contextlib.suppress(Exception):
            default_storage.delete(file.public_id)
        this.update(state=FileState.AWAITED)
        raise
    this.update(state=FileState.STORED)
    file.refresh_from_db()


@transaction.atomic
def _claim(file: File, contents: Contents, *, is_free: bool) -> bool:
    Organisation.objects.select_for_update(no_key=True).get(id=file.organisation_id)  # for its quota
    file.refresh_from_db()
    if file.state == FileState.STORED and file.sha256 == contents.sha256:
        return False
    if file.state == FileState.AWAITED and not is_free:  # the clean-up is deleting what an earlier attempt left
        raise unavailable()
    if file.state != FileState.AWAITED:
        raise Refusal("conflict", _("This URL has taken its one upload. For other bytes, ask for a new one."))
    check_quota(file.organisation_id, contents.size)
    File.objects.filter(id=file.id).update(state=FileState.STORING, **vars(contents))
    return True


def undo_interrupted_uploads() -> None:
    """For those whose process died, or lost the database, while storing. Their URLs take the bytes again."""
    storing = File.objects.filter(delete_at__isnull=False, state=FileState.STORING)
    for file in list(storing.select_related("organisation__home")):
        with try_lock(Lock.UPLOAD, file.public_id) as is_abandoned:
            is_undone = is_abandoned and storing.filter(id=file.id).update(state=FileState.AWAITED)
            # After a restore the bytes may be whole, and sent in the history that was lost.
            if is_undone and not (file.organisation.home or file.organisation).retention_paused:
                default_storage.delete(file.public_id)
