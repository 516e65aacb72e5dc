"""A table's title row, and the English and French words for its columns and roles."""

import csv
import re
from dataclasses import dataclass

from accounts.models import Role
from core.text import fold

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
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip(' ,;|\t"')][:_ROWS_SEARCHED]
    candidates = [
        TitleRow(number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for number, line in filled
        for delimiter in ",;\t|"
        if "@" not in line and delimiter in line and len(line) < 5_000
    ]
    best = max(candidates, key=lambda row: row.likeness, default=None)
    return best if best and best.likeness and len(best.titles) > 1 else None
