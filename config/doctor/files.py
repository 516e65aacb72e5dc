"""The storage for files."""

import secrets
from collections.abc import Iterator

from django.conf import settings
from django.core.files.storage import storages
from django.utils.translation import gettext as _

from calls.files.folder import FolderStorage
from config import environment
from config.doctor.findings import Finding, failure, ok, quoted, warning
from config.doctor.storage import can_write_in
from core.refusals import Refusal


def check_files() -> Iterator[Finding]:
    topic, storage = _("Files"), storages["default"]
    if isinstance(storage, FolderStorage):
        yield _check_folder(topic, storage)
        return
    try:
        storage.listdir(f"doctor-{secrets.token_hex()}")  # empty, but it needs the bucket and a key that may list it
    except Refusal as refusal:
        advice = _("Check the bucket, key, endpoint and region in SWITCHBOARD_FILES_URL, and that the bucket exists.")
        yield failure(topic, quoted(refusal.message.partition(". ")[0]) + ".", advice)
    else:
        yield ok(topic, _("The S3 bucket answers, and takes the key."))


def _check_folder(topic: str, storage: FolderStorage) -> Finding:
    if not can_write_in(storage.folder):
        advice = _("Let this user write it, or name another in SWITCHBOARD_FILES_URL.")
        return failure(topic, _("The folder {path} cannot be written.").format(path=storage.folder), advice)
    if settings.REDIS_URL and not environment.text("SWITCHBOARD_FILES_URL"):
        text = _("Several processes may run, but files are kept in {path}, which the others may not see.")
        advice = _("Set SWITCHBOARD_FILES_URL on all of them: to a bucket, or to file:///FOLDER if they share one.")
        return warning(topic, text.format(path=storage.folder), advice)
    return ok(topic, _("Kept in {path}.").format(path=storage.folder))
