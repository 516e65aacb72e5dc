"""Turns an uploaded file into text, which the admin can then correct in the form."""

import csv
import io
import re
import warnings
import zipfile
from contextlib import closing
from dataclasses import dataclass

from bs4 import UnicodeDammit
from django.utils.translation import gettext as _

from core.refusals import Refusal
from core.text import quotable

_MOST_UNPACKED_BYTES = 5 * 1024 * 1024
_MOST_ROWS = 10_000
_MOST_COLUMNS = 100
MOST_CHARACTERS = 200_000
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19\x1b-\x1f]")


@dataclass(frozen=True)
class Upload:
    text: str
    is_windows_1252: bool = False  # nothing in such a file says so, and its accents may be another code page's


def read_upload(content: bytes) -> Upload:
    if zipfile.is_zipfile(io.BytesIO(content)):
        return Upload(_workbook_as_csv(content))
    # The encodings that Excel saves. Latin-1 takes any other bytes, so that they are refused rather than guessed at.
    read = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "latin-1"])
    text = read.unicode_markup or ""
    if read.original_encoding == "latin-1" or _CONTROL.search(text):
        raise _unreadable()
    return Upload(text, is_windows_1252=read.original_encoding == "windows-1252")


def _unreadable() -> Refusal:
    message = _(
        "That file is damaged, has a password, or is neither CSV nor .xlsx. Save the sheet as CSV UTF-8 or as .xlsx, "
        "and upload that."
    )
    return Refusal("invalid_argument", message, argument="file")


def too_large(argument: str) -> Refusal:
    message = _("That list is too large. Keep only its Email, Name and Role columns, or split it.")
    return Refusal("too_large", message, argument=argument)


def _workbook_as_csv(content: bytes) -> str:
    try:
        sheets = _visible_sheets(content)
    except Refusal:
        raise
    except Exception:  # openpyxl passes on whatever its zip and XML readers raise
        raise _unreadable() from None
    with_addresses = [title for title, rows in sheets.items() if any("@" in cell for row in rows for cell in row)]
    if len(with_addresses) > 1:
        message = _("Several sheets hold addresses: %(sheets)s. Keep only the one to invite, or save it as CSV UTF-8.")
        raise Refusal(
            "invalid_argument", message % {"sheets": quotable(", ".join(with_addresses), 200)}, argument="file"
        )
    rows = sheets[with_addresses[0]] if with_addresses else []
    width = max(map(len, rows), default=0)
    # Empty rows stay, so that a message's row number is the sheet's.
    csv.writer(out := io.StringIO(), lineterminator="\n").writerows(
        row and row + [""] * (width - len(row)) for row in rows
    )
    return out.getvalue().rstrip("\n")


def _visible_sheets(content: bytes) -> dict[str, list[list[str]]]:
    import openpyxl  # slow to import, and most servers never need it

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > _MOST_UNPACKED_BYTES:
            raise too_large("file")
    sheets: dict[str, list[list[str]]] = {}
    rows_left, characters_left = _MOST_ROWS, _MOST_UNPACKED_BYTES  # one long string may fill any number of cells
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),  # about styles and drop-down lists
        closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)) as book,
    ):
        for sheet in book.worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # some programs write wrong ones, which would cut the list short
            rows = sheets[sheet.title] = []
            for values in sheet.iter_rows(values_only=True, max_col=_MOST_COLUMNS):
                cells = ["" if value is None else str(value) for value in values]
                rows_left, characters_left = rows_left - 1, characters_left - sum(map(len, cells))
                if rows_left < 0 or characters_left < 0:
                    raise too_large("file")
                while cells and not cells[-1]:
                    cells.pop()
                rows.append([" ".join(cell.split()) for cell in cells])
    return sheets
