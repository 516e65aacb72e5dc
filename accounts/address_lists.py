"""Reads email addresses as people really have them: pasted from a mail app, typed, or saved from a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import charset_normalizer
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils.translation import gettext as _

from core.refusals import Refusal
from core.text import fold, quotable

_EMAIL_TITLE = re.compile(r"e ?mail|\bmail\b|courriel|correo")
_PLAIN_TITLES = {"email", "e mail", "email address", "e mail address", "work email", "mail", "courriel", "correo"}
_ENTRY = re.compile(r'(?:"[^"]*"|[^,;\t|])+')
_LIKE_AN_ADDRESS = re.compile(r"\w\.[a-z]{2,}\b|\(at\)|\[at\]")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u202a\u202c\u2060\ufeff\x1a"))


@dataclass
class AddressList:
    addresses: list[str] = field(default_factory=list)  # in lower case, once each
    unreadable: list[tuple[int, str]] = field(default_factory=list)  # each with its row's number
    headings: list[tuple[int, str]] = field(default_factory=list)
    repeats: int = 0

    def add(self, row: int, entry: str) -> None:
        """`entry` is one cell: an address, `Name <address>`, or several addresses with spaces between."""
        bracketed = re.findall(r"<([^<>]*)>", entry)
        words = bracketed or entry.replace('"', " ").split()
        outside = (
            set(re.findall(r"[^\s\"'(]+@[^\s\"')]+", re.sub(r"<[^<>]*>", " ", entry).lower())) if bracketed else set()
        )
        found = [word.strip(" '()[]\u201c\u201d").rstrip(".").lower().removeprefix("mailto:") for word in words]
        # Words beside an address could be a name or a stray space in it ("ada lovelace@..."), so do not guess.
        if not found or outside - set(found) or not all(map(_is_address, found)):
            self.unreadable.append((row, quotable(entry.strip(), 100)))
            return
        for address in found:
            if address in self.addresses:
                self.repeats += 1
            else:
                self.addresses.append(address)


def _is_address(text: str) -> bool:
    try:
        validate_email(text)
    except ValidationError:
        return False
    return len(text) <= 254


def decode(content: bytes) -> str:
    """Only the encodings that Excel saves are considered. No text is rejected for looking odd, as lists do."""
    match = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if match is None:
        message = _("That file is not text. Save the sheet as CSV and upload that.")
        raise Refusal("invalid_argument", message, argument="file")
    return str(match)


def read_addresses(text: str) -> AddressList:
    lines = re.split(r"\r\n|\r|\n", text.translate(_INVISIBLE).replace("\x00", ""))
    found = AddressList()
    for number, line in enumerate(lines, 1):
        if not line.strip(' ,;|\t"\u00a0'):
            continue
        if "@" in line or found.addresses or _LIKE_AN_ADDRESS.search(line):
            _read_line(found, number, line)
            continue
        found.headings.append((number, quotable(line.strip(), 100)))
        following = next((each for each in lines[number:] if each.strip(" ,;|\t")), "")
        is_last_title = "@" in following or _PLAIN_TITLES.isdisjoint(map(_title, _ENTRY.findall(following)))
        if is_last_title and (columns := _email_column(line)):
            _read_table(found, number, lines[number:], *columns)
            break
    return found


def _read_line(found: AddressList, number: int, line: str) -> None:
    entries = [entry for entry in _ENTRY.findall(line) if entry.strip(' "\u00a0')]
    with_address = sum("@" in entry for entry in entries)
    for entry, following in zip(entries, [*entries[1:], ""], strict=True):
        # Beside one address, other cells are its name or team. In a list of several, each must be an address.
        is_detail = (with_address == 1 or "<" in following) and not _LIKE_AN_ADDRESS.search(entry)
        if "@" in entry or not is_detail:
            found.add(number, entry)


def _title(cell: str) -> str:
    return " ".join(re.findall(r"[a-z]+", fold(cell)))


def _email_column(line: str) -> tuple[str, int] | None:
    """The delimiter and the column of addresses, if this is a table's title row. Other columns may hold managers'."""
    delimiter = max(",;\t|", key=line.count)
    titles = [_title(cell) for cell in next(csv.reader([line[:10_000]], delimiter=delimiter))]
    columns = [place for place, title in enumerate(titles) if _EMAIL_TITLE.search(title)]
    if len([title for title in titles if title]) < 2 or not columns:
        return None
    plain = [place for place in columns if titles[place] in _PLAIN_TITLES]
    if len(plain or columns) > 1:
        message = "Several columns hold emails. Title the one to invite “Email”, and no other."
        raise Refusal("invalid_argument", message, argument="addresses")
    return delimiter, (plain or columns)[0]


def _read_table(found: AddressList, first: int, lines: list[str], delimiter: str, column: int) -> None:
    for number, cells in _rows(lines, delimiter):
        cell = cells[column] if column < len(cells) else ""
        if "@" in cell:
            _read_line(found, first + number, cell)
        elif _title(cell) in _PLAIN_TITLES and "@" not in "".join(cells):
            found.headings.append((first + number, quotable(delimiter.join(cells), 100)))
        elif "".join(cells).strip():
            found.unreadable.append((first + number, quotable(delimiter.join(cells), 100)))


def _rows(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO("\n".join(lines)), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error:  # otherwise one open quote would swallow every row after it
        message = "A quotation mark in this table is out of place. Save it as CSV again, or paste only the addresses."
        raise Refusal("invalid_argument", message, argument="addresses") from None
