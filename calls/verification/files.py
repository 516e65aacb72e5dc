"""Checks files against the lines that list them. A seal covers that list, and so each file's digest."""

import hashlib
import time
from collections.abc import Iterator
from typing import NamedTuple

from django.core.files.storage import default_storage
from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext as _

from accounts.models import Organisation
from calls.access import spoken_for_organisation
from calls.models import File, FileState, Gate, Line, kept_by
from calls.verification.reading import Finding, Row, as_dict, batches, call_batches

_Link = File.lines.through
_COLUMNS = ("public_id", "name", "media_type", "size", "sha256", "coverage", "state", "delete_at")


class _Sent(NamedTuple):
    file: File
    line: Row


def verify_files(organisation: Organisation, seconds: float) -> Iterator[Finding]:
    """Every row and link. Then for `seconds` the bytes, newest first: all their sizes, and then their digests."""
    sent: dict[str, _Sent] = {}
    for lines in _lines_with_files(organisation):
        linked: dict[int, dict[str, File]] = {line["id"]: {} for line in lines}
        links = _Link.objects.filter(line_id__in=linked).select_related("file")
        for link in links.only("line_id", *(f"file__{column}" for column in _COLUMNS)):
            linked[link.line_id][link.file.public_id] = link.file
        for line in lines:
            yield from _row_faults(line, linked[line["id"]], sent)

    began = time.monotonic()
    for is_intact, until in ((_has_its_size, began + seconds / 2), (_has_its_digest, began + seconds)):
        for file, line in sorted(sent.values(), key=lambda each: -each.file.id):
            if time.monotonic() >= until:
                break
            try:
                fault = "" if is_intact(file) else _("its bytes were changed")
            except FileNotFoundError:
                fault = _("its bytes are missing")
            except OSError as error:
                fault = _("its bytes cannot be read ({cause})").format(cause=error.strerror)
            if fault:
                del sent[file.public_id]
                yield _finding(line, file.public_id, file.name, fault)


def _lines_with_files(organisation: Organisation) -> Iterator[list[Row]]:
    """A line that is held as a secret is not on the record yet, and its files may go at any moment."""
    with_files = Q(files__isnull=False) | Q(Exists(_Link.objects.filter(line=OuterRef("pk"))))
    lines = Line.objects.filter(with_files, kept_by(organisation.id)).exclude(gate=Gate.SECRET)
    rows = lines.values("id", "public_id", "files", "call__public_id", "written_for__name")
    for calls in call_batches(organisation):
        yield from batches(rows.filter(spoken_for_organisation(organisation.id), call_id__in=calls), "id")
    yield from batches(rows.filter(written_for__organisation=organisation), "id")


def _row_faults(line: Row, linked: dict[str, File], sent: dict[str, _Sent]) -> Iterator[Finding]:
    """Adds to `sent` the files whose rows agree with the line."""
    listed = {str(as_dict(each).get("id")): each for each in line["files"]} if isinstance(line["files"], list) else {}
    for file_id, entry in listed.items():
        if (file := linked.get(file_id)) is None:
            fault = _("it was removed, or taken off its line")
        elif _lasting(file.as_json()) != _lasting(entry) or file.state != FileState.STORED or file.delete_at:
            fault = _("its row no longer agrees with its line")
        else:
            sent.setdefault(file_id, _Sent(file, line))
            continue
        yield _finding(line, file_id, as_dict(entry).get("name"), fault)
    for file_id in sorted(linked.keys() - listed.keys()):
        # It may be another organisation's file, so its name is not shown.
        yield _finding(line, file_id, None, _("it was not sent with that line"))


def _lasting(entry: object) -> dict[str, object]:
    """A file may be inspected again after a line has sealed what was known of it then."""
    return {name: value for name, value in as_dict(entry).items() if name != "inspected"}


def _has_its_size(file: File) -> bool:
    return default_storage.size(file.public_id) == file.size


def _has_its_digest(file: File) -> bool:
    digest = hashlib.sha256()
    with default_storage.open(file.public_id) as stream:
        for chunk in stream.chunks():
            digest.update(chunk)
    return digest.hexdigest() == file.sha256


def _finding(line: Row, file_id: str, name: object, fault: str) -> Finding:
    file = f"{file_id} ({name!r})" if name else file_id
    text = _("File {file} on line {line}: {fault}.").format(file=file, line=line["public_id"], fault=fault)
    if line["written_for__name"]:
        return Finding(text, "agent", line["written_for__name"])
    return Finding(text, "call", line["call__public_id"], line["public_id"])
