"""Reads whom to invite from a list or a table, typed, pasted or uploaded. What it cannot be sure of, it reports."""

import csv
import io
import re
import unicodedata
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from accounts.invitations import Invitee
from accounts.models import Role
from accounts.people import clean_name, is_email_address
from core import limits
from core.refusals import Refusal
from core.text import fold, quotable

_ENTRY = re.compile(r'(?:"[^"]*"|[^,;\t|])+')
_LIKE_AN_ADDRESS = re.compile(r"\w\.[a-z]{2,}\b|\(at\)|\[at\]")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u202a\u202c\u2060\ufeff\x1a\x00"))
# No name or address has these: the mark for a lost letter, or the pair that "ü" leaves when it has become "Ã¼".
_GARBLED = re.compile(
    "\ufffd|[ÂÃÄÅÐÑ][\x80-\xbf\u0152\u0153\u0160\u0161\u0178\u017d\u017e\u0192\u02c6\u02dc\u2013-\u2122]"
)
_ROWS_SEARCHED = 100
_EMAIL = r"(e ?mail|mail|courriel|mel|correo)s?"
_COLUMNS = {
    "email": rf"(work |adresses? (de )?)?{_EMAIL}( address(es)?| pro(fessionnel(le)?)?)?|adresse electronique",
    "role": r"(switchboard |user )?roles?( switchboard)?",
    "name": r"(full |display )?names?|noms?( complet)?|nom (et )?prenom|prenom (et )?nom",
    "first name": r"(first|given) ?name|prenoms?",
    "last name": r"(last|family|sur) ?name|nom de famille",
}
_ROLES = {
    Role.MEMBER: r"members?|membres?",
    Role.ADMIN: r"admins?|administrators?|administrat(eur|rice|eur t?rice)s?",
    Role.AUDITOR: r"auditors?|audit(eur|rice|eur t?rice)s?",
}


def _words(cell: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", fold(cell)))


def role_named(cell: str) -> Role | None:
    words = _words(cell)
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, words)), None)


def column_titled(cell: str) -> str | None:
    words = _words(re.sub(r"\((optional|required|facultatif|obligatoire|s)\)", "", cell.lower()))
    return next((column for column, pattern in _COLUMNS.items() if re.fullmatch(pattern, words)), None)


@dataclass(frozen=True)
class TitleRow:
    number: int
    delimiter: str
    titles: list[str]

    @property
    def likeness(self) -> int:
        """How much it looks like a title row. A heading such as "Staff email list, Q3" scores, but less."""
        known = sum(column_titled(title) is not None for title in self.titles)
        return 2 * known + any(re.search(rf"\b{_EMAIL}\b", _words(title)) for title in self.titles)


def find_title_row(lines: list[str]) -> TitleRow | None:
    """The delimiter is the one that gives known titles. `csv.Sniffer` misreads "Nom, prénom;Email" and short rows."""
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip(' ,;|\t"')][:_ROWS_SEARCHED]
    candidates = [
        TitleRow(number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for number, line in filled
        for delimiter in ",;\t|"
        if "@" not in line and delimiter in line and len(line) < 5_000
    ]
    best = max(candidates, key=lambda row: row.likeness, default=None)
    return best if best and best.likeness and len(best.titles) > 1 else None


@dataclass(frozen=True)
class Row:
    number: int
    invitee: Invitee
    has_own_role: bool


@dataclass(frozen=True)
class Problem:
    number: int
    text: str
    cause: str


@dataclass
class Sheet:
    default_role: str
    rows: dict[str, Row] = field(default_factory=dict)  # by address, in lower case
    problems: list[Problem] = field(default_factory=list)
    headings: list[tuple[int, str]] = field(default_factory=list)  # each with its row's number
    repeats: int = 0
    unread_columns: list[str] = field(default_factory=list)
    has_untitled_cells: bool = False

    def refuse(self, number: int, text: str, cause: str) -> None:
        self.problems.append(Problem(number, quotable(text.strip(), 100), cause))

    def add(self, number: int, entry: str, *, name: str = "", role: str | None = None) -> None:
        """`entry` is one cell: an address, `Name <address>`, or several addresses with spaces between."""
        found = _addresses_in(entry)
        if not name and len(found) == 1 and "<" in entry and "@" not in (before := entry.partition("<")[0]):
            name = before.strip(" \"'")
        if garbled := next(filter(_GARBLED.search, (entry, name)), None):
            cause = _("Its accents are garbled. Retype them, or save the sheet as CSV UTF-8 or as .xlsx.")
            return self.refuse(number, garbled, cause)
        if not found:
            return self.refuse(number, entry, _("This is not an email address."))
        try:
            name = clean_name("name", name) if name.strip() else ""
        except Refusal:
            cause = _("A name has at most %(most)s characters, and holds no token.") % {"most": limits.NAME}
            return self.refuse(number, name, cause)
        for address in found:
            row = Row(number, Invitee(address, role or self.default_role, name), has_own_role=role is not None)
            first = self.rows.setdefault(address, row)
            if first.invitee.role != row.invitee.role:
                self.refuse(number, entry, _("Row %(row)s gives this address another role.") % {"row": first.number})
            elif first is not row:
                self.repeats += 1
        return None


def _addresses_in(entry: str) -> list[str]:
    bracketed = re.findall(r"<([^<>]*)>", entry)
    words = bracketed or entry.replace('"', " ").split()
    outside = re.split(r"[\s\"'()]+", re.sub(r"<[^<>]*>", " ", entry).lower()) if bracketed else []
    found = [word.strip(" '()[]\u201c\u201d").rstrip(".").lower().removeprefix("mailto:") for word in words]
    # Words beside an address could be a name or a stray space in it ("ada lovelace@..."), so do not guess.
    if {word for word in outside if "@" in word.strip("@")} - set(found) or not all(map(is_email_address, found)):
        return []
    return found


def _is_blank(text: str) -> bool:
    return not text.strip(' ,;|\t"\u00a0-')


def read_sheet(text: str, *, default_role: str) -> Sheet:
    lines = re.split(r"\r\n|\r|\n", unicodedata.normalize("NFC", text.translate(_INVISIBLE)))
    sheet, title_row = Sheet(default_role), find_title_row(lines)
    for number, line in enumerate(lines[: title_row.number - 1] if title_row else lines, 1):
        if _is_blank(line):
            continue
        if title_row and any(map(_addresses_in, _ENTRY.findall(line))):
            sheet.refuse(number, line, _("This address is above the row of titles. Move it below, or remove it."))
        elif title_row or not ("@" in line or sheet.rows or _LIKE_AN_ADDRESS.search(line)):
            sheet.headings.append((number, quotable(line.strip(), 100)))
        else:
            _read_line(sheet, number, line)
    if title_row:
        _read_table(sheet, title_row, lines[title_row.number :])
    return sheet


def _read_line(sheet: Sheet, number: int, line: str) -> None:
    entries = [entry for entry in _ENTRY.findall(line) if entry.strip(' "\u00a0')]
    with_address = sum("@" in entry for entry in entries)
    for entry, following in zip(entries, [*entries[1:], ""], strict=True):
        # Beside one address, other cells are its name or team. In a list of several, each must be an address.
        is_detail = (with_address == 1 or "<" in following) and not _LIKE_AN_ADDRESS.search(entry)
        if "@" in entry or not is_detail:
            sheet.add(number, entry)
        elif role_named(entry) not in (None, sheet.default_role):  # "Admin" may as well be a department
            sheet.refuse(number, line, _("This may give a role. Add a first row with the titles Email, Name and Role."))
        else:
            sheet.has_untitled_cells = True


def _read_table(sheet: Sheet, title_row: TitleRow, lines: list[str]) -> None:
    rows = _cells_by_row(title_row, lines)
    places = _places(title_row, rows)
    filled = {place for cells in rows.values() for place, cell in enumerate(cells) if cell}
    for place, title in enumerate(title_row.titles):
        if place in filled and place not in places.values():
            if title.strip():
                sheet.unread_columns.append(quotable(title.strip()))
            else:
                sheet.has_untitled_cells = True
    for number, cells in rows.items():
        line = title_row.delimiter.join(cells)
        given = {column: cells[place] for column, place in places.items() if place < len(cells)}
        address, role = given.get("email", ""), given.get("role", "")
        if "@" not in line and list(map(column_titled, cells)) == list(map(column_titled, title_row.titles)):
            sheet.headings.append((number, quotable(line, 100)))
        elif "@" not in address:
            sheet.refuse(number, line, _("There is no address in its Email column."))
        elif any(cells[len(title_row.titles) :]):
            sheet.refuse(number, line, _("It has more cells than there are titles. Is there a comma in a name?"))
        elif role and not role_named(role):
            sheet.refuse(number, role, _("This is not a role. Write Member, Admin or Auditor, or leave it empty."))
        else:
            for entry in [address] if address.count("@") == 1 else _ENTRY.findall(address):
                sheet.add(number, entry, name=_full_name(given), role=role_named(role))


def _full_name(given: dict[str, str]) -> str:
    """Beside "Prénom", a column "Nom" is the family name. Alone, it is the whole name."""
    first, name, last = (given.get(column, "") for column in ("first name", "name", "last name"))
    is_whole = (first and last) or f" {first or last} " in f" {name} "
    return name if name and is_whole else f"{first} {name} {last}"


def _places(title_row: TitleRow, rows: dict[int, list[str]]) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, title in enumerate(title_row.titles):
        if (column := column_titled(title)) and places.setdefault(column, place) != place:
            message = _("The columns “%(first)s” and “%(second)s” mean the same. Remove or retitle one.")
            titles = {"first": quotable(title_row.titles[places[column]]), "second": quotable(title)}
            raise Refusal("invalid_argument", message % titles, argument="addresses")
    if "email" not in places:
        with_addresses = {place for cells in rows.values() for place, cell in enumerate(cells) if "@" in cell}
        if len(with_addresses) > 1:  # one may hold managers'
            message = _("Several columns hold emails. Title the one to invite “Email”, and no other.")
            raise Refusal("invalid_argument", message, argument="addresses")
        places["email"] = min(with_addresses, default=0)
    return places


def _cells_by_row(title_row: TitleRow, lines: list[str]) -> dict[int, list[str]]:
    text = io.StringIO("\n".join(line.rstrip(" ") for line in lines))
    reader = csv.reader(text, delimiter=title_row.delimiter, skipinitialspace=True, strict=True)
    rows, number = {}, title_row.number
    try:
        for number, cells in enumerate(reader, title_row.number + 1):
            if not _is_blank("".join(cells)):
                rows[number] = [cell.strip() for cell in cells]
    except csv.Error:  # otherwise one open quote would swallow every row after it
        message = _("A quotation mark in row %(row)s is out of place. Correct it, or save the sheet as CSV again.")
        raise Refusal("invalid_argument", message % {"row": number + 1}, argument="addresses") from None
    return rows
